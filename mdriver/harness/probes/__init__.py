"""The probes. Each is written once for all ops, whose references supply the data. docs/verification.md lists them."""

from collections.abc import Callable, Mapping

from mdriver.core.probe import Probe
from mdriver.harness.probes import other_inputs, same_inputs
from mdriver.harness.probes.prober import Prober

PROBES: Mapping[Probe, Callable[[Prober], None]] = {
    Probe.REPEAT: same_inputs.repeat,
    Probe.POISON: same_inputs.poison,
    Probe.FRESH_INPUTS: other_inputs.fresh_inputs,
    Probe.PRECISION: other_inputs.precision,
    Probe.RANGE: lambda prober: prober.try_each(prober.reference.range_data()),
    Probe.OFFSET: lambda prober: prober.try_each(prober.reference.offset_data()),
    Probe.TERMS: lambda prober: prober.try_each(prober.reference.terms_data()),
    Probe.FINE: lambda prober: prober.try_each(prober.reference.fine_data()),
    Probe.NON_FINITE: other_inputs.non_finite,
    Probe.MASK: lambda prober: prober.try_each(prober.reference.mask_data()),
}
