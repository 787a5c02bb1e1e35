"""Property tests whose examples each cost a compile."""

from hypothesis import given, seed, settings


def check_examples(check, strategy, count, seed_number=0, with_simplest=True):
    """`check` takes a list of examples, so that one batch runs them all. A failure is shrunk one example at a time."""

    def for_each(visit):
        @seed(seed_number)
        @settings(max_examples=count + 1)
        @given(strategy)
        def test(example):
            visit(example)

        test()

    drawn = []  # the first is the simplest, whatever the seed
    for_each(drawn.append)
    try:
        check(list(dict.fromkeys(drawn[0 if with_simplest else 1 :])))
    except AssertionError:
        for_each(lambda example: check([example]))
        raise
