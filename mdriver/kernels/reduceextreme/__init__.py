from mdriver.kernels.reduce import Fold

SOLVERS = (Fold(),)
