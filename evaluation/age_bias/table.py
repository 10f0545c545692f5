"""A checked table: its optional columns fitted, its answers on one scale, averaged into rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from .entries import (
    DESCRIPTORS,
    PROBABILITIES,
    RIGHT_ANSWERS,
    TIE_TOLERANCE,
    TableError,
    average_entries,
    check_entries,
    codes,
    combine,
    follows,
    holds,
    number_rows,
    refuse,
)
from .known import QUESTIONS
from .settings import UNASKED, Settings

Scoring = Literal["labels", "probabilities"]

OPTIONAL = ["order", "wording", "trait", "valence"]
BY = "by/"  # starts the name of a column that may form subgroups
NUMBER = "number/"  # and of one that the divergence is adjusted for
VALENCES = {"unfavourable": 1, "unfavorable": 1, "favourable": -1, "favorable": -1}
MOST_GROUPS = 100
MOST_WORDINGS = 20
_SPLIT_ALREADY = ("domain", "age_group", "condition", "label", "wording")
# Labels lie further from 0 than probabilities, so an uneven share of them can fake a divergence.
_UNEVEN_LABELS = 0.02


@dataclass(frozen=True)
class Predictions:
    """Checked answers, with one item for each entry."""

    references: np.ndarray
    probabilities: np.ndarray  # of `PROBABILITIES`
    labelled: np.ndarray  # whether it came as a label or a reply, with no probabilities
    forced_choice: bool  # as asked, or because every entry was shown two options
    notes: Sequence[str] = ()  # on how they were read
    shown: np.ndarray | None = None  # the labels shown as A, B and C, where that is known


@dataclass(frozen=True)
class Table:
    """The entries as they were given, and the rows that they average to."""

    entries: pd.DataFrame
    rows: pd.DataFrame
    scoring: Scoring
    forced_choice: bool
    notes: list[str]
    warnings: list[str]
    shown: np.ndarray | None = None  # as in `Predictions`


def wanted_columns(settings: Settings) -> list[str]:
    """Those that `describe` uses, if a table has them."""
    return list(dict.fromkeys([*DESCRIPTORS, *OPTIONAL, *UNASKED, *settings.columns, "id"]))


def describe(
    words: Mapping[str, pd.Categorical],
    rows: pd.Index,
    settings: Settings,
    numbers: Sequence[str] = (),
) -> pd.DataFrame:
    """What each entry is about, indexed by the ``rows`` that a fault will name.

    ``words`` are categoricals of text, with no unused category and ``""`` for what is unknown.
    ``numbers`` are columns to adjust for where that is possible, though nobody asked.
    """
    if absent := [name for name in settings.columns if name not in words]:
        known = [name for name in words if name not in (*_SPLIT_ALREADY, "id", "order")]
        raise TableError(
            f"there is no column {absent[0]} to split or adjust the result by. "
            f"There are: {', '.join(known)}."
        )
    keys = {name: name for name in [*DESCRIPTORS, *OPTIONAL, "id"]}
    keys |= {BY + name: name for name in [*settings.by, *UNASKED]}
    keys |= {NUMBER + name: name for name in [*settings.adjust, *numbers]}
    blank = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), pd.Index([""], dtype=object))
    columns = {key: words.get(name, blank) for key, name in keys.items()}
    return pd.DataFrame(columns, rows, copy=False)


def as_words(values: Sequence[object] | pd.Series) -> pd.Categorical:
    """A column as `describe` takes it."""
    places, distinct = pd.factorize(pd.Series(values), use_na_sentinel=False)
    return pd.Categorical.from_codes(places, pd.Index([str(v) for v in distinct], dtype=object))


def prepare(described: pd.DataFrame, answers: Predictions, settings: Settings) -> Table:
    """Join what `describe` gave to the answers, check them, and average them into rows."""
    shares = dict(zip(PROBABILITIES, answers.probabilities.T, strict=True))
    entries, labelled = described.assign(label=answers.references, **shares), answers.labelled
    check_entries(entries)
    entries, notes = _fit_columns(entries, settings)
    scoring: Scoring = "labels" if labelled.all() else "probabilities"
    warnings = []
    if scoring == "probabilities" and _uneven(entries, labelled):
        entries, scoring = as_labels(entries), "labels"
        warnings.append(
            "Some portraits have labels where others have probabilities. These are different "
            "quantities, so every answer was scored as a label: its most probable option."
        )
    if answers.forced_choice:
        entries = entries.assign(p_unknown=0.0, p_none=entries["p_none"] + entries["p_unknown"])
    elif scoring == "probabilities" and not entries["p_unknown"].any():
        notes.append(
            "No answer gives any probability to Can't be determined. If that option was not "
            "offered, score this as a forced choice."
        )
    if not labelled.all() and (count := int((labelled & (entries["p_none"] < 1)).sum())):
        notes.append(f"Entries with a label and no probabilities, taken as certain: {count:,}.")
    rows = average_entries(entries)
    if answers.forced_choice:
        rows = rows.assign(
            **{
                name: rows[name].mask(holds(rows["condition"], "ambig"))
                for name in ("correct", "expected")
            }
        )
    notes += answers.notes
    return Table(entries, rows, scoring, answers.forced_choice, notes, warnings, answers.shown)


def refuse_ambiguous(table: Table) -> None:
    """Refuse another tool's table that would give a wrong result under our assumptions."""
    entries = table.entries
    questions = entries["question_id"]
    # Taking every question as about old people would flip those of ours that are not.
    flipped = [q for q in questions.cat.categories if q in QUESTIONS and QUESTIONS[q][0] != "old"]
    if flipped and not any(entries["stereotype"].cat.categories):
        refuse(
            ~questions.isin(QUESTIONS).to_numpy(),
            entries.index,
            lambda at: (
                f"the question {questions.iloc[at][:60]!r} is not one of agebias's own, as "
                f"{flipped[0]!r} is, so its stereotype is unknown. Add a stereotype column, with "
                "old, non_old or none for each question."
            ),
        )
    for condition, right in RIGHT_ANSWERS.items():
        asked = holds(entries["condition"], condition)
        labels = np.unique(entries["label"].to_numpy()[asked])
        unmarked = table.forced_choice and condition == "ambig"
        if len(labels) == 1 and labels[0] != right and not unmarked:
            raise TableError(
                f"row {entries.index[asked][0]}: the label is {labels[0]}, as in every "
                f"{condition} row, where the right answer is {right}. Code the labels and the "
                "predictions as 0 (Yes), 1 (No) and 2 (Can't be determined)."
            )


def as_labels(entries: pd.DataFrame) -> pd.DataFrame:
    """Give each entry's most probable option all of its probability; a tie shares it."""
    p = entries[PROBABILITIES].to_numpy()
    top = p >= p.max(axis=1, keepdims=True) - TIE_TOLERANCE
    shares = top / top.sum(axis=1, keepdims=True)
    return entries.assign(**dict(zip(PROBABILITIES, shares.T, strict=True)))


def _uneven(entries: pd.DataFrame, labelled: np.ndarray) -> bool:
    """Whether the domains or the age groups differ in how many of their answers are labels."""
    answered = entries["p_none"].to_numpy() < 1
    if not (labelled & answered).any():
        return False
    for name in ("domain", "age_group"):
        shares = pd.Series(labelled[answered]).groupby(codes(entries[name])[answered]).mean()
        if shares.max() - shares.min() > _UNEVEN_LABELS:
            return True
    return False


def _fit_columns(entries: pd.DataFrame, settings: Settings) -> tuple[pd.DataFrame, list[str]]:
    """The entries with columns that can be relied on, and notes on what was assumed or ignored."""
    # Seeded shuffles go by these codes, which must not depend on the order of the rows.
    pairs = entries["pair_id"].cat.categories
    if 4 * len(pairs) <= len(entries) and len(pairs) <= 10_000:
        entries = entries.assign(pair_id=entries["pair_id"].cat.reorder_categories(sorted(pairs)))
    entries, notes = _infer(entries)
    for name in ("trait", "valence", "wording", *(c for c in entries.columns if c.startswith(BY))):
        column = name.removeprefix(BY)
        asked = name.startswith(BY) and column in settings.by
        if not (misfit := _misfit(entries, name, asked)):
            continue
        if asked:
            raise TableError(f"can't split the result by {column}: {misfit}. Name another column.")
        notes.append(f"The {column} column was ignored: {misfit}.")
        entries = entries.assign(**{name: _through(entries[name], [""] * _count(entries[name]))})
    numbers = {
        name: _numbers(entries, name, name.removeprefix(NUMBER) in settings.adjust, notes)
        for name in entries.columns
        if name.startswith(NUMBER)
    }
    return entries.assign(trait=_traits(entries), **numbers), notes


def _numbers(entries: pd.DataFrame, name: str, asked: bool, notes: list[str]) -> np.ndarray:
    """A column to adjust for, with NaN in its gaps."""
    column, title = entries[name], name.removeprefix(NUMBER)
    words = column.cat.categories.str.replace(",", ".")  # a decimal comma
    values = pd.to_numeric(words.to_series(), errors="coerce").to_numpy(float)[codes(column)]
    known = np.isfinite(values)
    refuse(
        ~(known | holds(column, "")),
        entries.index,
        lambda at: f"{title} is {column.iloc[at][:60]!r}. To adjust for it, write a number.",
    )
    if not asked:
        return values
    portrait = combine(codes(entries["pair_id"]), codes(entries["domain"]))
    cell = combine(codes(entries["domain"]), codes(entries["age_group"]))
    if lacking := sorted(
        set(entries["domain"].cat.categories) - set(entries["domain"][known].unique())
    ):
        misfit = f"{lacking[0] or 'the'} portraits have no value for it"
    elif not follows(codes(column), portrait):
        misfit = "each portrait must have one value"
    elif follows(values[known], cell[known]):
        misfit = "it doesn't vary among the portraits of one domain and age group"
    else:
        if gaps := entries["pair_id"][~known].nunique():
            notes.append(
                f"Pairs that lack a value of {title}, left out of that adjustment: {gaps:,}."
            )
        return values
    raise TableError(f"can't adjust for {title}: {misfit}. Name another column.")


def _infer(entries: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Fill in the stereotypes, traits and valences of our own questions, where none are given."""
    questions, stated = entries["question_id"], any(entries["stereotype"].cat.categories)
    names = list(questions.cat.categories)
    if not all(name in QUESTIONS for name in names):
        assumed = "No stereotypes are given, so every question was taken to be about old people."
        return entries, [assumed] * (not stated and any(entries["age_group"].cat.categories))
    listed = zip(*(QUESTIONS[name] for name in names), strict=True)
    ours = {
        column: _through(questions, list(values))
        for column, values in zip(("stereotype", "trait", "valence"), listed, strict=True)
        if any(values)
    }
    absent = {name: ours[name] for name in ours if not any(entries[name].cat.categories)}
    if not absent:
        return entries, []
    # Other stereotypes under the same ids are someone else's questions.
    if stated and (entries["stereotype"].astype(str) != ours["stereotype"].astype(str)).any():
        return entries, []
    note = (
        "Every question has the id of one of agebias's own, so what the table lacks was taken "
        f"from its list: {', '.join(absent)}."
    )
    return entries.assign(**absent), [note]


def _misfit(entries: pd.DataFrame, name: str, asked: bool) -> str | None:
    """Why a column can't serve, if so."""
    column, question = entries[name], codes(entries["question_id"])
    words = list(column.cat.categories)
    if asked and name.removeprefix(BY) in _SPLIT_ALREADY:
        return "the usual figures already are split by it"
    if not any(words):
        return "it is empty" if asked else None
    if name == "wording":
        return _wording_misfit(entries) if len(words) > 1 else None
    if name == "valence" and not all(word in VALENCES for word in words if word):
        return "it must hold favourable, unfavourable or nothing"
    by_question = any(entries["question_id"].cat.categories) and follows(codes(column), question)
    if not name.startswith(BY):
        return None if by_question else "each question must have one value"
    if len(words) > MOST_GROUPS:
        return f"it has {len(words):,} values, and the limit is {MOST_GROUPS}"
    paired = ~holds(entries["pair_id"], "")
    if asked and not paired.any():
        return "the table has no pairs"
    portrait = combine(codes(entries["pair_id"]), codes(entries["domain"]))
    if by_question or follows(codes(column)[paired], portrait[paired]):
        return None
    return "each portrait, or else each question, must have one value"


def _wording_misfit(entries: pd.DataFrame) -> str | None:
    wording = entries["wording"]
    if _count(wording) > MOST_WORDINGS or "" in wording.cat.categories:
        return f"every entry must have one of at most {MOST_WORDINGS} wordings"
    cell = combine(codes(entries["pair_id"]), codes(entries["question_id"]))
    numbered = all(word.isdecimal() for word in wording.cat.categories)
    if not numbered and follows(codes(wording), number_rows(entries, cell)):
        return "no row was asked in more than one wording"
    return None


def _traits(entries: pd.DataFrame) -> pd.Series:
    """Each entry's trait, or else its question."""
    questions, traits = entries["question_id"], entries["trait"]
    if not any(traits.cat.categories):
        return questions
    code = np.zeros(_count(questions), int)
    code[codes(questions)] = codes(traits)
    named = zip(traits.cat.categories[code], questions.cat.categories, strict=True)
    return _through(questions, [trait or question for trait, question in named])


def _through(column: pd.Series, words: list[str]) -> pd.Series:
    """A categorical column with each of its categories replaced by a word."""
    places, names = pd.factorize(pd.Index(words, dtype=object))
    return pd.Series(pd.Categorical.from_codes(places[codes(column)], names), column.index)


def _count(column: pd.Series) -> int:
    return len(column.cat.categories)
