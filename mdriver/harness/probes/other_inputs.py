"""The probes that do more with an op's data than to call the plan on it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from mdriver.core.tensor import Role, Tensor
from mdriver.harness.probes.prober import Prober
from mdriver.harness.verification.bias import Bias
from mdriver.harness.verification.checker import checks_of
from mdriver.host_ref.lib.probe_data import USUAL, ProbeData

_MOST_CALLS_FOR_BIAS = 8


def fresh_inputs(prober: Prober) -> None:
    if prober.memory.having(Role.INPUT):
        prober.try_each([ProbeData("new values in every input")])


def precision(prober: Prober) -> None:
    """Then, for narrow outputs, the mean signed error of as many calls as it takes."""
    every = list(prober.reference.precision_data())
    prober.try_each(every)
    narrow = (t for t in prober.verifier.outputs if t.dtype.size <= 2 and not t.dtype.whole)
    biases = {tensor.name: Bias(tensor, prober.reference.rounds_between_steps) for tensor in narrow}
    if prober.reference.selects or not (biases and prober.reference.shows_last_digit):
        return
    largest = max(biases.values(), key=lambda bias: bias.tensor.count)
    data = every[-1] if every else USUAL
    for calls in range(1, _MOST_CALLS_FOR_BIAS + 1):
        in_buffers = every and calls == 1
        reference = prober.reference.on(prober.findings.probe, data) if in_buffers else prober.call_on(data)
        prober.verifier.visit_results(
            reference, lambda name, _, *arrays: biases[name].add(*arrays) if name in biases else None
        )
        if not (
            largest.may_conclude(_MOST_CALLS_FOR_BIAS)
            or any(bias.nears_enough(calls, _MOST_CALLS_FOR_BIAS) for bias in biases.values())
        ):
            break
    if not largest.conclusive:
        prober.findings.inconclusive = f"{largest.tensor.name} has too few elements to show how it is rounded"
    counted = [bias for bias in biases.values() if bias.elements]
    if counted:
        verdict = prober.verifier.judge.verdict(lambda allowed, _: checks_of(bias.share(allowed) for bias in counted))
        prober.require_passed(verdict, f"calls on {data.what}")


def non_finite(prober: Prober) -> None:
    """A NaN hides all that it meets, so infinities get a call of their own."""
    prober.try_each(prober.reference.non_finite_data())
    if not (inputs := prober.reference.non_finite_inputs()):
        return
    first, *others = inputs
    share, usual = prober.reference.zero_share, prober.reference.on(prober.findings.probe, USUAL).inputs

    def data(what: str, tensors: Iterable[Tensor], values: tuple[float, ...]) -> ProbeData:
        planted = {tensor.name: _spread(tensor, values) for tensor in tensors}
        factors = [t.name for t in inputs[:2] if t.name not in planted] or list(planted)
        with_zeros = {name: replace(usual[name], zero_share=share) for name in factors} if share else {}
        return ProbeData(f"{what} in {' and '.join(planted)}", with_zeros, planted)

    kinds = {"infinities": (-math.inf, math.inf, math.inf, -math.inf), "NaNs": (math.nan,) * 4}
    prober.try_each(data(what, some, values) for some in ([first], others) if some for what, values in kinds.items())


def _spread(tensor: Tensor, values: tuple[float, ...]) -> Mapping[int, float]:
    """At both ends, which every sample has, and inside."""
    places = 0, tensor.count - 1, min(tensor.count, 4099) * 5 // 8, tensor.count * 3 // 8
    return dict(reversed([*zip(places, values, strict=False)]))
