"""CSV, with the same columns for any results, and behind them one for each axis of a sweep."""

import csv
import io
import re

from mdriver.base.printable import printable
from mdriver.report.columns import COLUMNS, Value, axis_columns
from mdriver.report.contents import Report

# Spreadsheets in East Asian locales take the full-width signs for the ordinary ones.
_FORMULA = re.compile(r"\s*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]")


def render(report: Report) -> str:
    text, columns = io.StringIO(), (*COLUMNS, *axis_columns(report.sweeps))
    # All text is quoted, or an import that also splits at semicolons and tabs would start a cell inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(_cell(column.name) for column in columns)
    writer.writerows([_cell(column.value(row)) for column in columns] for row in report.rows)
    return text.getvalue()


def _cell(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    return ("'" if _FORMULA.match(value) else "") + printable(value)
