import math


def drop_a_tenth_too_few():
    from mdriver.ops.dropout import Dropout

    Dropout.threshold = property(lambda problem: math.ceil(problem.probability * 0.9 * 2**32))
