"""Delimited text, written and read so that a spreadsheet runs no cell as a formula."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from agebias._base.errors import InputError
from agebias._base.text import without_escapes
from agebias._tables.grids import TOP_ROWS, find_header, under_header
from agebias._tables.limits import check_shape, most_rows

# Apostrophes already in front count too, so that the reader can take off exactly one.
_AS_FORMULA = r"['\s]*[=+\-@\t\r]"
_GUARD = re.compile(f"^'(?={_AS_FORMULA})")
_DELIMITERS = ",;\t| "
_TOP_BYTES = 100_000  # below the csv module's limit for one cell


def write_csv(frame: pd.DataFrame) -> str:
    """The table as CSV text, with an apostrophe before any text that would run as a formula."""
    guarded = frame.astype(object).map(_guard).rename(columns=_guard)
    # Quoting all text keeps it in one cell where a spreadsheet splits on semicolons.
    return guarded.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _guard(cell: object) -> object:
    if not isinstance(cell, str):
        return cell
    text = without_escapes(cell)
    return f"'{text}" if re.match(_AS_FORMULA, text) else text


def read_delimited(content: bytes, columns: Sequence[str]) -> pd.DataFrame:
    """Split UTF-8 text on whichever delimiter shows the best header."""
    content = content.removeprefix(b"# ")  # NumPy writes its header as a comment
    top = content[:_TOP_BYTES].decode(errors="ignore")
    splits = {delimiter: _top_rows(top, delimiter) for delimiter in _DELIMITERS}
    headers = {delimiter: find_header(rows, columns) for delimiter, rows in splits.items()}
    # Any sentence splits on spaces, so they count only where they show more of the columns.
    delimiter = max(headers, key=lambda d: (headers[d][1][0], d != " ", headers[d][1][1]))
    position, width = headers[delimiter][0], max(map(len, splits[delimiter]))
    check_shape(0, width)
    if position == 0 and _has_row_names(splits[delimiter]):
        content = delimiter.encode() + content.replace(b'\\"', b'""')
    grid = _split_regular(content, delimiter, width)
    if grid is None:
        grid = _split_ragged(content, delimiter, width)
    check_shape(len(grid) - 1, width)
    grid.index = pd.RangeIndex(1, len(grid) + 1)
    for place, cells in grid.items():
        if (marked := cells.str.startswith("'")).any():
            cells = cells.mask(marked, cells[marked].str.replace(_GUARD, "", regex=True))
        grid[place] = cells.str.strip()
    _check_spills(grid, position)
    return under_header(grid, position)


def _top_rows(top: str, delimiter: str) -> list[list[str]]:
    text = io.StringIO(top, newline="")
    rows = csv.reader(text, delimiter=delimiter, skipinitialspace=delimiter != " ")
    return list(islice(rows, TOP_ROWS))


def _has_row_names(rows: list[list[str]]) -> bool:
    """Whether this is R's `write.table`, which numbers the rows in a column with no header."""
    header, body = rows[0], [row for row in rows[1:] if row]
    numbers = {row[0] for row in body if re.fullmatch(r"[\d.]+", row[0])}
    longer = [row for row in body if len(row) > len(header) and row[-1]]
    return len(numbers) == len(body) and len(longer) > len(body) / 2


def _split_regular(content: bytes, delimiter: str, width: int) -> pd.DataFrame | None:
    """The fast way, for rows of one width and no padding before a quotation mark."""
    quoted = b'"' in content
    if quoted and delimiter != " " and b' "' in content:
        return None
    names = [str(position) for position in range(width)]
    batches, rows = [], -1
    try:
        for batch in arrow_csv.open_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names),
            arrow_csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=quoted, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ):
            batches.append(batch)
            check_shape(rows := rows + len(batch), width)
    except pa.ArrowInvalid:
        return None
    table = pa.Table.from_batches(batches)
    if set("\r\n") & set(table[-1][-1].as_py()):
        return None  # perhaps a quotation mark was never closed, which Arrow lets pass
    grid = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    return grid.set_axis(range(width), axis=1)


def _split_ragged(content: bytes, delimiter: str, width: int) -> pd.DataFrame:
    try:
        return pd.read_csv(
            io.BytesIO(content),
            sep=delimiter,
            header=None,
            names=range(width + 1),
            nrows=most_rows(width) + 2,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=delimiter != " ",
        ).fillna("")
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(int(found[1])) from error
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(
                f"row {int(found[1]) + 1} opens a quotation mark that is never closed. Close it."
            ) from error
        raise


def _check_spills(grid: pd.DataFrame, position: int) -> None:
    """Cells beyond the header mean that an unquoted delimiter has shifted the row."""
    width = max((place + 1 for place, name in enumerate(grid.iloc[position]) if name), default=0)
    beyond = (grid.iloc[position + 1 :, width:] != "").any(axis=1)
    if beyond.any():
        raise _too_many_cells(beyond.index[beyond][0])


def _too_many_cells(row: int) -> InputError:
    return InputError(
        f"row {row} has more cells than the header. "
        "Name every column, and put quotation marks around a cell that holds the delimiter."
    )
