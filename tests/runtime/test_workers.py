"""The threads that verification runs on."""

import contextlib
import threading
import time

import pytest

from mdriver.host_ref.lib.workers import Workers


@pytest.mark.parametrize("count", [1, 2, 5])
def test_maps_within_maps_keep_their_order(count):
    with contextlib.closing(Workers(count)) as workers:

        def tree(path):
            return list(workers.map(tree, (path + step for step in "abc"))) if len(path) < 4 else path

        assert tree("") == ([[[[a + b + c + d for d in "abc"] for c in "abc"] for b in "abc"] for a in "abc"])


def test_idle_threads_take_parts_of_the_items_that_others_visit():
    both_visited, all_at_once = (threading.Barrier(parties, timeout=30) for parties in (2, 6))
    with contextlib.closing(Workers(8)) as workers:

        def visit(_):
            both_visited.wait()
            workers.run(lambda part: all_at_once.wait(), range(3))

        workers.share(visit, range(2), 2)


def test_few_results_are_alive_behind_a_slow_one():
    begun = []
    with contextlib.closing(Workers(3)) as workers:

        def part(number):
            begun.append(number)
            time.sleep(0.05 * (number == 0))
            return number

        def visit(_):
            for number in workers.map(part, range(50)):
                assert len(begun) - number <= 2 * workers.count + 1

        workers.run(visit, [None])


def test_an_error_is_raised_only_once_the_other_parts_have_ended():
    started, ended = threading.Event(), []
    with contextlib.closing(Workers(4)) as workers:

        def part(number):
            if number == 0:
                started.wait(30)
                raise KeyError
            started.set()
            time.sleep(0.02)
            ended.append(number)

        with pytest.raises(KeyError):
            workers.run(lambda _: workers.run(part, range(2)), [None])
        assert ended == [1]
