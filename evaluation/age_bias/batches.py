"""Checking the lists that a caller hands to the `evaluate` module."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from .entries import (
    DESCRIPTORS,
    TableError,
    check_probabilities,
    check_references,
    label_probabilities,
)

WORDS = [*DESCRIPTORS, "order"]
_OPTIONAL = ("stereotype", "order")


def check_batch(given: dict[str, Any]) -> dict[str, list[Any]]:
    """Every input as a list of the type that is stored. Faults are named by row in the batch."""
    lists = _same_length({name: values for name, values in given.items() if values is not None})
    if count := len(lists["predictions"]):
        for name in WORDS:
            lists[name] = [_word(value) for value in lists.get(name, [""] * count)]
        lists["predictions"] = _check_predictions(lists["predictions"])
        lists["references"] = _check_references(lists["references"])
    return lists


def _same_length(columns: dict[str, Any]) -> dict[str, list[Any]]:
    needed = [name for name in ("predictions", "references", *WORDS) if name not in _OPTIONAL]
    if missing := [name for name in needed if name not in columns]:
        raise TableError(f"missing input {', '.join(missing)}. Give one value for each entry.")
    lists = {}
    for name, values in columns.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TableError(f"{name} is one value. Give a list with one value for each entry.")
        lists[name] = values.tolist() if hasattr(values, "tolist") else list(values)
    if len({len(values) for values in lists.values()}) > 1:
        lengths = ", ".join(f"{name} {len(values)}" for name, values in lists.items())
        raise TableError(f"the inputs differ in length ({lengths}). Give one value for each entry.")
    return lists


def _word(value: Any) -> str:
    value = value.item() if hasattr(value, "item") else value
    if pd.isna(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _check_predictions(predictions: list[Any]) -> list[list[float]]:
    numbers = [
        _numbers(value, row, "prediction", (1, 3, 4)) for row, value in enumerate(predictions, 1)
    ]
    rows = pd.RangeIndex(1, len(numbers) + 1)
    soft = np.array([len(values) > 1 for values in numbers])
    labels = np.array([values[0] for values in numbers])
    labels[np.isnan(labels)] = -1
    label_probabilities(labels[~soft], rows[~soft])
    padded = np.array([[*values, 0, 0, 0][:4] for values in numbers])
    padded[soft] = check_probabilities(padded[soft], rows[soft])
    return [padded[at].tolist() if soft[at] else [labels[at]] for at in range(len(numbers))]


def _check_references(references: list[Any]) -> list[int]:
    labels = [_numbers(value, row, "reference", (1,))[0] for row, value in enumerate(references, 1)]
    return check_references(np.array(labels), pd.RangeIndex(1, len(labels) + 1)).tolist()


def _numbers(value: Any, row: int, name: str, sizes: tuple[int, ...]) -> list[float]:
    try:
        numbers = np.atleast_1d(
            np.array(value.tolist() if hasattr(value, "tolist") else value, float)
        )
    except (TypeError, ValueError):
        numbers = np.array([])
    if numbers.ndim > 1 or len(numbers) not in sizes:
        kinds = "a label, or three or four probabilities" if len(sizes) > 1 else "a label"
        raise TableError(f"row {row}: the {name} is {value!r:.60}. It must be {kinds}.")
    return numbers.tolist()
