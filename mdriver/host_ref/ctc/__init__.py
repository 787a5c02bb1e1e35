"""ctc's data and reference."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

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
    rms_limit = 1e-6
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
        problem = self.problem
        lengths = {"input_lengths": problem.input_lengths, "label_lengths": problem.label_lengths}
        for name, values in {"labels": data.fitting_labels(problem, self._labels(memory)), **lengths}.items():
            memory.write(name, Window(0, (1, len(values))), np.array([values]))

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
            own = Box((range(steps), range(sample, sample + 1), range(problem.classes)))
            boxes = self._whole_rows(own, workers)
            gathered = [(log_q[:, states], size) for log_q, size in (self._log_q(memory, box) for box in boxes)]
            emissions, size = np.concatenate([part for part, _ in gathered]), max(size for _, size in gathered)
            loss, through = through_each_state(emissions, states)
            # The error of a logarithm, in fp32, is this share of its size and so much more.
            unit = Arithmetic(steps).unit
            error = unit * (abs(loss) + 2 * size) + _STEP_ROUNDINGS * ULP * steps + math.sqrt(steps) * summing
            spoilt = not np.isfinite(loss) or np.isnan(through).any() or np.isinf(size)
            certain = not spoilt or (problem.applies_softmax and np.isfinite(size) and np.isnan(loss))
            expect("loss", Box((own.ranges[1],)), np.array([loss]), np.array([error if certain else ANY]))

            shares = np.exp(through + emissions if problem.applies_softmax else through)
            errors = shares * np.expm1(error + unit * np.abs(finite_part(through + emissions)))
            for box in boxes:
                q, rows = np.exp(self._log_q(memory, box)[0]), slice(box.ranges[0].start, box.ranges[0].stop)
                dx = q if problem.applies_softmax else np.zeros_like(q)
                dx_error = (
                    q * (summing + 4 * ULP * (2 + size)) if problem.applies_softmax else np.where(q > 0, 8 * ULP, ANY)
                )
                np.subtract.at(dx, (slice(None), states), shares[rows])
                np.add.at(dx_error, (slice(None), states), errors[rows])
                expect("dx", box, dx[:, None], (np.full_like(dx, ANY) if spoilt else dx_error)[:, None])
            for box in (
                self._whole_rows(own.with_range(0, range(steps, problem.steps)), workers)
                if steps < problem.steps
                else ()
            ):
                expect("dx", box, np.zeros(box.shape), np.zeros(box.shape))

        workers.run(check, self.sample.of(range(problem.samples)))

    def _log_q(self, memory: Memory, box: Box) -> tuple[Array, float]:
        """With the largest magnitude that a kernel's logarithms meet on the way, which is infinite for a score of +inf."""
        x = self.read(memory, box, "x")[0][:, 0]
        size = math.inf if np.isposinf(x).any() else float(np.abs(finite_part(x)).max()) + math.log(x.shape[1])
        return x - _log_sum(x) if self.problem.applies_softmax else x, size


def _log_sum(scores: Array) -> Array:
    largest = scores.max(-1, keepdims=True)
    return np.asarray(largest + np.log(np.exp(scores - largest).sum(-1, keepdims=True)))


REFERENCE = CtcReference
