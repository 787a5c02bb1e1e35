"""Solvers for lrn. The first that applies is the default."""

from mdriver.kernels.lrn.direct import Direct
from mdriver.kernels.lrn.sliding import Sliding

SOLVERS = (Sliding(), Direct())
