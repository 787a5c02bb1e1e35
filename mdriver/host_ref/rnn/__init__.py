"""The data and the reference of rnn and rnn_seq. It holds whole tensors, as each step needs all of a layer."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mdriver.base import machine
from mdriver.base.errors import RunError, size_text
from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.tensor import FP32, Role, Tensor
from mdriver.host_ref.dropout import philox
from mdriver.host_ref.lib.bounds import ANY
from mdriver.host_ref.lib.data import Array, Distribution, finite_part
from mdriver.host_ref.lib.hazards import Hazards
from mdriver.host_ref.lib.probe_data import USUAL, ProbeData
from mdriver.host_ref.lib.products import one_blas_thread
from mdriver.host_ref.lib.reference import Expect, Memory, Reference, Share, Window, pieces
from mdriver.host_ref.lib.workers import Workers
from mdriver.host_ref.rnn import data, rows
from mdriver.host_ref.rnn.hidden_mask import FEWEST_EVENTS, HiddenMask
from mdriver.host_ref.rnn.layers import Pass
from mdriver.ops.lib.network import SEQUENCES, Layout, Network

_MANY = 256  # elements, of which some must stand out from their bounds
_ESTIMATE_BYTES, _KEPT_FOR_A_GATE = 16, 8  # the second in estimates, for each unit and row of one layer


class NetworkReference(Reference):
    rms_share = 1 / 4
    regroups, shows_last_digit = True, False

    def __init__(self, problem: Network, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem, self.rms_limit = problem, 1e-6 if problem.dtype == FP32 else problem.dtype.epsilon / 4
        self._hidden_mask, self.hazards = HiddenMask(problem), Hazards(problem.dtype)
        self._shares: Sequence[Share] = ()
        self.notes: list[str] = []

    @property
    def _mask_is_hidden(self) -> bool:
        return self.allows(Allowance.HIDDEN_MASK) and 0 < self._network.probability < 1

    @property
    def _network(self) -> Network:
        """Of this call."""
        return self.data.problem if isinstance(self.data.problem, Network) else self._problem

    @property
    def _sampled_ranks(self) -> Array:
        return np.array(self.sample.of(range(self._problem.samples)))

    def distributions(self) -> Mapping[str, Distribution]:
        return data.usual(self._problem)

    def range_data(self) -> Iterator[ProbeData]:
        return data.range_data(self._problem)

    def terms_data(self) -> Iterator[ProbeData]:
        return data.terms_data(self._problem)

    def mask_data(self) -> Iterator[ProbeData]:
        """Where a hidden mask has kept the other calls from being judged exactly."""
        plain = replace(self._problem, probability=0.0, seed=0)
        for one in (USUAL, *self.range_data(), *self.terms_data()):
            yield replace(one, what=f"{one.what}, without dropout", problem=plain, only_under=Allowance.HIDDEN_MASK)

    def non_finite_data(self) -> Iterator[ProbeData]:
        network = self._problem
        if network.layout is not Layout.PACKED and network.rows < network.steps * network.samples:
            yield data.NetworkData("NaN in the padding", nan_padding=True)

    def non_finite_inputs(self) -> Sequence[Tensor]:
        """One in w would reach every result."""
        return self._named("dy", "x") if self._problem.backward else self._named("x", "hx", "cx")

    def ill_conditioned(self) -> str | None:
        if self._mask_is_hidden:
            return "a hidden dropout mask"
        return "ReLUs near zero" if self._problem.mode == "relu" and self._problem.backward else None

    def axes_of(self, output: str) -> Sequence[str]:
        if output in SEQUENCES:
            leading = {Layout.TIME_MAJOR: ["step", "sample"], Layout.BATCH_MAJOR: ["sample", "step"]}
            return [*leading.get(self._problem.layout, ["row"]), "column"]
        return ["element"] if output == "dw" else ["layer and direction", "sample", "unit"]

    def prepare(self, memory: Memory, workers: Workers) -> None:
        network, own = self._network, self.data if isinstance(self.data, data.NetworkData) else data.NetworkData("")
        self._refuse_if_too_large()

        def adjust(task: tuple[data.Part, Window]) -> None:
            part, piece = task
            window = replace(piece, start=part.elements.start + piece.start)
            memory.write("w", window, part.adjusted(memory.read("w", window), piece.start))

        parts = data.weight_parts(network, own)
        workers.run(adjust, ((part, piece) for part in parts for piece in pieces(len(part.elements))))
        for tensor in self._named("x", "dy") if own.nan_padding else ():
            rows.fill_but_for(memory, tensor, rows.Batch.of(network).stored_rows, np.nan)
        if own.rows:
            rows.fill_but_for(memory, self._tensors["dy"], rows.Batch.of(network).stored_rows[[*own.rows]])
        elif network.pass_name == "wrw" and self.sample.partial:  # dw has terms of every sample with a gradient
            batch = rows.Batch.of(network, self._sampled_ranks)
            for tensor in self._named("dy", "dhy", "dcy"):
                rows.fill_but_for(memory, tensor, batch.rows_in(network, tensor.name))

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        network, (inputs, had_infinities) = self._network, self._inputs(memory)
        some_of_dw = self.sample.partial and network.pass_name == "wrw"
        ranks = rows.ranks_in_dw(network, inputs) if some_of_dw else self._sampled_ranks
        computation, batch = Pass(network, inputs, ranks, self.allowed, workers), rows.Batch.of(network, ranks)
        with one_blas_thread():
            hidden = self._hidden_mask if self._mask_is_hidden else None
            draws = hidden and hidden.draws(computation, inputs, for_statistics=not self.probe)
            outputs = computation.outputs(hidden.masks(0) if hidden else _masks(network))
        self._shares = draws.shares(rows.read(memory, self._tensors[draws.name])) if draws else ()
        if hidden and not (hidden.has_enough_events or self.notes):
            self.notes.append(f"Note: a hidden mask must drop and keep {FEWEST_EVENTS} elements to be judged closely.")
        self.hazards.overflow("a value between the layers", 2 * computation.largest, silent=True)

        # A kernel may select or multiply by zero, and a gate makes 0 or 1 of an infinity if it gets that far.
        nan_is_free = had_infinities or bool(network.probability) or (network.mode == "relu" and network.backward)
        widening = _for_correlation(network) * (_for_equal_weights(inputs["w"], network) if "w" in self.loaded else 1)
        for name, estimate in outputs.items():
            value, error = estimate.value, estimate.bound * widening
            if draws:
                first_layer = network.directions * network.samples * (name in ("hy", "cy"))
                error[batch.stored_rows if name in SEQUENCES else slice(first_layer, None)] += draws.reach[name]
            elif not self.probe and np.sum(np.abs(value) > 0) >= _MANY and not (np.abs(value) > error).any():
                cause = f"rounding to {network.dtype.name} could hide any {name}; -V 0 only times"
                raise self.refusal(cause if self.loaded else f"in so deep and narrow a network, {cause}")
            elif self.loaded and (error > np.abs(finite_part(value)).max()).any():  # beyond the first order
                self.hazards.note(f"rounding to {network.dtype.name} can change {name} by as much as its size")
            error[np.where(np.isnan(value), nan_is_free, np.isnan(error))] = ANY
            if self.sample.partial and name != "dw":
                error[np.delete(np.arange(len(error)), batch.rows_in(network, name))] = ANY
            _expect_in_pieces(name, value.reshape(1, -1), error.reshape(1, -1), workers, expect)

    def shares(self) -> Sequence[Share]:
        return self._shares

    def _inputs(self, memory: Memory) -> tuple[dict[str, Array], bool]:
        """With NaN for their infinities, and whether they had any."""
        inputs = {one.name: rows.read(memory, one) for one in self._problem.tensors if one.role is Role.INPUT}
        infinite = [
            values for name, values in inputs.items() if (name != "w" or self.loaded) and np.isinf(values).any()
        ]
        for values in infinite:
            values[np.isinf(values)] = np.nan
        if self.allows(Allowance.LOOSE_NAN):  # as where a skipped input is multiplied by identities
            for name in {"x", "dy"} & inputs.keys():
                inputs[name][np.isnan(inputs[name]).any(1)] = np.nan
        return inputs, bool(infinite)

    def _refuse_if_too_large(self) -> None:
        network = self._problem
        units = network.rows * network.directions * network.width * self.sample.share
        estimates = units * (network.layers + _KEPT_FOR_A_GATE * network.gates) + sum(t.count for t in network.tensors)
        if (needed := int(_ESTIMATE_BYTES * estimates)) > (free := machine.free_memory()):
            sizes = f"{size_text(needed)} needed, {size_text(free)} free"
            raise RunError(f"not enough host memory to verify: {sizes}; -V 0 only times")


def _masks(network: Network) -> list[Array]:
    if not (dropout := network.dropout).probability:
        return []
    keep = philox.draws(0, dropout.count, dropout.seed) >= np.uint64(dropout.threshold)
    return [keep.reshape(dropout.shape) * dropout.scale] * (network.layers - 1)


def _for_correlation(network: Network) -> float:
    """In a narrow network an error meets itself again, by way of another gate or direction."""
    return 1 + 2 * math.sqrt(network.layers) / network.width


def _for_equal_weights(w: Array, network: Network) -> float:
    """Units with equal weights round alike, so their errors add up in place of their variances."""
    flat = w.ravel()
    return 1 + math.sqrt(network.width) * np.count_nonzero((flat[1:] == flat[:-1]) & (flat[1:] != 0)) / flat.size


def _expect_in_pieces(name: str, value: Array, error: Array, workers: Workers, expect: Expect) -> None:
    def check(window: Window) -> None:
        own = slice(window.start, window.start + window.run)
        expect(name, window, value[:, own], error[:, own])

    workers.run(check, pieces(value.size))


REFERENCE = NetworkReference
