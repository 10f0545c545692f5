"""Delimited text and Excel: grids of cells in which the header has to be found."""

import csv
import io
import re
import warnings
from collections.abc import Sequence
from itertools import islice

import pandas as pd

from agebias._errors import InputError
from agebias._tables.spelling import cell_text, header_name
from agebias._tables.writing import FORMULA

_DELIMITERS = ",;\t|"
_TOP_ROWS = 50  # how far down a header may lie
_TOP_CHARACTERS = 100_000  # below the csv module's limit for one cell


def read_delimited(text: str, columns: Sequence[str]) -> pd.DataFrame:
    """Split text on whichever delimiter shows the best header."""
    top = text[:_TOP_CHARACTERS]
    splits = {
        delimiter: list(
            islice(
                csv.reader(
                    io.StringIO(top, newline=""), delimiter=delimiter, skipinitialspace=True
                ),
                _TOP_ROWS,
            )
        )
        for delimiter in _DELIMITERS
    }
    delimiter = max(splits, key=lambda delimiter: _find_header(splits[delimiter], columns)[1])
    try:
        grid = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=delimiter,
            header=None,
            names=range(max(map(len, splits[delimiter])) + 1),
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if found := re.search(r"fields in line (\d+)", str(error)):
            raise _too_many_cells(int(found[1])) from error
        if found := re.search(r"inside string starting at row (\d+)", str(error)):
            raise InputError(
                f"row {int(found[1]) + 1} opens a quotation mark that is never closed. Close it."
            ) from error
        raise
    guarded = "'" in text
    for position in grid:
        cells = grid[position].fillna("")
        if guarded and (marked := cells.str.startswith("'")).any():
            cells[marked] = [re.sub(f"^'(?={FORMULA})", "", cell) for cell in cells[marked]]
        grid[position] = cells.str.strip()
    return _under_header(grid, _find_header(splits[delimiter], columns)[0], spills=True)


def read_workbook(content: bytes, columns: Sequence[str]) -> pd.DataFrame:
    """Read the sheet that holds the table."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        sheets = pd.read_excel(
            io.BytesIO(content),
            sheet_name=None,
            header=None,
            dtype=object,
            na_filter=False,
            engine="openpyxl",
        )
    grids = {name: sheet.map(cell_text) for name, sheet in sheets.items() if not sheet.empty}
    if not grids:
        return pd.DataFrame()
    headers = {
        name: _find_header(grid.head(_TOP_ROWS).to_numpy().tolist(), columns)
        for name, grid in grids.items()
    }
    whole = [name for name, (_, (found, _)) in headers.items() if found == len(columns)]
    if columns and len(whole) > 1:
        raise InputError(
            f"the sheets {whole[0]!r} and {whole[1]!r} both hold such a table. "
            "Put all the rows on one sheet, or save each sheet as its own file."
        )
    best = max(headers, key=lambda name: headers[name][1])
    return _under_header(grids[best], headers[best][0], spills=False)


def _find_header(rows: list[list[str]], columns: Sequence[str]) -> tuple[int, tuple[int, int]]:
    """The first row that names most of ``columns``, or else the fullest; and how well it fits."""
    fits = []
    for row in rows:
        names = [name for name in map(header_name, row) if name]
        found = len({name.replace("_", "") for name in names} & _squeezed(columns))
        fits.append((found, len(names)))
    best = max(range(len(rows)), key=fits.__getitem__)
    return best, fits[best]


def _squeezed(columns: Sequence[str]) -> set[str]:
    return {column.replace("_", "") for column in columns}


def _under_header(grid: pd.DataFrame, position: int, *, spills: bool) -> pd.DataFrame:
    grid.index = pd.RangeIndex(1, len(grid) + 1)
    header, body = grid.iloc[position], grid.iloc[position + 1 :]
    named = header.index[header != ""]
    if named.empty:
        return pd.DataFrame()
    if spills:
        # Cells beyond the header mean that an unquoted delimiter has shifted the row.
        beyond = (body.loc[:, named[-1] + 1 :] != "").any(axis=1)
        if beyond.any():
            raise _too_many_cells(int(beyond.idxmax()))
    body, header = body[named], header[named]
    # Only rows that start like an empty row or a repeated header need a closer look.
    suspects = body[body[named[0]].isin(["", header.iloc[0]])]
    idle = (suspects == "").all(axis=1) | (suspects == header).all(axis=1)
    if idle.any():
        body = body.drop(index=suspects.index[idle])
    return body.set_axis(header.tolist(), axis=1)


def _too_many_cells(row: int) -> InputError:
    return InputError(
        f"row {row} has more cells than the header. "
        "Name every column, and put quotation marks around a cell that holds the delimiter."
    )
