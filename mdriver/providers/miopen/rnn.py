"""rnn through MIOpen's functions that describe each step, and rnn_seq through those that describe whole sequences."""

from collections.abc import Callable, Mapping
from ctypes import byref, c_int, c_size_t, c_uint64
from dataclasses import replace
from typing import Any

from mdriver.core.allowance import Allowance
from mdriver.core.plan import Call, Plan
from mdriver.core.tensor import Tensor
from mdriver.ops.lib.network import GATES, PASS_BITS, Layout, Network
from mdriver.providers.miopen.dropout import dropout_descriptor
from mdriver.providers.miopen.lib import handle
from mdriver.providers.miopen.lib.descriptors import DATA_TYPES, Descriptor, ints, pointers, tensor_descriptor
from mdriver.providers.miopen.lib.signatures import DATA, DESC, ENUM, HANDLE, HOST, TENSOR, WORKSPACE, declare
from mdriver.providers.miopen.lib.solver import MIOpenSolver, Operands, planned
from mdriver.runtime.device import DeviceInfo

_STEPS, _STATES, _SPACES = (HOST, DATA), (DESC, DATA, DATA, DATA), WORKSPACE * 2
_FORWARD = (HANDLE, DESC, c_int, *_STEPS, *TENSOR * 3, *_STEPS, *TENSOR * 2)
declare(
    {
        **{f"Create{kind}Descriptor": (HOST,) for kind in ("RNN", "SeqTensor")},
        **{f"Destroy{kind}Descriptor": (DESC,) for kind in ("RNN", "SeqTensor")},
        "SetRNNDescriptor": (DESC, c_int, c_int, *[ENUM] * 6),
        "SetRNNDescriptor_V2": (DESC, c_int, c_int, DESC, *[ENUM] * 6),
        "SetRNNPaddingMode": (DESC, ENUM),
        "GetRNNWorkspaceSize": (HANDLE, DESC, c_int, HOST, HOST),
        "GetRNNTrainingReserveSize": (HANDLE, DESC, c_int, HOST, HOST),
        "RNNForwardInference": (*_FORWARD, *WORKSPACE),
        "RNNForwardTraining": (*_FORWARD, *_SPACES),
        "RNNBackwardData": (HANDLE, DESC, c_int, *_STEPS * 2, *TENSOR * 5, *_STEPS, *TENSOR * 2, *_SPACES),
        "RNNBackwardWeights": (HANDLE, DESC, c_int, *_STEPS, *TENSOR, *_STEPS, *TENSOR, *_SPACES),
        "SetRNNDataSeqTensorDescriptor": (DESC, ENUM, ENUM, c_int, c_int, c_int, HOST, HOST),
        "GetRNNTempSpaceSizes": (HANDLE, DESC, DESC, ENUM, HOST, HOST),
        "RNNForward": (HANDLE, DESC, ENUM, *TENSOR, *_STATES[:3] * 2, *TENSOR, *WORKSPACE, *_SPACES),
        "RNNBackwardSeqData": (HANDLE, DESC, *_STATES[:3], *_STATES * 2, *TENSOR, *WORKSPACE, *_SPACES),
        "RNNBackwardWeightsSeqTensor": (HANDLE, DESC, *TENSOR * 3, *WORKSPACE, *_SPACES),
    }
)

# Each pass's function and its arguments. A capital stands for a descriptor.
_BY_STEPS = {
    "inference": "RNNForwardInference steps X x H hx H cx W w Y y H hy H cy workspace",
    "fwd": "RNNForwardTraining steps X x H hx H cx W w Y y H hy H cy workspace reserve",
    "bwd": "RNNBackwardData steps Y y Y dy H dhy H dcy W w H hx H cx X dx H dhx H dcx workspace reserve",
    "wrw": "RNNBackwardWeights steps X x H hx Y y W dw workspace reserve",
}
_BY_SEQUENCES = {
    **dict.fromkeys(("inference", "fwd"), "RNNForward mode X x H hx hy H cx cy Y y w bytes workspace reserve"),
    "bwd": "RNNBackwardSeqData Y y dy H hx dhy dhx H cx dcy dcx X dx w bytes workspace reserve",
    "wrw": "RNNBackwardWeightsSeqTensor X x H hx Y y dw bytes workspace reserve",
}
_WITH_PADDING, _TRAINING = 1, 0


class MIOpenNetwork(MIOpenSolver[Network]):
    def plan(self, problem: Network, device: DeviceInfo) -> Plan:
        miopen, rnn = handle.current(), _descriptor(problem)
        passes = [
            replace(problem, pass_name=name) for name, bit in PASS_BITS.items() if bit <= PASS_BITS[problem.pass_name]
        ]
        tensors = {tensor.name: tensor for one in passes for tensor in one.tensors}
        functions, describe = (_BY_STEPS, _by_steps) if problem.op == "rnn" else (_BY_SEQUENCES, _by_sequences)
        described, workspace, reserve = describe(problem, rnn, tensors)

        def bind(on: Operands) -> Call:
            addresses = {name: on.addresses(name)[0] or miopen.scratch(name, t.size) for name, t in tensors.items()}
            values = {**dict.fromkeys(("cx", "cy", "dcx", "dcy")), **addresses, **described}
            spaces = {"workspace": on.workspace, "reserve": (miopen.scratch("reserve", reserve), reserve)}

            def call_of(one: Network) -> Call:
                function, *names = functions[one.pass_name if one.training else "inference"].split()
                call = miopen.call(function, rnn, *(x for name in names for x in spaces.get(name) or [values[name]]))
                zeroed = [tensors[name] for name in _kept_by_the_library(one)]
                return replace(call, run=_after_zeroing(zeroed, addresses, call.run))

            *earlier, call = map(call_of, passes)

            def set_up() -> None:
                for one in earlier:
                    one.run()

            return replace(call, set_up=set_up, consumes_set_up=problem.backward)  # GRU's gradients do

        own = {tensor.name for tensor in problem.tensors}
        own_memory = reserve + sum(tensor.size for name, tensor in tensors.items() if name not in own)
        return planned({}, bind, workspace, own_memory=own_memory, allow=[Allowance.NARROW_SUMS, Allowance.HIDDEN_MASK])


def _kept_by_the_library(problem: Network) -> list[str]:
    """Outputs whose padding it does not write, or to which it adds."""
    padded = problem.op == "rnn" and problem.layout is not Layout.PACKED
    return {"fwd": ["y"] * padded, "bwd": ["dx"] * (padded or problem.skips_input), "wrw": []}[problem.pass_name]


def _after_zeroing(
    tensors: list[Tensor], addresses: Mapping[str, int], run: Callable[[], object]
) -> Callable[[], None]:
    def both() -> None:
        for tensor in tensors:
            handle.current().device.queue_set(addresses[tensor.name], 0, tensor.size)
        run()

    return both


def _descriptor(problem: Network) -> Descriptor:
    rnn, sizes = Descriptor("RNNDescriptor"), (problem.width, problem.layers)
    modes = problem.skips_input, problem.directions - 1, list(GATES).index(problem.mode), problem.biased
    settings = *modes, problem.algorithm, DATA_TYPES[problem.dtype.name]
    if problem.probability:
        rnn.set("SetRNNDescriptor_V2", *sizes, dropout_descriptor(problem.dropout), *settings)
    else:
        rnn.set("SetRNNDescriptor", *sizes, *settings)
    return rnn if problem.layout is Layout.PACKED else rnn.set("SetRNNPaddingMode", _WITH_PADDING)


_Described = tuple[dict[str, Any], int, int]  # the arguments that are no buffers; the workspace's size; the reserve's


def _by_steps(problem: Network, rnn: Descriptor, tensors: Mapping[str, Tensor]) -> _Described:
    miopen = handle.current()

    def each_step(tensor: Tensor) -> Any:
        by_size = {n: tensor_descriptor(replace(tensor, shape=(n, tensor.shape[-1]))) for n in set(problem.batch_sizes)}
        return pointers(by_size[size] for size in problem.batch_sizes)

    x, y = each_step(tensors["x"]), each_step(tensors["y"])
    workspace = miopen.library.size("GetRNNWorkspaceSize", miopen, rnn, problem.steps, x)
    reserve = miopen.library.size("GetRNNTrainingReserveSize", miopen, rnn, problem.steps, x) * problem.training
    lines = problem.directions * problem.gates * problem.width
    w = replace(tensors["w"], shape=(tensors["w"].count // lines, lines))  # as miopenGetRNNParamsDescriptor has it
    described = {"H": tensor_descriptor(tensors["hx"]), "W": tensor_descriptor(w), "steps": problem.steps}
    return {"X": x, "Y": y, **described}, workspace, reserve


def _by_sequences(problem: Network, rnn: Descriptor, tensors: Mapping[str, Tensor]) -> _Described:
    miopen, mode, workspace, reserve = handle.current(), int(not problem.training), c_size_t(), c_size_t()

    def sequences(tensor: Tensor) -> Descriptor:
        shape, padding = (problem.steps, problem.samples, tensor.shape[-1], ints(problem.lengths)), byref(c_uint64(0))
        settings = DATA_TYPES[problem.dtype.name], problem.layout, *shape, padding
        return Descriptor("SeqTensorDescriptor").set("SetRNNDataSeqTensorDescriptor", *settings)

    x, y = sequences(tensors["x"]), sequences(tensors["y"])
    # Inference is said to need no reserve, and is then refused without the one for training.
    miopen.library.call("GetRNNTempSpaceSizes", miopen, rnn, x, mode, byref(workspace), None)
    miopen.library.call("GetRNNTempSpaceSizes", miopen, rnn, x, _TRAINING, None, byref(reserve))
    described = {"H": tensor_descriptor(tensors["hx"]), "bytes": tensors["w"].size, "mode": mode}
    return {"X": x, "Y": y, **described}, workspace.value, reserve.value


SOLVER = MIOpenNetwork()
