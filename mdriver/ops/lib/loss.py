"""What the losses share: how their terms are reduced."""

from mdriver.core.flags import parameter, word

REDUCTIONS = ("none", "sum", "mean")  # in the order of MIOpen's numbers
REDUCTION = parameter("reduce", "R", "none", word(*REDUCTIONS), "none keeps each loss; sum and mean give one value")
