"""A command line, as the search edits it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from mdriver.commands.lib.options import VALUE_COUNTS
from mdriver.core.flags import split_at_equals


@dataclass(frozen=True)
class Line:
    base_arg: str
    settings: tuple[tuple[str, str | None], ...]  # flags and options, each with its value unless it takes none
    short_timeout: bool = False  # as a hang costs a whole one

    @classmethod
    def of(cls, words: Sequence[str]) -> "Line":
        def settings(rest: Iterator[str]) -> Iterator[tuple[str, str | None]]:
            for word in rest:
                token, equals, text = split_at_equals(word)
                yield token, text if equals else next(islice(rest, VALUE_COUNTS.get(token, 1)), None)

        return cls(words[0], tuple(settings(iter(words[1:]))))

    @property
    def tokens(self) -> list[str]:
        return list(dict.fromkeys(token for token, _ in self.settings))

    @property
    def words(self) -> list[str]:
        return [self.base_arg, *self.words_of(*self.tokens)]

    def words_of(self, *tokens: str) -> list[str]:
        chosen = (setting for setting in self.settings if setting[0] in tokens)
        return [word for setting in chosen for word in setting if word is not None]

    def text_of(self, token: str) -> str:
        return dict(self.settings).get(token) or ""

    def having(self, token: str, text: str) -> "Line":
        if token not in self.tokens:
            return replace(self, settings=(*self.settings, (token, text)))
        return replace(self, settings=tuple((one, text if one == token else old) for one, old in self.settings))

    def without(self, *tokens: str) -> "Line":
        return replace(self, settings=tuple(setting for setting in self.settings if setting[0] not in tokens))
