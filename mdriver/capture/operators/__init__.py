"""For each op, a module with `OPERATORS`: by the name of one of PyTorch's operators, a function of its arguments.

That gives the call's commands, or raises Inexpressible. The operator's form that works in place is the same.
"""

import functools
import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping

Translator = Callable[..., Iterable[str]]

# PyTorch builds these from others, in a way that depends on the device. So they are taken whole, and so is their
# backward pass, as NAME_backward with the same arguments.
COMPOSITES = ("dropout", "rms_norm", "local_response_norm", "lstm", "gru", "rnn_tanh", "rnn_relu")
# These make a tensor or a view of one, and compute nothing from other tensors.
_IDLE = frozenset(
    """
    alias arange as_strided broadcast_to broadcast_tensors chunk conj contiguous detach diagonal empty empty_like
    empty_strided expand expand_as eye fill flatten full full_like is_nonzero is_pinned is_same_size item lift_fresh
    linspace movedim narrow new_empty new_empty_strided new_full new_ones new_zeros normal numpy_T ones ones_like
    permute pin_memory rand rand_like randint randn randn_like random randperm record_stream reshape reshape_as resize
    resize_as resolve_conj resolve_neg result_type scalar_tensor select set slice split split_with_sizes squeeze
    swapaxes t to transpose type_as unbind unflatten unfold uniform unsafe_chunk unsafe_split unsqueeze view view_as
    zero zeros zeros_like _fused_sdp_choice _has_compatible_shallow_copy_type _local_scalar_dense _pin_memory
    _reshape_alias _unsafe_view
    """.split()  # noqa: SIM905
)


def plain(operator: str) -> str:
    return operator if operator.endswith("__") else operator.removesuffix("_")


def is_idle(operator: str) -> bool:
    return plain(operator) in _IDLE


@functools.cache
def translators() -> Mapping[str, Translator]:
    modules = (importlib.import_module(f"{__name__}.{one.name}") for one in pkgutil.iter_modules(__path__))
    return {name: translate for module in modules for name, translate in module.OPERATORS.items()}
