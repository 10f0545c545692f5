"""Numbers and lists in cells, each read once however many rows repeat it."""

import ast
import json
import re
from contextlib import suppress
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas._libs.parsers import STR_NA_VALUES

from agebias._base.text import without_escapes
from agebias._tables.spelling import cell_text

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# How tools write an empty cell. "None" is a stereotype and "na" may be an id, so only some of the
# spellings are empty in any column.
_MISSING = {*STR_NA_VALUES, "NaT"} - {"None"}
NOTHING = {text.lower() for text in STR_NA_VALUES}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BYTES = re.compile(rf"b(?:{_QUOTED})")
_TYPED = re.compile(r"[\[(]?(?:np\.\w+|array|tensor)\(")
_CALL = re.compile(rf"\b(?:np\.\w+|array|tensor)\((\[[^()]*\]|{_QUOTED}|[^(),]*)(?:,[^()]*)?\)")
LIST_STARTS = ("[", "(", "c(", "array(", "tensor(")


def distinct_cells(table: pd.DataFrame, name: str) -> tuple[np.ndarray, list[str]]:
    """A column as its distinct texts, and which of them each cell holds."""
    if name not in table:
        return np.zeros(len(table), np.int32), [""]
    try:
        cells, values = pd.factorize(table[name], use_na_sentinel=False)
    except TypeError:  # lists can't be hashed
        cells, values = pd.factorize(table[name].map(cell_text))
    if isinstance(values.dtype, pd.StringDtype):
        texts = values.fillna("").str.strip().tolist()
    else:
        texts = [cell_text(value) for value in values.tolist()]
    return cells, ["" if text in _MISSING else _unwrapped(text) for text in texts]


def _unwrapped(text: str) -> str:
    """The value in what Python or R prints for one: ``np.float64(1.0)``, ``b'No'``, ``c(1, 0)``."""
    if not (text.isascii() and text.isprintable()):
        text = normalize("NFC", without_escapes(text)).strip()
    if text[-1:] not in ")]'\"":
        return text
    if _BYTES.fullmatch(text):
        with suppress(SyntaxError):
            return cell_text(ast.literal_eval(text))
    if text.startswith("c(") and "," in text:
        return text[1:]
    return _CALL.sub(r"\1", text) if _TYPED.match(text) else text


def number_in(text: str) -> float | None:
    """NaN for an empty cell, None for one that is not a number."""
    if text.lower() in NOTHING:
        return np.nan
    text = normalize("NFKC", text).replace("−", "-")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def items_in(text: str) -> list[str]:
    """The items of a list as JSON, Python or NumPy writes one, or joined by a separator."""
    if re.fullmatch(rf"\[(?:(?:{_QUOTED})\s*)+\]", text):  # NumPy puts no commas
        text = f"[{','.join(re.findall(_QUOTED, text))}]"
    for parse in (json.loads, ast.literal_eval):
        try:
            value = parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(value, list | tuple):
            batched = len(value) == 1 and isinstance(value[0], list)
            return [cell_text(item) for item in (value[0] if batched else value)]
    inner = text.strip("[]() ")
    separator = next((mark for mark in "|;," if mark in inner), None)
    return [item.strip() for item in inner.split(separator)]
