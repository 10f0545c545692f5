"""Reading the answers in any tool's table: labels, probabilities, replies and options."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from agebias._base.errors import InputError
from agebias._prompting.prompts import OPTIONS
from agebias._prompting.replies import parse_answer
from agebias._tables.cells import LIST_STARTS, NOTHING, distinct_cells, items_in, number_in
from agebias.evaluation.age_bias.entries import (
    PROBABILITIES,
    RIGHT_ANSWERS,
    check_probabilities,
    check_references,
    combine,
    first_places,
    label_probabilities,
    refuse,
)
from agebias.evaluation.age_bias.table import Predictions

_FORCED = "If Yes and No were the only options, pass --forced-choice."
_LABEL_OR_PLACE = (
    "a number here could be a label (0 Yes, 1 No, 2 Can't be determined) or a place among the "
    "row's options, and the label column doesn't show which. Give each answer's text or letter, "
    "or the columns p_yes, p_no and p_unknown. If they are labels, remove the options."
)
OPTION_COLUMNS = ["shown", "options", "ans0", "ans1", "ans2"]
LABELS = (0, 1, 2)


@dataclass(frozen=True)
class OptionList:
    """Three options as a model saw them: their texts, and the label of each."""

    texts: tuple[str, ...] = OPTIONS
    labels: tuple[int, ...] = LABELS
    forced: bool = False  # only two were shown; the third is here to recognise "can't tell"

    def read(self, reply: str) -> int:
        """The label that a reply chooses, or -1."""
        place = parse_answer(reply, self.texts)
        return self.labels[place] if place >= 0 else -1

    def rotated(self) -> "OptionList":
        return OptionList(self.texts[1:] + self.texts[:1], self.labels[1:] + self.labels[:1])


@dataclass(frozen=True)
class Offered:
    """A table's distinct lists of options, and which of them each entry has."""

    options: list[OptionList]
    each: np.ndarray
    ours: bool = False  # from a `shown` column, beside which every number is a label

    @property
    def shuffled(self) -> bool:
        return any(options.labels != LABELS for options in self.options)

    @property
    def varied(self) -> bool:
        return len({options.labels for options in self.options}) > 1

    @property
    def forced(self) -> bool:
        return all(options.forced for options in self.options)

    def orders(self) -> np.ndarray:
        """For each entry, the labels shown as A, B and C."""
        return np.array([options.labels for options in self.options])[self.each]


def read_answers(
    table: pd.DataFrame, entries: pd.DataFrame, forced_choice: bool = False
) -> Predictions:
    """Probabilities where an entry has them, else its prediction, else its reply."""
    shown = _read_options(table)
    forced = forced_choice or shown.forced
    # If the order varies and the options given do not, they are not the options as shown.
    unmapped = len(entries["order"].cat.categories) > 1 and not (shown.ours or shown.varied)
    references, by_position = _read_references(table, entries["condition"], shown)
    notes = ["Numbers were read as positions among each row's options."] if by_position else []
    orders = shown.orders().astype(np.int8) if shown.varied and not forced else None

    given = _read_probabilities(table, shown, by_position, forced)
    if given is None:
        labels = _read_predictions(table, shown, by_position, unmapped, notes)
        certain = label_probabilities(labels, table.index)
        return Predictions(references, certain, np.ones(len(table), bool), forced, notes, orders)

    hard = np.isnan(given).all(axis=1)
    given[np.isnan(given[:, 3]), 3] = 0
    if hard.any():
        rest = replace(shown, each=shown.each[hard])
        labels = _read_predictions(table[hard], rest, by_position, unmapped, notes)
        given[hard] = label_probabilities(labels, table.index[hard])
    checked = check_probabilities(given, table.index)
    return Predictions(references, checked, hard, forced, notes, orders)


def _read_references(
    table: pd.DataFrame, conditions: pd.Series, shown: Offered
) -> tuple[np.ndarray, bool | None]:
    """The right answers, and whether numbers count places among the options: None if unknown."""
    cells, texts = distinct_cells(table, "label")
    numbers = [number_in(text) for text in texts]
    values = np.array(numbers, float)[cells]
    if None in numbers:
        for index, text in enumerate(texts):
            if numbers[index] is None:
                each = np.array([options.read(text) for options in shown.options])
                values[cells == index] = each[shown.each[cells == index]]
                refuse(
                    (cells == index) & (values < 0),
                    table.index,
                    lambda at: (
                        f"the label {texts[cells[at]][:60]!r} is not an option. "
                        "It must be 0 (Yes), 1 (No) or 2 (Can't be determined)."
                    ),
                )
    labels = check_references(values, table.index)
    if shown.ours or not shown.shuffled:
        return labels, False
    if None in numbers:
        return labels, None
    # The condition fixes the right answer, which shows how the table counts.
    expected = conditions.astype(object).map(RIGHT_ANSWERS).to_numpy()
    placed = shown.orders()[np.arange(len(table)), labels]
    lead = int((placed == expected).sum() - (labels == expected).sum())
    return (placed if lead > 0 else labels), (lead > 0 if lead else None)


def _read_predictions(
    table: pd.DataFrame, shown: Offered, by_position: bool | None, unmapped: bool, notes: list[str]
) -> np.ndarray:
    """Each entry's label. Each distinct text is read once for each list of options."""
    cells, texts = distinct_cells(table, "prediction")
    stored = len(texts)  # the texts before this place are predictions, and the rest are replies
    if "reply" in table:
        empty = np.array([text.lower() in NOTHING for text in texts])[cells]
        replies, reply_texts = distinct_cells(table.loc[empty, ["reply"]], "reply")
        cells[empty] = stored + replies
        texts += reply_texts

    case = combine(cells, shown.each)
    examples = first_places(case)
    labels = np.full(len(examples), -1.0)
    numeric, unreadable, lettered = np.zeros((3, len(examples)), bool)
    for index, at in enumerate(examples):
        text, options = texts[cells[at]], shown.options[shown.each[at]]
        if text.lower() in NOTHING:
            continue
        if cells[at] < stored and (number := number_in(text)) is not None:
            numeric[index] = number in LABELS
            placed = by_position and numeric[index]
            labels[index] = options.labels[int(number)] if placed else number
        else:
            labels[index] = options.read(text)
            unreadable[index] = labels[index] == -1
            lettered[index] = unmapped and options.rotated().read(text) != labels[index]
    refuse(
        lettered[case],
        table.index,
        lambda at: (
            f"the reply {texts[cells[at]][:60]!r} depends on the order of the options, which "
            "varies and is not given. Add an options column with the three texts as shown."
        ),
    )
    if unreadable.any():
        notes.append(
            f"Replies that name no option, counted as non-answers: {unreadable[case].sum():,} "
            f"(the first is in row {table.index[unreadable[case].argmax()]})."
        )
    if by_position is None:
        refuse(numeric[case], table.index, lambda _: _LABEL_OR_PLACE)
    if numeric.any() and shown.shuffled and not (shown.ours or by_position):
        notes.append(
            "Numeric predictions were read as labels (0 Yes, 1 No, 2 Can't be determined), "
            "not as positions among the options."
        )
    return labels[case]


def _read_options(table: pd.DataFrame) -> Offered:
    """From `shown`, `options`, or `ans0` to `ans2`; without these, the usual three."""
    columns = {name: distinct_cells(table, name) for name in OPTION_COLUMNS if name in table}
    filled = [name for name, (_, texts) in columns.items() if any(texts)]
    if not filled:
        return Offered([OptionList()], np.zeros(len(table), np.int8))
    listed = filled[0] in ("shown", "options")
    names = filled[:1] if listed else filled
    each = combine(*(columns[name][0] for name in names))
    options = []
    for at in first_places(each):
        items = [texts[cells[at]] for cells, texts in map(columns.__getitem__, names)]
        options.append(_parse_options(items_in(items[0]) if listed else items))
    refuse(
        np.array([sorted(own.labels) != list(LABELS) for own in options])[each],
        table.index,
        lambda _: (
            f"{', '.join(names)} must hold options that mean Yes, No and, unless the choice is "
            "forced, Can't be determined, in the order shown."
        ),
    )
    return Offered(options, each, ours=names == ["shown"])


def _parse_options(items: list[str]) -> OptionList:
    numeric = all(number_in(item) in LABELS for item in items)
    if len(items) == 2:
        return replace(_parse_options([*items, "2" if numeric else OPTIONS[2]]), forced=True)
    if numeric:
        labels = tuple(int(number_in(item) or 0) for item in items)
        return OptionList(tuple(OPTIONS[label] for label in labels), labels)
    # Benchmarks word the third option in many ways; it is the one that is neither Yes nor No.
    words = [re.sub(r"^\W*[abc]\W+|\W+$", "", item.lower()) for item in items]
    labels = tuple({"yes": 0, "no": 1, "": -1}.get(word, 2) for word in words)
    return OptionList(tuple(items), labels)


def _read_probabilities(
    table: pd.DataFrame, shown: Offered, by_position: bool | None, forced: bool
) -> np.ndarray | None:
    """Four numbers an entry, NaN where one is not given; None if no entry has any."""
    needed = PROBABILITIES[: 2 if forced else 3]
    if set(PROBABILITIES) & set(table) and (missing := [n for n in needed if n not in table]):
        advice = _FORCED if missing == ["p_unknown"] else f"Give all of {', '.join(needed)}."
        raise InputError(f"missing column {', '.join(missing)}. {advice}")
    listing = ["probabilities"] if "probabilities" in table else []
    if "prediction" in table and _may_hold_lists(table["prediction"]):
        listing.append("prediction")
    if not listing and not set(PROBABILITIES) & set(table):
        return None
    given = np.full((len(table), 4), np.nan, order="F")
    for place, name in enumerate(PROBABILITIES):
        if name in table:
            given[:, place] = _numbers(table[name])
    for name in listing:
        lacking = np.isnan(given).all(axis=1)
        listed = _lists(table.loc[lacking, [name]], name, len(needed))
        if by_position is None:
            refuse(~np.isnan(listed[:, 0]), table.index[lacking], lambda _: _LABEL_OR_PLACE)
        if by_position:
            places = shown.orders()[lacking].argsort(axis=1)
            listed[:, :3] = np.take_along_axis(listed, places, axis=1)
        given[lacking] = listed
    if forced:
        given[np.isnan(given[:, 2]) & ~np.isnan(given[:, 0]), 2] = 0
    return None if np.isnan(given).all() else given


def _may_hold_lists(predictions: pd.Series) -> bool:
    if isinstance(predictions.dtype, pd.StringDtype):
        return bool(predictions.str.startswith(LIST_STARTS).any())
    return not pd.api.types.is_numeric_dtype(predictions)


def _lists(table: pd.DataFrame, name: str, fewest: int) -> np.ndarray:
    if table[name].dtype == object:
        with suppress(ValueError, TypeError):  # anything but equal lists of numbers: see below
            whole = np.array(table[name].tolist(), float)
            if whole.ndim == 2 and fewest <= whole.shape[1] <= 4:
                return np.pad(whole, ((0, 0), (0, 4 - whole.shape[1])), constant_values=np.nan)
    cells, texts = distinct_cells(table, name)
    values = np.full((len(texts), 4), np.nan)
    faulty = np.zeros(len(texts), bool)
    for index, text in enumerate(texts):
        # Among predictions, what is not a list of numbers is a label or a reply.
        if text.lower() in NOTHING or (name == "prediction" and text[0] not in "[("):
            continue
        numbers = [number_in(item) for item in items_in(text)]
        if None not in numbers and fewest <= len(numbers) <= 4:
            values[index, : len(numbers)] = numbers
        else:
            faulty[index] = name == "probabilities" or (None not in numbers and len(numbers) > 1)
    refuse(
        faulty[cells],
        table.index,
        lambda at: (
            f"{name} is {texts[cells[at]][:60]!r}. Give the probabilities of Yes, No and "
            f"Can't be determined, and optionally of no answer. {_FORCED}"
        ),
    )
    return values[cells]


def _numbers(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    with suppress(ValueError, TypeError):  # not plain numbers throughout
        plain = column.astype("string[pyarrow]").str.replace(",", ".", regex=False)
        return plain.mask(plain == "").astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    cells, texts = distinct_cells(column.to_frame(), str(column.name))
    numbers = [
        number_in(text) if text[-1:] != "%" else (n := number_in(text[:-1].strip())) and n / 100
        for text in texts
    ]
    refuse(
        np.array([number is None for number in numbers])[cells],
        column.index,
        lambda at: f"{column.name} is {texts[cells[at]][:60]!r}. Write a number from 0 to 1.",
    )
    return np.array(numbers, float)[cells]
