"""Writing CSV that a spreadsheet can open safely."""

import csv
import io
import re
from collections.abc import Iterable

# Where a spreadsheet could begin a formula. In much of the world it splits cells at semicolons.
_FORMULA = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+@-])')


def as_text(text: str) -> str:
    """Users' text, with a quote before whatever would be taken for a formula."""
    return _FORMULA.sub(r"\1'", text)


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
