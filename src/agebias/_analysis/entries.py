"""From a journal's records to the metric's entries, and from its rows to a plain table."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from agebias._store.records import Record
from agebias.evaluation.age_bias.entries import PROBABILITIES, check_probabilities
from agebias.evaluation.age_bias.table import (
    BY,
    NUMBER,
    Predictions,
    Table,
    as_words,
    describe,
    prepare,
    wanted_columns,
)
from agebias.evaluation.age_bias.verdict import Settings

APPARENT_AGE = "apparent_age"

Columns = Mapping[str, Mapping[str, object]]  # more of what is known, by column and image path


def journal_table(
    records: Sequence[Record], settings: Settings, further: Columns | None = None
) -> Table:
    """The same table in whatever order the answers came. A fault names the record's place."""
    names = [name for name in [*wanted_columns(settings), "image_path"] if name in records[0]]
    lines = pd.DataFrame({name: [r.get(name, "") for r in records] for name in names}, dtype=object)
    lines.index = pd.RangeIndex(1, len(records) + 1)
    lines = lines.sort_values(["id", "wording", "order"], kind="stable")
    words = {name: as_words(lines[name]) for name in names}
    paths = words.pop("image_path")
    for name, values in (further or {}).items():
        if name in settings.columns or name not in words:
            words[name] = as_words([str(values.get(path, "")) for path in paths.categories])[
                paths.codes
            ]
    places = lines.index - 1
    answers = Predictions(
        np.array([record["label"] for record in records], np.int8)[places],
        check_probabilities(shares(records)[places], lines.index),
        np.array([not record["probabilities"] for record in records])[places],
        settings.forced_choice or all(len(record["shown"]) == 2 for record in records),
    )
    numbers = [APPARENT_AGE] if APPARENT_AGE in words else []
    return prepare(describe(words, lines.index, settings, numbers), answers, settings)


def journal_rows(records: Sequence[Record]) -> pd.DataFrame:
    """Each row of a journal, averaged over its orders and wordings."""
    return plain_rows(journal_table(records, Settings()).rows)


def shares(records: Sequence[Record]) -> np.ndarray:
    """Each answer as `PROBABILITIES`. A label is a probability of 1."""
    certain = np.eye(len(PROBABILITIES)).tolist()
    return np.array(
        [[*p, 0] if (p := r["probabilities"]) else certain[r["prediction"]] for r in records]
    )


def plain_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The metric's rows with text for its codes."""
    rows = rows.drop(columns=["answer", "cell"]).reset_index(drop=True)
    for key in [key for key in rows.columns if key.startswith((BY, NUMBER))]:
        column, name = rows.pop(key), key.partition("/")[2]
        if name not in rows:
            rows[name] = column
    rows = rows.astype(dict.fromkeys(rows.select_dtypes("category"), str))
    rows["stereotype"] = rows["stereotype"].replace("", "old")
    return rows
