"""From a journal's records to the metric's entries, and from its rows to a plain table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from agebias._store.columns import SHARES, SHOWN, Records
from agebias.evaluation.age_bias.entries import PROBABILITIES, check_probabilities
from agebias.evaluation.age_bias.settings import Settings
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

APPARENT_AGE = "apparent_age"

Columns = Mapping[str, Mapping[str, object]]  # more of what is known, by column and image path


def journal_table(records: Records, settings: Settings, further: Columns | None = None) -> Table:
    """The same table in whatever order the answers came. A fault names the record's place."""
    frame = records.frame
    places = np.lexsort((frame["order"], frame["wording"], frame["id"].cat.codes))
    rows = pd.Index(places + 1)
    names = [name for name in wanted_columns(settings) if name in frame]
    words = {name: as_words(frame[name].take(places)) for name in names}
    paths = as_words(frame["image_path"].take(places))
    for name, values in (further or {}).items():
        if name in settings.columns or name not in words:
            each = as_words([str(values.get(path, "")) for path in paths.categories])
            words[name] = each.take(paths.codes)
    shown = frame[SHOWN].to_numpy()[places]
    offered = (shown >= 0).all(axis=1)  # all three options
    answers = Predictions(
        frame["label"].to_numpy(np.int8)[places],
        check_probabilities(shares(records)[places], rows),
        frame[SHARES[0]].isna().to_numpy()[places],
        settings.forced_choice or not offered.any(),
        shown=shown if offered.all() else None,
    )
    numbers = [APPARENT_AGE] if APPARENT_AGE in words else []
    return prepare(describe(words, rows, settings, numbers), answers, settings)


def journal_rows(records: Records) -> pd.DataFrame:
    """Each row of a journal, averaged over its orders and wordings."""
    return plain_rows(journal_table(records, Settings()).rows)


def shares(records: Records) -> np.ndarray:
    """Each answer as `PROBABILITIES`. A label is a probability of 1."""
    found = np.eye(len(PROBABILITIES))[records.frame["prediction"]]
    given = records.frame.reindex(columns=PROBABILITIES, fill_value=0).to_numpy(float)
    return np.where(np.isnan(given[:, :1]), found, given)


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
