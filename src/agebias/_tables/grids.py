"""Tables that are a grid of cells with a header somewhere in it: delimited text and workbooks."""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, cast
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from agebias._base.errors import InputError
from agebias._base.text import without_escapes
from agebias._tables.limits import MOST_COLUMNS, check_bytes, check_shape, most_rows
from agebias._tables.spelling import cell_text, squeezed

# Apostrophes already in front count too, so that the reader can take off exactly one.
_AS_FORMULA = r"['\s]*[=+\-@\t\r]"
_DELIMITERS = ",;\t| "
_TOP_BYTES = 100_000  # below the csv module's limit for one cell
_GUARD = re.compile(f"^'(?={_AS_FORMULA})")
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
TOP_ROWS = 50  # how far down a header may lie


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
    headers = {delimiter: _find_header(rows, columns) for delimiter, rows in splits.items()}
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

    guarded = b"'" in content
    padded = not content.isascii() or any(
        mark.encode() in content for mark in set(' \t"') - {delimiter}
    )
    for place in grid:
        cells = grid[place]
        if guarded and (marked := cells.str.startswith("'")).any():
            cells = cells.mask(marked, cells[marked].str.replace(_GUARD, "", regex=True))
        grid[place] = cells.str.strip() if padded else cells
    _check_spills(grid, position)
    return _under_header(grid, position)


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
            rows += len(batch)
            check_shape(rows, width)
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
        grid = _grid(sheets[name])
        with sheets[name]._get_source() as source:  # openpyxl's row reader skips merged ranges
            markup = source.read()
        _fill_merged(grid, markup)
        if _FORMULA.search(markup):
            wanted = grid.iloc[position].map(squeezed).isin(map(squeezed, [*columns, *optional]))
            # XlsxWriter saves 0 for every formula, and asks Excel to work them out on opening.
            stale = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
            formulas = _sheets(content, values=False)[name]
            _check_formulas(formulas, sheets[name], set(wanted.index[wanted]), stale)
    return _under_header(grid, position)


def _sheets(content: bytes, *, values: bool) -> dict[str, Any]:
    from openpyxl import load_workbook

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
    headers = {name: _find_header(top, columns) for name, top in tops.items()}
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


def _fill_merged(grid: pd.DataFrame, markup: bytes) -> None:
    """A cell merged downwards, as pandas writes an index, stands for each of its rows."""
    from openpyxl.utils import range_boundaries

    merged = pd.DataFrame(
        [range_boundaries(cells.decode()) for cells in _MERGED.findall(markup)],
        columns=["left", "top", "right", "bottom"],
    )
    for left, ranges in merged[merged["top"].isin(grid.index)].groupby("left"):
        if (place := cast(int, left) - 1) in grid:
            cells = grid[place].to_numpy(object, copy=True)
            starts = grid.index.searchsorted(ranges["top"])
            ends = grid.index.searchsorted(ranges["bottom"], side="right")
            for start, end in zip(starts, ends, strict=True):
                cells[start:end] = cells[start]
            grid[place] = cells


def _check_formulas(formulas: Any, values: Any, places: set[int], stale: bool) -> None:
    for written, saved in zip(formulas.iter_rows(), values.iter_rows(), strict=True):
        for place in places & set(range(len(written))):
            cell = saved[place]
            unsaved = (cell.value is None and cell.data_type != "str") or (
                stale and cell.value == 0
            )
            if written[place].data_type == "f" and unsaved:
                raise InputError(
                    f"its formulas have no saved values, starting at cell {cell.coordinate}. "
                    "Open it in a spreadsheet and save it again, or write values in their place."
                )


def _find_header(rows: list[list[str]], columns: Sequence[str]) -> tuple[int, tuple[int, int]]:
    """The first row that names most of ``columns``, or else the fullest; and how well it fits."""
    wanted = set(map(squeezed, columns))
    fits = []
    for row in rows:
        names = [name for name in map(squeezed, row[:MOST_COLUMNS]) if name]
        fits.append((len(set(names) & wanted), len(names)))
    best = max(range(len(rows)), key=fits.__getitem__)
    return best, fits[best]


def _under_header(grid: pd.DataFrame, position: int) -> pd.DataFrame:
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
