"""Checking the lists that a caller hands to the `evaluate` module."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .entries import (
    DESCRIPTORS,
    TableError,
    check_probabilities,
    check_references,
    label_probabilities,
    refuse,
)
from .settings import UNASKED, Settings
from .table import OPTIONAL, Predictions, Table, as_words, describe, prepare, refuse_ambiguous

REQUIRED = ["predictions", "references", "condition"]
WORDS = [*DESCRIPTORS, *OPTIONAL, *UNASKED]
FURTHER = "further_columns"  # those that only `by` or `adjust` names, stored together as JSON


def check_batch(given: dict[str, Any], by: Sequence[str]) -> dict[str, list[Any]]:
    """Every input as a list of the type that is stored. Faults are named by row in the batch."""
    lists = _same_length({name: values for name, values in given.items() if values is not None})
    further = [name for name in lists if name not in (*REQUIRED, *WORDS)]
    if unknown := [name for name in further if name not in by]:
        raise TableError(
            f"unknown input {unknown[0]}. The columns are {', '.join(WORDS)}; to use another, "
            "name it in `by` or `adjust` when you load the metric."
        )
    count = len(lists["predictions"])
    words = {
        name: [_word(value) for value in lists.get(name, [""] * count)]
        for name in [*WORDS, *further]
    }
    own = [words.pop(name) for name in further]
    words[FURTHER] = [
        json.dumps(dict(zip(further, row, strict=True))) for row in zip(*own, strict=True)
    ] or ["{}"] * count
    return {
        "predictions": _check_predictions(lists["predictions"]) if count else [],
        "references": _check_references(lists["references"]),
        **words,
    }


def refuse_two_options(predictions: Sequence[Sequence[float]]) -> None:
    """Two probabilities are a slip, unless the caller says that there were two options."""
    refuse(
        np.array([len(given) == 2 for given in predictions], bool),
        pd.RangeIndex(1, len(predictions) + 1),
        lambda _: (
            "the prediction has two probabilities. It must be a label, or three or four "
            "probabilities; if these are Yes and No, pass forced_choice=True."
        ),
    )


def stored_table(stored: dict[str, Any], settings: Settings) -> Table:
    """The entries of all the batches."""
    given = list(stored["predictions"])
    if not given:
        raise TableError("there are no entries. Pass some, or call add_batch first.")
    if not settings.forced_choice:
        refuse_two_options(given)
    words = {name: as_words(list(stored[name])) for name in WORDS}
    for name in set(settings.columns) - set(WORDS):
        words[name] = as_words([json.loads(row).get(name, "") for row in stored[FURTHER]])
    certain = np.eye(4).tolist()
    answers = Predictions(
        np.array(list(stored["references"])),
        np.array([[*p, 0, 0][:4] if len(p) > 1 else certain[int(p[0])] for p in given], float),
        np.array([len(p) == 1 for p in given]),
        settings.forced_choice,
    )
    table = prepare(describe(words, pd.RangeIndex(1, len(given) + 1), settings), answers, settings)
    refuse_ambiguous(table)
    return table


def _same_length(columns: dict[str, Any]) -> dict[str, list[Any]]:
    if missing := [name for name in REQUIRED if name not in columns]:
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
    if isinstance(value, str):
        return str(value)
    value = value.item() if hasattr(value, "item") else value
    if pd.isna(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _check_predictions(predictions: list[Any]) -> list[list[float]]:
    numbers = [
        _numbers(value, row, "prediction", (1, 2, 3, 4)) for row, value in enumerate(predictions, 1)
    ]
    rows = pd.RangeIndex(1, len(numbers) + 1)
    soft = np.array([len(values) > 1 for values in numbers])
    labels = np.array([values[0] for values in numbers])
    labels[np.isnan(labels)] = -1
    label_probabilities(labels[~soft], rows[~soft])
    padded = np.array([[*values, 0, 0, 0][:4] for values in numbers])
    padded[soft] = check_probabilities(padded[soft], rows[soft])
    padded[~soft, 0] = labels[~soft]
    return [row[: len(given)] for row, given in zip(padded.tolist(), numbers, strict=True)]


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
