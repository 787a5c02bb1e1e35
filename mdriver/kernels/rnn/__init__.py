"""Solvers for rnn and rnn_seq. They differ only in how they sweep through a layer's steps."""

from mdriver.kernels.rnn.persistent import Persistent
from mdriver.kernels.rnn.stepwise import Stepwise

SOLVERS = (Persistent(), Stepwise())
