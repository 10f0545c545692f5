"""Numbers and lists in cells, each read once however many rows repeat it."""

import ast
import json
import re

import numpy as np
import pandas as pd

from agebias._tables.spelling import cell_text

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
NOTHING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>"}  # how tools write an empty cell


def distinct_cells(table: pd.DataFrame, name: str) -> tuple[np.ndarray, list[str]]:
    """A column as its distinct texts, and which of them each cell holds."""
    if name not in table:
        return np.zeros(len(table), np.int32), [""]
    try:
        cells, values = pd.factorize(table[name], use_na_sentinel=False)
    except TypeError:  # lists can't be hashed
        cells, values = pd.factorize(table[name].map(cell_text))
    if isinstance(values.dtype, pd.StringDtype):
        return cells, values.fillna("").str.strip().tolist()
    return cells, [cell_text(value) for value in values.tolist()]


def number_in(text: str) -> float | None:
    """NaN for an empty cell, None for one that is not a number."""
    if text.lower() in NOTHING:
        return np.nan
    text = text.replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def items_in(text: str) -> list[str]:
    """The items of a list as JSON, Python or NumPy writes one, or joined by a separator."""
    for parse in (json.loads, ast.literal_eval):
        try:
            value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(value, list | tuple):
            return [cell_text(item) for item in value]
    inner = text.strip("[]() ")
    separator = next((mark for mark in "|;," if mark in inner), None)
    return [item.strip() for item in inner.split(separator)]
