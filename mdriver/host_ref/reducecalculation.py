"""reduce's reference, with the original's limits for the reductions along one axis."""

from mdriver.host_ref.lib.bounds import USUAL_RMS_LIMITS
from mdriver.host_ref.reduce import ReduceReference


class OneAxisReference(ReduceReference):
    def rms_limit_of(self, output: str) -> float:
        return USUAL_RMS_LIMITS[self._problem.dtype]


REFERENCE = OneAxisReference
