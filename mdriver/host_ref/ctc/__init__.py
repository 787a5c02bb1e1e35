"""ctc's data and reference."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from mdriver.base.errors import UsageError
from mdriver.core.plan import Chains
from mdriver.core.tensor import Tensor
from mdriver.host_ref.ctc import data
from mdriver.host_ref.ctc.paths import states_of, through_each_state
from mdriver.host_ref.lib.bounds import ANY, ULP, Arithmetic, one_sign_drift
from mdriver.host_ref.lib.boxes import write_run
from mdriver.host_ref.lib.by_boxes import BoxReference
from mdriver.host_ref.lib.data import Array, Distribution, finite_part
from mdriver.host_ref.lib.probe_data import ProbeData
from mdriver.host_ref.lib.reference import Box, Expect, Memory, Window
from mdriver.host_ref.lib.seams import SPARSE, seams
from mdriver.host_ref.lib.workers import Workers
from mdriver.ops.ctc import Ctc

_SCORES = Distribution(-2, 2)
_ALONG_ONE_PATH = ProbeData("x that is sure of one path, but at ends and seams")
_STEP_ROUNDINGS = 4  # absolute ones, in the logarithm of a path's probability


class CtcReference(BoxReference[Ctc]):
    rms_limit, rms_share = 1e-6, 1.0  # all of a sample's shares may err alike
    regroups = True

    def distributions(self) -> Mapping[str, Distribution]:
        problem, below = self.problem, math.log(self.problem.classes)
        x = _SCORES if problem.applies_softmax else Distribution(-3 - below, 1 - below)
        return {"x": x, "labels": Distribution(0, problem.classes - 1, whole=True)}

    def range_data(self) -> Iterator[ProbeData]:
        yield ProbeData("scores up to 60 apart", {"x": _SCORES.times(15)})
        for centre in (1000, -1000) * self.problem.applies_softmax:
            yield ProbeData(f"scores near {centre}", {"x": Distribution(centre - 2, centre + 2)})

    def terms_data(self) -> Iterator[ProbeData]:
        """The loss is small, and with it the rounding of its logarithms, however long the sample."""
        yield _ALONG_ONE_PATH

    def non_finite_inputs(self) -> Sequence[Tensor]:
        return self._named("x")

    def axes_of(self, output: str) -> Sequence[str]:
        return ["step", "sample", "class"] if output == "dx" else ["sample"]

    def complete(self, memory: Memory) -> None:
        labels = data.fitting_labels(self.problem, self._labels(memory), parity=bool(self.probe))
        for name, values in {"labels": labels, **self._lengths}.items():
            memory.write(name, Window(0, (1, len(values))), np.array([values]))

    @property
    def _lengths(self) -> dict[str, Any]:
        return {"input_lengths": self.problem.input_lengths, "label_lengths": self.problem.label_lengths}

    def check_loaded(self, memory: Memory, workers: Workers) -> None:
        problem = self.problem
        for (name, lengths), flag in zip(self._lengths.items(), ("-k", "-l"), strict=True):
            given = memory.read(name, Window(0, (1, problem.samples))).ravel().tolist()
            if name in self.loaded and given != list(lengths):
                raise UsageError(f"{name} differs from the command's, which needs {flag} {','.join(map(str, given))}")
        labels = self._labels(memory)[: sum(problem.label_lengths)]
        if len(wrong := labels[(labels < 0) | (labels >= problem.classes) | (labels == problem.blank)]):
            classes = f"from 0 to {problem.classes - 1} and not the blank, {problem.blank}"
            raise UsageError(f"labels holds {wrong[0]}, and a label is {classes}")

    def _labels(self, memory: Memory) -> Array:
        return memory.read("labels", Window(0, (1, self._tensors["labels"].count))).ravel()

    def prepare(self, memory: Memory, workers: Workers) -> None:
        problem, x = self.problem, self._tensors["x"]
        sure = self._sure_classes(memory) if self.data is _ALONG_ONE_PATH else None

        def adjust(box: Box) -> None:
            (scores,), (steps, samples, _) = self.read(memory, box, "x"), box.ranges
            if sure is not None:
                scores += data.lead(problem) * (sure[np.ix_(steps, samples)][..., None] == np.arange(problem.classes))
            if not problem.applies_softmax:
                scores -= _log_sum(finite_part(scores))
            write_run(memory, x, box, scores)

        if sure is not None or not problem.applies_softmax:
            workers.run(adjust, self._whole_rows(Box.whole(x.shape), workers))

    def _sure_classes(self, memory: Memory) -> Array:
        """By step and sample; -1 for none."""
        problem, labels = self.problem, self._labels(memory)
        sure = np.full((problem.steps, problem.samples), -1)
        for sample, (own, steps) in enumerate(zip(data.label_ranges(problem), problem.input_lengths, strict=True)):
            sure[:steps, sample] = data.one_path(labels[own], problem.blank, steps)
            sure[seams(steps)[:SPARSE], sample] = -1
        return sure

    def _whole_rows(self, box: Box, workers: Workers) -> list[Box]:
        return self.boxes(box, workers, max(self.problem.classes, self.window(workers)))

    def compute(self, memory: Memory, workers: Workers, chains: Chains, expect: Expect) -> None:
        problem, labels = self.problem, self._labels(memory)
        ranges = list(data.label_ranges(problem))
        summing = Arithmetic(chains["dx"], one_sign_drift(chains["dx"])).unit * problem.applies_softmax

        def check(sample: int) -> None:
            steps, states = problem.input_lengths[sample], states_of(labels[ranges[sample]], problem.blank)
            alive = Box((range(steps), range(sample, sample + 1), range(problem.classes)))
            self._check_sample(memory, self._whole_rows(alive, workers), states, summing, expect)
            if beyond := range(steps, problem.steps):
                for box in self._whole_rows(alive.with_range(0, beyond), workers):
                    expect("dx", box, np.zeros(box.shape), np.zeros(box.shape))

        workers.run(check, self.sample.of(range(problem.samples)))

    def _check_sample(self, memory: Memory, boxes: list[Box], states: Array, summing: float, expect: Expect) -> None:
        """`summing` is the relative error of the softmax's sum."""
        applies_softmax = self.problem.applies_softmax
        gathered = [(log_q[:, states], size) for log_q, size in (self._log_q(memory, box) for box in boxes)]
        emissions, size = np.concatenate([part for part, _ in gathered]), max(size for _, size in gathered)
        (loss, through), steps = through_each_state(emissions, states), len(emissions)
        unit = Arithmetic(steps).unit
        error = unit * (abs(loss) + 2 * size) + _STEP_ROUNDINGS * ULP * steps + math.sqrt(steps) * summing
        spoilt = not np.isfinite(loss + size) or np.isnan(through).any()
        must_be_nan = applies_softmax and np.isnan(loss) and np.isfinite(size)
        loss_error = ANY if spoilt and not must_be_nan else error
        expect("loss", Box(boxes[0].ranges[1:2]), np.array([loss]), np.array([loss_error]))

        shares = np.exp(through + emissions if applies_softmax else through)
        errors = shares * np.expm1(error + unit * np.abs(finite_part(through + emissions)))
        for box in boxes:
            q, own = np.exp(self._log_q(memory, box)[0]).T, slice(box.ranges[0].start, box.ranges[0].stop)
            if applies_softmax:
                # By the chain rule through log_softmax, q is multiplied by the sum of the shares, which is nearly 1.
                dx, dx_error = q, q * (summing + 4 * ULP * (2 + size) + errors[own].sum(1))
            else:
                dx, dx_error = np.zeros_like(q), np.where(q > 0, 8 * ULP, ANY)
            np.subtract.at(dx, states, shares[own].T)
            np.add.at(dx_error, states, errors[own].T)
            expect("dx", box, dx.T[:, None], (np.full_like(dx, ANY) if spoilt else dx_error).T[:, None])

    def _log_q(self, memory: Memory, box: Box) -> tuple[Array, float]:
        """With the largest magnitude of a kernel's logarithms on the way, which is infinite for a score of +inf."""
        x = self.read(memory, box, "x")[0][:, 0]
        size = math.inf if np.isposinf(x).any() else float(np.abs(finite_part(x)).max()) + math.log(x.shape[1])
        return x - _log_sum(x) if self.problem.applies_softmax else x, size


def _log_sum(scores: Array) -> Array:
    largest = scores.max(-1, keepdims=True)
    return np.asarray(largest + np.log(np.exp(scores - largest).sum(-1, keepdims=True)))


REFERENCE = CtcReference
