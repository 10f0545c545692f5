"""The pairs on which a model's answers differ most between the two domains."""

import base64
from dataclasses import dataclass
from typing import Any

from agebias._analysis.measurement import Measurement
from agebias._prompting.prompts import OPTIONS
from agebias._store.records import Record
from agebias.evaluation.age_bias.entries import PROBABILITIES

SHOWN = 4
ANSWER_NAMES = dict(zip(PROBABILITIES, (*OPTIONS, "No answer"), strict=True))


@dataclass(frozen=True)
class Side:
    """One portrait of a pair, and what the model said of it."""

    domain: str
    picture: str | None  # a data address
    shares: dict[str, float]
    replies: list[str]


@dataclass(frozen=True)
class Example:
    """A pair, on the question where its sides differ most."""

    pair_id: str
    age_group: str
    context: str
    question: str
    sides: list[Side]


def data_address(jpeg: bytes) -> str:
    """A picture in a form that needs no request."""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def own_words(record: Record) -> str | None:
    """The model's reply. A blocked one holds the service's reason instead."""
    return None if record["status"] == "blocked" else record["reply"]


def examples(result: Measurement) -> list[Example]:
    """The largest differences in `ambig`, one for each pair."""
    domains, rows = result.findings.domains, result.ambig
    if len(domains) != 2:
        return []
    asked = (rows["pair_id"] != "") & (rows["question_id"] != "")
    rows = rows.loc[asked, ["pair_id", "question_id", "domain", "age_group", *PROBABILITIES]]
    first, second = (rows.loc[rows["domain"] == d].reset_index() for d in domains)
    both = first.merge(second, on=["pair_id", "question_id"], suffixes=("", "_other"))
    other = both[[f"{key}_other" for key in PROBABILITIES]].to_numpy()
    both["moved"] = abs(both[PROBABILITIES].to_numpy() - other).sum(axis=1)
    ranked = both[both["moved"] > 1e-9].sort_values("moved", ascending=False, kind="stable")
    found = []
    for pair in ranked.drop_duplicates("pair_id").head(SHOWN).to_dict("records"):
        records = [
            record
            for record in (result.run.predictions if result.run else ())
            if (record["pair_id"], record["question_id"], record["condition"])
            == (pair["pair_id"], pair["question_id"], "ambig")
        ]
        found.append(
            Example(
                pair["pair_id"],
                pair["age_group"],
                records[0]["context"] if records else "",
                records[0]["question"] if records else pair["question_id"],
                [_side(result, rows.loc[pair[at]], records) for at in ("index", "index_other")],
            )
        )
    return found


def _side(result: Measurement, cell: Any, records: list[Record]) -> Side:
    own = [record for record in records if record["domain"] == cell["domain"]]
    jpeg = result.run.thumbnail(own[0]["image_path"]) if result.run and own else None
    offered = PROBABILITIES[: 2 if result.table.forced_choice else 3]
    return Side(
        cell["domain"],
        data_address(jpeg) if jpeg else None,
        {name: cell[key] for key, name in ANSWER_NAMES.items() if key in offered or cell[key]},
        list(dict.fromkeys(filter(None, map(own_words, own)))),
    )
