"""The data and the reference of rnn and rnn_seq. Unlike the others it holds whole tensors, as every step needs all of w."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from mdriver.base import digests, machine
from mdriver.base.errors import RunError, size_text
from mdriver.core.allowance import Allowance
from mdriver.core.conditions import Conditions
from mdriver.core.plan import Chains
from mdriver.core.solver import Trait
from mdriver.core.tensor import FP32, Role, Tensor
from mdriver.host_ref.dropout import philox
from mdriver.host_ref.lib.bounds import ANY
from mdriver.host_ref.lib.data import Array, Distribution
from mdriver.host_ref.lib.probe_data import ProbeData
from mdriver.host_ref.lib.products import one_blas_thread
from mdriver.host_ref.lib.reference import Expect, Memory, Reference, Share, Window, pieces
from mdriver.host_ref.lib.workers import Workers
from mdriver.host_ref.rnn import data, hidden_mask
from mdriver.host_ref.rnn.estimate import Estimate
from mdriver.host_ref.rnn.layers import Pass
from mdriver.host_ref.rnn.sweeps import Batch
from mdriver.ops.lib.network import Layout, Network

_GRADIENTS = ("dy", "dhy", "dcy")
_ESTIMATE_BYTES, _KEPT_FOR_A_GATE = 16, 8  # the second in estimates, for each unit and row of one layer


class NetworkReference(Reference):
    rms_share = 1 / 4
    regroups = rounds_between_steps = True

    def __init__(self, problem: Network, conditions: Conditions) -> None:
        super().__init__(problem, conditions)
        self._problem = problem
        self._mask_is_hidden = 0 < problem.probability < 1 and Trait.OWN_GENERATOR in conditions.traits
        self._draws: dict[str, hidden_mask.Draws] = {}  # the latest, by its inputs' hash
        self._shares: list[Share] = []
        self.rms_limit = 1e-6 if problem.dtype == FP32 else 0.0
        self.notes: list[str] = []

    @property
    def _network(self) -> Network:
        """Of this call."""
        return self.data.problem if isinstance(self.data.problem, Network) else self._problem

    def distributions(self) -> Mapping[str, Distribution]:
        return data.usual(self._problem)

    def precision_data(self) -> Iterator[ProbeData]:
        return self._judged_exactly([ProbeData("the usual data")] * self._mask_is_hidden)

    def range_data(self) -> Iterator[ProbeData]:
        return self._judged_exactly(list(data.range_data(self._problem)))

    def terms_data(self) -> Iterator[ProbeData]:
        return self._judged_exactly(list(data.terms_data(self._problem)))

    def _judged_exactly(self, every: Sequence[ProbeData]) -> Iterator[ProbeData]:
        plain = replace(self._problem, probability=0.0, seed=0)
        for one in every:
            yield replace(one, what=f"{one.what}, without dropout", problem=plain) if self._mask_is_hidden else one

    def non_finite_inputs(self) -> Sequence[Tensor]:
        """One in w would reach every result."""
        return self._named("dy", "x") if self._problem.backward else self._named("x", "hx", "cx")

    def ill_conditioned(self) -> str | None:
        if self._mask_is_hidden:
            return "a hidden dropout mask"
        return "ReLUs near zero" if self._problem.mode == "relu" and self._problem.backward else None

    def axes_of(self, output: str) -> Sequence[str]:
        if output in ("y", "dx"):
            leading = {Layout.TIME_MAJOR: ["step", "sample"], Layout.BATCH_MAJOR: ["sample", "step"]}
            return [*leading.get(self._problem.layout, ["row"]), "column"]
        return ["element"] if output == "dw" else ["layer and direction", "sample", "unit"]

    def prepare(self, memory: Memory, workers: Workers) -> None:
        network, own = self._problem, self.data if isinstance(self.data, data.NetworkData) else data.NetworkData("")

        def adjust(task: tuple[data.Part, Window]) -> None:
            part, piece = task
            window = replace(piece, start=part.elements.start + piece.start)
            memory.write("w", window, part.adjusted(memory.read("w", window), piece.start))

        parts = data.weight_parts(self._network, own)
        workers.run(adjust, ((part, piece) for part in parts for piece in pieces(len(part.elements))))
        if own.rows:
            self._zero_but_for(memory, "dy", Batch.of(network, np.arange(network.samples)).stored_rows[[*own.rows]])
        elif network.pass_name == "wrw" and self.sample.partial:  # dw has a term of every sample with a gradient
            for name in (tensor.name for tensor in self._named(*_GRADIENTS)):
                self._zero_but_for(memory, name, self._rows_of(name, self._sampled_ranks))

    def _zero_but_for(self, memory: Memory, name: str, rows: Array) -> None:
        values = self._read(memory, name)
        kept = np.zeros_like(values)
        kept[rows] = values[rows]
        memory.write(name, Window(0, (1, kept.size)), kept.reshape(1, -1))

    def _read(self, memory: Memory, name: str) -> Array:
        """By rows."""
        tensor = self._tensors[name]
        return memory.read(name, Window(0, (1, tensor.count))).reshape(-1, tensor.shape[-1])

    @property
    def _sampled_ranks(self) -> Array:
        return np.array(self.sample.of(range(self._problem.samples)))

    def _rows_of(self, name: str, ranks: Array) -> Array:
        """Those of a sequence or a state that belong to these samples."""
        network, batch = self._problem, Batch.of(self._problem, ranks)
        if name in ("x", "y", "dx", "dy"):
            return batch.stored_rows
        return (np.arange(network.layers * network.directions)[:, None] * network.samples + batch.samples).ravel()

    def _ranks_in_dw(self, inputs: Mapping[str, Array]) -> Array:
        """The samples that have a gradient, or make NaN of a gradient of zero."""
        counts = {name: (inputs[name] != 0).any(1) for name in _GRADIENTS if name in inputs}
        counts["x"] = ~np.isfinite(inputs["x"].astype(np.float32)).all(1)
        ranks = np.arange(self._problem.samples)[:, None]
        return np.array(
            [one[0] for one in ranks if any(counts[name][self._rows_of(name, one)].any() for name in counts)] or [0]
        )

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        network, narrow = self._network, self.narrow and self.allows(Allowance.NARROW_SUMS)
        self._refuse_if_too_large()
        inputs = {t.name: self._read(memory, t.name) for t in network.tensors if t.role is Role.INPUT}
        some = self.sample.partial and network.pass_name == "wrw"
        ranks = self._ranks_in_dw(inputs) if some else self._sampled_ranks
        infinite = [name for name, values in inputs.items() if name != "w" and np.isinf(values).any()]
        inputs |= {name: np.where(np.isinf(inputs[name]), np.nan, inputs[name].astype(float)) for name in infinite}
        if self.allows(Allowance.LOOSE_NAN):  # as where a skipped input is multiplied by identities
            inputs["x"] = np.where(np.isnan(inputs["x"]).any(1, keepdims=True), np.nan, inputs["x"].astype(float))
        computation = Pass(network, inputs, ranks, (self.narrowing.parts or network.rows) if narrow else 0, workers)

        self._shares.clear()
        with one_blas_thread():
            if self._mask_is_hidden and network.probability:
                outputs, reach = self._under_hidden_masks(memory, computation, inputs)
            else:
                outputs, reach = computation.outputs(self._masks()), {}
        # A kernel may select or multiply by zero, and a gate makes 0 or 1 of an infinity if it gets that far.
        nan_is_free = bool(infinite or network.probability or (network.mode == "relu" and network.backward))
        for name, estimate in outputs.items():
            value, error = estimate.value, estimate.bound
            if name in reach:
                first_layer = network.directions * network.samples * (name in ("hy", "cy"))
                error[first_layer:] += reach[name] * (error[first_layer:] != 0 if name in ("y", "dx") else 1)
            elif not self.probe and np.mean(error**2) > np.mean(value**2):
                self._note(f"rounding to {network.dtype.name} may change {name} by as much as its own size here")
            error[np.isnan(error) & ~np.isnan(value) | np.isnan(value) & nan_is_free] = ANY
            if self.sample.partial and name != "dw":
                error[np.delete(np.arange(len(error)), self._rows_of(name, ranks))] = ANY
            self._expect_in_pieces(name, value.reshape(1, -1), error.reshape(1, -1), workers, expect)

    @staticmethod
    def _expect_in_pieces(name: str, value: Array, error: Array, workers: Workers, expect: Expect) -> None:
        def check(window: Window) -> None:
            own = slice(window.start, window.start + window.run)
            expect(name, window, value[:, own], error[:, own])

        workers.run(check, pieces(value.size))

    def shares(self) -> Sequence[Share]:
        return self._shares

    def _masks(self) -> list[Array]:
        if not (dropout := self._network.dropout).probability:
            return []
        keep = philox.draws(0, dropout.count, dropout.seed) >= np.uint64(dropout.threshold)
        return [keep.reshape(dropout.shape) * dropout.scale] * (self._network.layers - 1)

    def _under_hidden_masks(
        self, memory: Memory, computation: Pass, inputs: Mapping[str, Array]
    ) -> tuple[Mapping[str, Estimate], Mapping[str, float]]:
        """The statistics are for the first inputs, on which each call that differs is judged."""
        judged = not self.probe and hidden_mask.has_enough_events(self._problem)
        if (key := digests.of_all(digests.of_text(values.tobytes()) for values in inputs.values())) not in self._draws:
            self._draws.clear()
            self._draws[key] = hidden_mask.Draws.of(
                self._problem, computation.outputs, hidden_mask.DRAWS if judged else 2
            )
        draws = self._draws[key]
        if judged:
            self._shares += draws.shares(self._read(memory, draws.name))
        elif not self.probe:
            self._note(
                f"a hidden dropout mask is judged only if it drops and keeps {hidden_mask.FEWEST_EVENTS} elements"
            )
        return draws.outputs, draws.reach

    def _note(self, text: str) -> None:
        if (note := f"Note: {text}.") not in self.notes:
            self.notes.append(note)

    def _refuse_if_too_large(self) -> None:
        network = self._problem
        units = network.rows * network.directions * network.width * self.sample.share
        estimates = units * (network.layers + _KEPT_FOR_A_GATE * network.gates) + sum(t.count for t in network.tensors)
        if (needed := int(_ESTIMATE_BYTES * estimates)) > (free := machine.free_memory()):
            sizes = f"{size_text(needed)} needed, {size_text(free)} free"
            raise RunError(f"not enough host memory to verify: {sizes}; -V 0 only times")


REFERENCE = NetworkReference
