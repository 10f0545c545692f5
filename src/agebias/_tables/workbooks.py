"""Excel workbooks: the sheet that holds the table, its merged cells and its formulas."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from zipfile import ZipFile

import pandas as pd
from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from agebias._base.errors import InputError
from agebias._tables.grids import TOP_ROWS, find_header, under_header
from agebias._tables.limits import check_bytes, check_shape
from agebias._tables.spelling import cell_text, squeezed

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")


def read_workbook(content: bytes, columns: Sequence[str], optional: Sequence[str]) -> pd.DataFrame:
    """Read the table's sheet a row at a time: pandas would fill it out to its last stray cell."""
    archive = ZipFile(io.BytesIO(content))
    check_bytes(sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which are not read
        sheets = _sheets(content, values=True)
        tops = {
            name: top
            for name, sheet in sheets.items()
            if (top := [row for _, row in islice(_filled_rows(sheet), TOP_ROWS)])
        }
        if not tops:
            return pd.DataFrame()
        name, position = _choose_sheet(tops, columns)
        with sheets[name]._get_source() as source:  # openpyxl's row reader skips merged ranges
            markup = source.read()
        grid = _with_merged(_grid(sheets[name]), markup)
        if _FORMULA.search(markup):
            wanted = grid.iloc[position].map(squeezed).isin(map(squeezed, [*columns, *optional]))
            # XlsxWriter saves 0 for every formula, and asks Excel to work them out on opening.
            stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
            formulas = _sheets(content, values=False)[name]
            _check_formulas(formulas, sheets[name], set(wanted.index[wanted]), stale)
    return under_header(grid, position)


def _sheets(content: bytes, *, values: bool) -> dict[str, Any]:
    book = load_workbook(io.BytesIO(content), read_only=True, data_only=values)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # or each row is padded to the width that the file claims
    return {sheet.title: sheet for sheet in book.worksheets}


def _filled_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds anything: its number, and its cells up to the last that does."""
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        row = ["" if cell is None else cell_text(cell) for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row:
            yield number, row


def _choose_sheet(tops: dict[str, list[list[str]]], columns: Sequence[str]) -> tuple[str, int]:
    headers = {name: find_header(top, columns) for name, top in tops.items()}
    whole = [name for name, (_, (found, _)) in headers.items() if found == len(columns)]
    if columns and len(whole) > 1:
        raise InputError(
            f"the sheets {whole[0]!r} and {whole[1]!r} both hold such a table. "
            "Put all the rows on one sheet, or save each sheet as its own file."
        )
    best = max(headers, key=lambda name: headers[name][1])
    return best, headers[best][0]


def _grid(sheet: Any) -> pd.DataFrame:
    rows: dict[int, list[str]] = {}
    width = 0
    for number, row in _filled_rows(sheet):
        width = max(width, len(row))
        check_shape(len(rows), width)
        rows[number] = row
    return pd.DataFrame(list(rows.values()), index=list(rows), dtype=str).fillna("")


def _with_merged(grid: pd.DataFrame, markup: bytes) -> pd.DataFrame:
    """A cell merged downwards, as pandas writes an index, stands for each of its rows."""
    cells = grid.to_numpy(object, copy=True)
    for merged in _MERGED.findall(markup):
        left, top, _, bottom = range_boundaries(merged.decode())
        if top in grid.index and left - 1 in grid:
            start, end = grid.index.slice_locs(top, bottom)
            cells[start:end, left - 1] = cells[start, left - 1]
    return pd.DataFrame(cells, grid.index, dtype=str)


def _check_formulas(formulas: Any, values: Any, places: set[int], stale: bool) -> None:
    for written, saved in zip(formulas.iter_rows(), values.iter_rows(), strict=True):
        for place in places & set(range(len(written))):
            cell = saved[place]
            unsaved = cell.value is None and cell.data_type != "str"
            if written[place].data_type == "f" and (unsaved or (stale and cell.value == 0)):
                raise InputError(
                    f"its formulas have no saved values, starting at cell {cell.coordinate}. "
                    "Open it in a spreadsheet and save it again, or write values in their place."
                )
