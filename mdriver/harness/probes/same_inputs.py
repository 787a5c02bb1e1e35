"""The probes that keep the inputs of the first check. A result with the bits of a right one needs no reference."""

from mdriver.core.tensor import Role
from mdriver.harness.probes.prober import Prober
from mdriver.harness.record import Damage
from mdriver.harness.verification.digests import Digest
from mdriver.host_ref.lib.sample import work_of

REPEATS = 32  # all are right by luck for 0.7% of the kernels that are wrong in one call of seven
_FEWEST_JUDGED, _WORK_OF_JUDGING = 3, 1 << 28  # further results that differ, and elements' worth for all of them
_LARGE = {"positive": 0x7B, "negative": 0xFB}  # bytes whose repetition is large and finite in every type


def repeat(prober: Prober) -> None:
    (checked,), found = prober.right, prober.findings
    most = 1 + max(_FEWEST_JUDGED, _WORK_OF_JUDGING // work_of(prober.bench.job.problem))
    found.deterministic = True

    def examine(digest: Digest, what: str, in_buffers: bool = True) -> None:
        if digest == checked:
            return
        found.deterministic = False
        if digest in prober.right or (in_buffers and len(prober.right) < most):
            _require_right(prober, digest, what)
        else:
            found.inconclusive = f"the results differ from call to call, and only {len(prober.right)} were judged"
        if prober.bench.job.checking.deterministic:
            outputs = zip(prober.memory.having(Role.OUTPUT), digest, checked, strict=True)
            differs = "its bits differ between calls, which --deterministic forbids"
            prober.fail(what, [Damage(tensor.name, differs) for tensor, now, before in outputs if now != before])

    for kept in prober.earlier:
        found.calls += 1
        if kept.restore and kept.digest != checked:
            kept.restore()
        examine(kept.digest, kept.what, bool(kept.restore))
    for number in range(1, REPEATS + 1):  # the workspace stays as each call leaves it
        prober.call()
        examine(prober.verifier.digests.of(Role.OUTPUT), f"call {number} after the checked one")
    prober.require_intact("one of the repeated calls")


def poison(prober: Prober) -> None:
    """A maximum passes over the usual poison, which is NaN."""

    def call(what: str) -> None:
        prober.call()
        prober.require_intact(what)
        _require_right(prober, prober.verifier.digests.of(Role.OUTPUT), what)

    memory = prober.memory
    for sign, byte in _LARGE.items():
        memory.poison_with(byte)
        call(f"a call with large {sign} values in the outputs, the guards and shared memory")
    memory.poison_with(None)

    memory.shift(True)
    prober.tested.bind_again()
    call("a call on buffers that are 16 bytes off")
    memory.shift(False)
    prober.tested.bind_again()
    call("a call after the buffers had moved")  # it also leaves the state on which fresh inputs then meet


def _require_right(prober: Prober, digest: Digest, what: str) -> None:
    if digest not in prober.right:
        prober.require_intact(what)
        prober.require_right(prober.reference, what)
        prober.right.add(digest)
