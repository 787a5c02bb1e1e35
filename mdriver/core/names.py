"""Lists of names, as an option or a solver file gives them."""

from collections.abc import Iterable
from typing import TypeVar

from mdriver.base.errors import suggest
from mdriver.base.status import StrEnum

Member = TypeVar("Member", bound=StrEnum)


def members_named(kind: type[Member], noun: str, names: str | Iterable[str]) -> tuple[Member, ...]:
    """In the enum's order. A text has commas between its names. `all` and `none` stand for what they say."""
    listed = names.split(",") if isinstance(names, str) else names
    given, known = [str(name).strip().lower() for name in listed], [str(member) for member in kind]
    for name in given:
        if name not in (*known, "all", "none"):
            raise ValueError(f"there is no {noun} {name!r}, only {', '.join(known)}, all or none{suggest(name, known)}")
    if "none" in given and len(set(given)) > 1:
        raise ValueError(f"none does not go with another {noun}")
    return tuple(member for member in kind if member in given or "all" in given)
