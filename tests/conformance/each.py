"""Parameters for tests that every op goes through. An op is found by `all_ops()`, so none can be left out."""

import pytest

from tests.support.cases import OPS, cases_of, folder_of
from tests.support.lines import distinct

WITH_CASES = [op for op in OPS if (folder_of(op) / "cases.py").exists()]  # any other fails `test_it_has_cases`
every_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)


def for_each(names, parameters_of):
    """Parametrises over each op and `parameters_of(op, cases)`."""
    return pytest.mark.parametrize(names, [one for op in WITH_CASES for one in parameters_of(op, cases_of(op))])


def in_each_type(op, flags):
    """A line for each base argument, but for those that are another spelling."""
    return distinct([f"{base_arg} {flags}" for base_arg in op.base_args])


def small_lines(op):
    return [f"{op.name} {flags}" for flags in cases_of(op).small]
