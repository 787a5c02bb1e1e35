"""Solvers for conv. Their ids start above MIOpen's, and never change."""

from mdriver.kernels.conv.depthwise import Depthwise
from mdriver.kernels.conv.direct import Direct
from mdriver.kernels.conv.implicit_gemm import ImplicitGemm

FALLBACK = Direct()
SOLVERS = (FALLBACK, ImplicitGemm(), Depthwise())
