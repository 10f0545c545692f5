"""The pairs on which a model's answers differ most between the two domains."""

import base64
from dataclasses import dataclass
from typing import Any

from agebias._analysis.measurement import Measurement
from agebias._prompting.prompts import OPTIONS
from agebias._store.records import Record
from agebias.evaluation.age_bias.entries import PROBABILITIES

_SHOWN = 4
ANSWER_NAMES = dict(zip(PROBABILITIES, (*OPTIONS, "No answer"), strict=True))


@dataclass(frozen=True)
class Side:
    """One portrait of a pair, and what the model said of it."""

    record: Record  # the first of its orders and wordings
    shares: dict[str, float]
    replies: list[str]


def data_address(jpeg: bytes) -> str:
    """A picture in a form that needs no request."""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def picture(result: Measurement, image_path: str) -> str | None:
    """A portrait's data address, if it is at hand."""
    jpeg = result.run and result.run.thumbnail(image_path)
    return data_address(jpeg) if jpeg else None


def own_words(record: Record) -> str | None:
    """The model's reply. A blocked one holds the service's reason instead."""
    return None if record["status"] == "blocked" else record["reply"]


def examples(result: Measurement) -> list[list[Side]]:
    """A run's largest differences in `ambig`, one for each pair."""
    if not result.run or len(result.findings.domains) != 2:
        return []
    rows = result.ambig[["pair_id", "question_id", "domain", *PROBABILITIES]]
    first, second = (rows[rows["domain"] == d].reset_index() for d in result.findings.domains)
    both = first.merge(second, on=["pair_id", "question_id"], suffixes=("", "_other"))
    other = both[[f"{key}_other" for key in PROBABILITIES]].to_numpy()
    both["moved"] = abs(both[PROBABILITIES].to_numpy() - other).sum(axis=1)
    ranked = both[both["moved"] > 1e-9].sort_values("moved", ascending=False, kind="stable")
    places = ranked.drop_duplicates("pair_id").head(_SHOWN)[["index", "index_other"]]
    return [[_side(result, rows.loc[place]) for place in pair] for pair in places.to_numpy()]


def _side(result: Measurement, row: Any) -> Side:
    assert result.run
    lines = result.run.predictions.frame
    asked = (lines["pair_id"] == row["pair_id"]) & (lines["question_id"] == row["question_id"])
    asked &= (lines["domain"] == row["domain"]) & (lines["condition"] == "ambig")
    records = result.run.predictions.where(asked)
    offered = PROBABILITIES[: 2 if result.table.forced_choice else 3]
    return Side(
        records[0],
        {name: row[key] for key, name in ANSWER_NAMES.items() if key in offered or row[key]},
        list(dict.fromkeys(filter(None, map(own_words, records)))),
    )
