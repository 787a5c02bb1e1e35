"""CSV, with the same columns for any results."""

import csv
import io
import re

from mdriver.report.columns import COLUMNS, Value
from mdriver.report.contents import Report
from mdriver.report.text import printable

# Spreadsheets in East Asian locales take the full-width signs for the ordinary ones.
_FORMULA = re.compile(r"\s*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]")


def render(report: Report) -> str:
    text = io.StringIO()
    # All text is quoted, or an import that also splits at semicolons and tabs would start a cell inside it.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(column.name for column in COLUMNS)
    writer.writerows([_cell(column.value(row)) for column in COLUMNS] for row in report.rows)
    return text.getvalue()


def _cell(value: Value) -> Value:
    if not isinstance(value, str):
        return value
    return ("'" if _FORMULA.match(value) else "") + printable(value)
