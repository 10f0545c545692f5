"""CSV that is safe to open in a spreadsheet."""

import csv
import re

import pandas as pd

# Apostrophes already in front count too, so that the reader can take off exactly one.
FORMULA = r"['\s]*[=+\-@\t\r]"


def write_csv(frame: pd.DataFrame) -> str:
    """The table as CSV text, with an apostrophe before any text that would run as a formula."""
    guarded = frame.astype(object).map(_guard).rename(columns=_guard)
    # Quoting all text keeps it in one cell where a spreadsheet splits on semicolons.
    return guarded.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) else cell
