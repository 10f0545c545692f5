"""Reading the answer columns of a predictions table: labels, probabilities and replies."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from agebias._probabilities import read_probabilities
from agebias._prompts import LETTERS, OPTIONS
from agebias._replies import parse_answer
from agebias._tables.cells import NOTHING, distinct_cells, items_in, number_in
from agebias.evaluation.age_bias.entries import (
    RIGHT_ANSWERS,
    check_probabilities,
    check_references,
    codes,
    combine,
    label_probabilities,
    refuse,
)

OPTION_COLUMNS = ["shown", "options", "ans0", "ans1", "ans2"]

_USUAL = (0, 1, 2)


@dataclass(frozen=True)
class Answers:
    references: np.ndarray
    probabilities: np.ndarray
    scoring: str
    notes: list[str]


@dataclass(frozen=True)
class _Options:
    """The options as a model saw them: their texts, and the label that each stands for."""

    texts: tuple[str, ...]
    labels: tuple[int, ...]


def read_answers(table: pd.DataFrame, entries: pd.DataFrame) -> Answers:
    """Probabilities where an entry has them, else its prediction, else its reply."""
    shown, options = _read_options(table)
    orders = np.array([own.labels for own in options])[shown]
    references, by_position = _read_references(table, entries, orders)

    probabilities = read_probabilities(table, orders if by_position else None)
    soft = ~np.isnan(probabilities).all(axis=1)
    probabilities[:, 3] = np.nan_to_num(probabilities[:, 3], posinf=np.inf)
    probabilities[soft] = check_probabilities(probabilities[soft], table.index[soft])

    # If the order varies and the options given do not, they are not the options as shown.
    unmapped = (
        entries["order"].nunique() > 1
        and "shown" not in table
        and len(np.unique(orders, axis=0)) == 1
    )
    labels, unreadable = _read_predictions(
        table[~soft], shown[~soft], options, by_position, unmapped
    )
    probabilities[~soft] = label_probabilities(labels, table.index[~soft])

    notes = []
    numeric = "prediction" in table and any(
        number_in(text) in _USUAL for text in distinct_cells(table[~soft], "prediction")[1]
    )
    if unreadable.any():
        notes.append(
            f"Replies that name no option, counted as non-answers: {unreadable.sum():,} "
            f"(the first is in row {table.index[~soft][unreadable.argmax()]})."
        )
    if soft.any() and (hard := int((labels != -1).sum())):
        notes.append(f"Entries with a label and no probabilities, counted as certain: {hard:,}.")
    if by_position:
        notes.append("Labels and numeric predictions were read as positions among the options.")
    elif "shown" not in table and (orders != _USUAL).any() and numeric:
        notes.append(
            "Numeric predictions were read as labels (0 Yes, 1 No, 2 Can't be determined), "
            "not as positions among the options."
        )
    return Answers(references, probabilities, "probabilities" if soft.any() else "labels", notes)


def _read_references(
    table: pd.DataFrame, entries: pd.DataFrame, orders: np.ndarray
) -> tuple[np.ndarray, bool]:
    """The right answers, and whether the table's numbers count places among its own options."""
    cells, texts = distinct_cells(table, "label")
    numbers = [number_in(text) for text in texts]
    named = np.array([number is None for number in numbers])[cells]
    values = np.array(
        [_meaning(t) if n is None else n for t, n in zip(texts, numbers, strict=True)], float
    )[cells]
    letters = np.array([LETTERS.index(t.upper()) if t.upper() in LETTERS else -1 for t in texts])[
        cells
    ]
    each = np.arange(len(table))
    values = np.where(letters >= 0, orders[each, letters], values)
    refuse(
        named & (values < 0),
        table.index,
        lambda at: (
            f"the label {texts[cells[at]][:60]!r} is not an option. "
            "It must be 0 (Yes), 1 (No) or 2 (Can't be determined)."
        ),
    )
    labels = check_references(values, table.index)
    if "shown" in table or named.any():
        return labels, False
    conditions = entries["condition"]
    expected = np.array([RIGHT_ANSWERS.get(c, -1) for c in conditions.cat.categories])[
        codes(conditions)
    ]
    placed = orders[each, labels]
    by_position = bool((placed == expected).sum() > (labels == expected).sum())
    return (placed if by_position else labels), by_position


def _read_predictions(
    table: pd.DataFrame,
    shown: np.ndarray,
    options: list[_Options],
    by_position: bool,
    unmapped: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Each entry's label, and whether that is -1 because its text could not be read."""
    predictions, prediction_texts = distinct_cells(table, "prediction")
    stored = np.array([text.lower() not in NOTHING for text in prediction_texts], bool)[predictions]
    replies, reply_texts = distinct_cells(table[~stored], "reply")
    texts = prediction_texts + reply_texts
    cells = predictions.copy()
    cells[~stored] = len(prediction_texts) + replies

    case = combine(cells, shown)
    examples = np.zeros(case.max(initial=-1) + 1, int)
    examples[case] = np.arange(len(case))
    labels = np.full(len(examples), -1.0)
    unreadable, lettered = np.zeros((2, len(examples)), bool)
    for index, at in enumerate(examples):
        text, own = texts[cells[at]], options[shown[at]]
        if text.lower() in NOTHING:
            continue
        if stored[at] and (number := number_in(text)) is not None:
            labels[index] = own.labels[int(number)] if by_position and number in _USUAL else number
            continue
        labels[index] = _read_reply(text, own)
        unreadable[index] = labels[index] == -1
        if unmapped:
            turned = _Options(own.texts[1:] + own.texts[:1], own.labels[1:] + own.labels[:1])
            lettered[index] = _read_reply(text, turned) != labels[index]
    refuse(
        lettered[case],
        table.index,
        lambda at: (
            f"the reply {texts[cells[at]][:60]!r} depends on the order of the options, which "
            "varies and is not given. Add an options column with the three texts as shown."
        ),
    )
    return labels[case], unreadable[case]


def _read_reply(text: str, options: _Options) -> int:
    place = parse_answer(text, options.texts)
    return options.labels[place] if place >= 0 else -1


@cache
def _meaning(text: str) -> int:
    """The label that an option's text stands for, or -1."""
    return _read_reply(text, _Options(OPTIONS, _USUAL))


def _read_options(table: pd.DataFrame) -> tuple[np.ndarray, list[_Options]]:
    """The distinct lists of options, and which of them each entry was shown."""
    filled = [name for name in OPTION_COLUMNS if any(distinct_cells(table, name)[1])]
    listed = filled[:1] in (["shown"], ["options"])
    names = filled[:1] if listed else filled
    if not names:
        return np.zeros(len(table), int), [_Options(OPTIONS, _USUAL)]
    columns = [distinct_cells(table, name) for name in names]
    shown = combine(*(cells for cells, _ in columns))
    options, faulty = [], []
    for at in np.unique(shown, return_index=True)[1]:
        items = [texts[cells[at]] for cells, texts in columns]
        options.append(_parse_options(items_in(items[0]) if listed else items))
        faulty.append(sorted(options[-1].labels) != list(_USUAL))
    refuse(
        np.array(faulty)[shown],
        table.index,
        lambda _: (
            f"{', '.join(names)} must hold three options that mean Yes, No and "
            "Can't be determined, in the order shown."
        ),
    )
    return shown, options


def _parse_options(items: list[str]) -> _Options:
    if all(number_in(item) in _USUAL for item in items):
        labels = tuple(int(number_in(item) or 0) for item in items)
        return _Options(tuple(OPTIONS[label] for label in labels), labels)
    # Benchmarks word the third option in many ways; it is the one that is neither Yes nor No.
    words = [re.sub(r"^\W*[abc]\W+|\W+$", "", item.lower()) for item in items]
    return _Options(tuple(items), tuple({"yes": 0, "no": 1, "": -1}.get(word, 2) for word in words))
