"""Which output each array is that a function returns."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from mdriver.base.errors import suggest
from mdriver.core.tensor import Tensor
from mdriver.providers.function.libraries import Library


def by_output(
    returned: object, outputs: Sequence[Tensor], taken: Mapping[str, Any], library: Library
) -> dict[str, Any]:
    """`taken` are the views of the outputs that it was given. Returning one of those adds nothing."""
    if isinstance(returned, Mapping):
        return _by_name(returned, {tensor.name: tensor for tensor in outputs}, library)
    values = [value for value in (returned if isinstance(returned, tuple | list) else [returned]) if value is not None]
    arrays = [array for array in map(library.as_array, values) if array is not None]
    if len(arrays) < len(values) and not taken:  # or it may be what a launch returns
        other = next(value for value in values if library.as_array(value) is None)
        raise TypeError(f"it returns a {type(other).__name__}, and must return tensors, or a dictionary of them")
    in_place = {library.address_of(view) for view in taken.values()}
    return _by_shape([one for one in arrays if library.address_of(one) not in in_place], outputs, taken, library)


def _by_name(returned: Mapping[Any, Any], outputs: Mapping[str, Tensor], library: Library) -> dict[str, Any]:
    arrays = {}
    for name, value in returned.items():
        if name not in outputs:
            raise ValueError(f"it returns {name!r}, and {_expected(outputs.values())}{suggest(str(name), outputs)}")
        if value is None:
            continue
        if (array := library.as_array(value)) is None:
            raise TypeError(f"it returns a {type(value).__name__} for {name}, and must return a tensor")
        if not outputs[name].has_shape(array.shape):
            raise ValueError(
                f"it returns {name} with the shape {tuple(array.shape)}, in place of {outputs[name].shape}"
            )
        arrays[name] = array
    return arrays


def _by_shape(
    arrays: Sequence[Any], outputs: Sequence[Tensor], taken: Collection[str], library: Library
) -> dict[str, Any]:
    """Outputs that look alike go in their own order, and then none of them may be left out."""

    def lookalikes(array: Any) -> tuple[str, ...]:
        if not (fitting := [tensor for tensor in outputs if tensor.has_shape(array.shape)]):
            raise ValueError(f"it returns a tensor of the shape {tuple(array.shape)}, and {_expected(outputs)}")
        preferences: list[Callable[[Tensor], bool]] = [
            lambda tensor: tensor.dtype.whole != ("float" in library.type_name(array)),
            lambda tensor: tensor.name not in taken,
        ]
        if len(arrays) < len(outputs):
            preferences.append(lambda tensor: tensor.shape == tuple(array.shape))
        for prefers in preferences:
            fitting = list(filter(prefers, fitting)) or fitting
        return tuple(tensor.name for tensor in fitting)

    groups = list(map(lookalikes, arrays))
    for names, count in Counter(groups).items():
        if count != len(names):
            raise ValueError(
                f"it returns {count} with the shape of {' and '.join(names)}: "
                f"say which is which in a dictionary, such as {{{names[0]!r}: ...}}"
            )
    remaining = {names: iter(names) for names in groups}
    return {next(remaining[names]): array for names, array in zip(groups, arrays, strict=True)}


def _expected(outputs: Collection[Tensor]) -> str:
    return f"this pass's outputs are {', '.join(f'{tensor.name} {tensor.shape}' for tensor in outputs)}"
