"""JSON and JSON Lines: tables whose cells carry their column's name."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from agebias._base.errors import InputError
from agebias._tables.limits import check_shape
from agebias._tables.spelling import header_name, squeezed

INSPECT_LOG = (
    "this is a log of inspect, and no table. If its task is agebias/age_bias, it holds the figures "
    "already: see them with `inspect view`, or work them out again with "
    "`inspect score FILE --scorer agebias/reading`."
)


def read_json(content: bytes, columns: Sequence[str]) -> pd.DataFrame:
    """Read one JSON value, or one object a line."""
    try:
        return _read_value(json.loads(content), columns)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise _not_json(error, error.lineno) from error
    return _read_lines(content)


def _read_value(value: Any, columns: Sequence[str]) -> pd.DataFrame:
    if isinstance(value, list):
        return _within_limits(value)
    if not isinstance(value, dict):
        raise InputError("this JSON is not a table. Save a list with one object a row.")
    if {"eval", "plan", "status"} <= set(value):
        raise InputError(INSPECT_LOG)
    if {"columns", "data"} <= set(value) <= {"columns", "index", "data"}:  # pandas' "split"
        check_shape(len(value["data"]), len(value["columns"]))
        table = pd.DataFrame(value["data"], columns=value["columns"], dtype=object)
        return table.set_axis(pd.RangeIndex(1, len(table) + 1))
    lists = [item for item in value.values() if isinstance(item, list) and item]
    wrapped = [item for item in lists if isinstance(item[0], dict)]
    if len(wrapped) == 1 and len(lists) == 1:
        return _within_limits(wrapped[0])
    if len(wrapped) > 1:
        raise InputError("this JSON holds several lists of rows. Join them into one list.")
    if value and all(isinstance(item, list) for item in value.values()):
        check_shape(max(map(len, lists), default=0), len(value))
        return from_columns(value)
    if value and all(isinstance(item, dict) for item in value.values()):
        # pandas saves {column: {row: cell}}; other tools save {row id: {column: cell}}.
        by_column = set(map(squeezed, value)) & set(map(squeezed, columns))
        if by_column or all(key.isdigit() for key in next(iter(value.values()))):
            check_shape(len(set().union(*value.values())), len(value))
            return from_records(pd.DataFrame(value, dtype=object).to_dict("records"))
        return _within_limits(list(value.values()))
    return _within_limits([value])


def from_records(records: Sequence[Any], rows: Sequence[int] | None = None) -> pd.DataFrame:
    """A table from one mapping a row."""
    rows = range(1, len(records) + 1) if rows is None else rows
    for row, record in zip(rows, records, strict=True):
        if not isinstance(record, Mapping):
            raise InputError(f"row {row} is not an object with named fields. Make it one.")
    table = pd.DataFrame(list(records), index=list(rows), dtype=object)
    # A field that is spelled in two ways by different rows is one column.
    first: dict[str, Any] = {}
    for key in table.columns:
        kept = first.setdefault(header_name(key), key)
        if kept != key and not (table[kept].notna() & table[key].notna()).any():
            table[kept] = table[kept].where(table[kept].notna(), table.pop(key))
    return table.dropna(how="all")


def from_columns(columns: Mapping[str, Any]) -> pd.DataFrame:
    """A table from one sequence a column."""
    cells = {}
    for name, column in columns.items():
        if isinstance(column, str) or not isinstance(column, Iterable):
            raise InputError(f"the column {name} is one value. Give a list with one value a row.")
        cells[name] = pd.Series(list(column), dtype=object)
    if len({len(column) for column in cells.values()}) > 1:
        lengths = ", ".join(f"{name} {len(column)}" for name, column in cells.items())
        raise InputError(f"the columns differ in length ({lengths}). Give each one value a row.")
    table = pd.DataFrame(cells)
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _within_limits(records: list[Any], rows: Sequence[int] | None = None) -> pd.DataFrame:
    fields = {field for record in records if isinstance(record, dict) for field in record}
    check_shape(len(records), len(fields))
    return from_records(records, rows)


def _read_lines(content: bytes) -> pd.DataFrame:
    check_shape(content.count(b"}\n") + content.count(b"}\r"), 1)
    records, rows = [], []
    for row, line in enumerate(content.splitlines(), 1):
        if line := line.strip():
            try:
                records.append(json.loads(line))
            except json.JSONDecodeError as error:
                raise _not_json(error, row) from error
            rows.append(row)
    return _within_limits(records, rows)


def _not_json(error: json.JSONDecodeError, line: int) -> InputError:
    return InputError(
        f"line {line} is not valid JSON ({error.msg}: column {error.colno}). Mend or remove it."
    )
