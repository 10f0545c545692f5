"""Finding the header in a grid of cells, which delimited text and workbooks both are."""

from collections.abc import Sequence

import pandas as pd

from agebias._tables.limits import MOST_COLUMNS
from agebias._tables.spelling import squeezed

TOP_ROWS = 50  # how far down a header may lie


def find_header(rows: list[list[str]], columns: Sequence[str]) -> tuple[int, tuple[int, int]]:
    """The first row that names most of ``columns``, or else the fullest; and how well it fits."""
    wanted = set(map(squeezed, columns))
    fits = []
    for row in rows:
        names = [name for name in map(squeezed, row[:MOST_COLUMNS]) if name]
        fits.append((len(set(names) & wanted), len(names)))
    best = max(range(len(rows)), key=fits.__getitem__)
    return best, fits[best]


def under_header(grid: pd.DataFrame, position: int) -> pd.DataFrame:
    """The named columns, without empty rows and repeats of the header."""
    header, body = grid.iloc[position], grid.iloc[position + 1 :]
    named = header.index[header != ""]
    if named.empty:
        return pd.DataFrame()
    body, header = body[named], header[named]
    # Only rows that start like an empty row or a repeated header need a closer look.
    suspects = body[(body[named[0]] == "") | (body[named[0]] == header.iloc[0])]
    if not suspects.empty:
        idle = (suspects == "").all(axis=1) | (suspects == header).all(axis=1)
        body = body.drop(index=suspects.index[idle])
    return body.set_axis(header.tolist(), axis=1)
