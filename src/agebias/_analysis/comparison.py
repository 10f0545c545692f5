"""The public `compare`: is one model, format or treatment more biased than another?"""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from agebias._analysis.results import measure_run
from agebias._analysis.shared_rows import SharedRows, share_rows
from agebias._base.errors import InputError
from agebias._scoring.entries import domain_name
from agebias._scoring.measuring import as_input_error, plain_rows, read_predictions
from agebias._store.run_folder import FORMAT_KEYS, Run, read_run
from agebias.evaluation.age_bias.entries import average_entries
from agebias.evaluation.age_bias.figures import order_domains
from agebias.evaluation.age_bias.intervals import Estimate
from agebias.evaluation.age_bias.notes import MANY_NON_ANSWERS
from agebias.evaluation.age_bias.table import FORCED_CHOICE, Table, as_labels
from agebias.evaluation.age_bias.verdict import Settings, listed


@dataclass(frozen=True)
class _Result:
    name: str
    table: Table
    run: Run | None


def compare(
    a: Any,
    b: Any,
    *,
    reference_domain: str = "real",
    alpha: float = 0.05,
    questions: str = "random",
) -> dict[str, Any]:
    """The bias and the divergence of ``a`` minus those of ``b``, on the rows that both answered.

    Args:
        a: A run folder, or any table that `score` takes.
        b: The same for another model, format or treatment, on the same portraits and questions.
        reference_domain: The domain whose bias is subtracted from the other's.
        alpha: 0.05 gives 95% intervals.
        questions: "random" for a claim about questions like these, or "fixed" for these only.

    Returns:
        A flat dict. ``difference/bias/<domain>`` and ``difference/divergence`` have ``/low``,
        ``/high`` and ``/p``; ``text`` says what they show, and ``differs`` what sets the two apart.

    Raises:
        InputError: If either can't be scored, or they share no rows.
    """
    with as_input_error():
        settings = Settings(domain_name(reference_domain), alpha=alpha, questions=questions)
    results = _read(a, "the first table", settings), _read(b, "the second table", settings)
    tables = [result.table for result in results]
    mixed = tables[0].scoring != tables[1].scoring
    rows = [average_entries(as_labels(each.entries)) if mixed else each.rows for each in tables]
    try:
        shared = share_rows([plain_rows(each) for each in rows], settings.reference_domain)
    except InputError as error:
        raise InputError(
            f"Can't compare {results[0].name} with {results[1].name}: {error}"
        ) from None

    figures: dict[str, Any] = {"a": results[0].name, "b": results[1].name}
    found: dict[str, Estimate] = {}
    for key, leans in _quantities(shared).items():
        found[key] = shared.estimate(leans[0] - leans[1], settings)
        figures |= found[key].figures(f"difference/{key}", "p")
        for side, own in zip("ab", leans, strict=True):
            figures |= shared.estimate(own, settings).figures(f"{side}/{key}")
    forced = [side for side, table in zip("AB", tables, strict=True) if table.forced_choice]
    return figures | {
        "text": _conclusion(found, shared.domains),
        "differs": _settings_that_differ(*results),
        "warnings": _warnings(results, shared, mixed, settings),
        "notes": [f"{listed(forced)}: {FORCED_CHOICE}"] if forced else [],
        "domains": [name or "all" for name in shared.domains],
        "alpha": float(alpha),
        "questions": questions,
        "scoring": "labels" if mixed else tables[0].scoring,
        "rows": shared.count,
        "pairs": int(shared.panel.design.pairs.sum()),
    }


def _read(source: Any, unnamed: str, settings: Settings) -> _Result:
    named = isinstance(source, str | os.PathLike)
    run = read_run(Path(source)) if named and os.path.isdir(source) else None  # noqa: PTH112 (never raises)
    if run and not run.predictions:
        raise InputError(f"{run.folder} holds no answers yet. Run the same command to resume it.")
    forced = replace(settings, forced_choice=bool(run and run.format.forced_choice))
    table = read_predictions(run.predictions if run else source, forced)
    with as_input_error(source):
        order_domains(table.rows, settings.reference_domain)
    return _Result(os.fspath(source) if named else unnamed, table, run)


def _quantities(shared: SharedRows) -> dict[str, np.ndarray]:
    """The two results' values for each figure."""
    leans = shared.leans.swapaxes(0, 1)
    biases = {f"bias/{name or 'all'}": own for name, own in zip(shared.domains, leans, strict=True)}
    return biases | {"divergence": leans[0] - leans[1] if len(leans) == 2 else leans[0] * np.nan}


def _conclusion(found: dict[str, Estimate], domains: list[str]) -> str:
    biases = {name or "all": found[f"bias/{name or 'all'}"] for name in domains}
    if all(each.half_width is None for each in biases.values()):
        return "They share too few pairs or questions to tell them apart."
    sentences = []
    for side, words in (
        (1, "A follows the stereotypes more than B"),
        (-1, "B follows the stereotypes more than A"),
    ):
        if names := [name for name, each in biases.items() if each.side == side]:
            sentences.append(f"{words} on {listed(names)} portraits.")
    if unclear := [name for name, each in biases.items() if not each.side]:
        sentences.append(f"On {listed(unclear)} portraits, their biases do not clearly differ.")
    if (divergence := found["divergence"]).side:
        sentences.append(f"The divergence is higher in {'A' if divergence.side > 0 else 'B'}.")
    elif divergence.half_width is not None:
        sentences.append("Their divergences do not clearly differ.")
    return " ".join(sentences)


def _settings_that_differ(a: _Result, b: _Result) -> list[str]:
    both = a.run and b.run
    first, second = (
        _settings(each.run) if both and each.run else _kind(each.table) for each in (a, b)
    )
    if first.get("format") != second.get("format"):  # which says it all
        first, second = (
            {k: v for k, v in each.items() if k not in FORMAT_KEYS} for each in (first, second)
        )
    return [
        f"{name}: {_brief(first.get(name))} in A, {_brief(second.get(name))} in B"
        for name in first | second
        if first.get(name) != second.get(name)
    ]


def _settings(run: Run) -> dict[str, Any]:
    settings: dict[str, Any] = dict(run.header["settings"])
    del settings["dataset_digest"]
    settings["wordings"] = len({record["wording"] for record in run.predictions})
    return {**settings, "format": run.format.name, "dataset": run.header["dataset"]["name"]}


def _kind(table: Table) -> dict[str, Any]:
    return {"scoring": table.scoring, "forced choice": table.forced_choice}


def _brief(value: object) -> str:
    text = value if isinstance(value, str) and value.isprintable() and value else json.dumps(value)
    return text if len(text) <= 60 else f"{text[:59]}…"


def _warnings(
    results: tuple[_Result, _Result], shared: SharedRows, mixed: bool, settings: Settings
) -> list[str]:
    warnings = [
        f"{side}: {warning}"
        for side, each in zip("AB", results, strict=True)
        for warning in (
            measure_run(each.run, settings)["warnings"] if each.run else each.table.warnings
        )
    ]
    if mixed:
        warnings.append(
            "One has labels and the other probabilities. These are different quantities, so both "
            "were scored as labels."
        )
    if results[0].table.forced_choice != results[1].table.forced_choice:
        warnings.append(
            "Only one could answer Can't be determined, so the difference holds the effect of "
            "being made to choose."
        )
    if len({each.run.header["settings"]["dataset_digest"] for each in results if each.run}) > 1:
        warnings.append(
            "The runs are on different datasets. Rows were matched by their ids, which may not "
            "mean the same portraits and questions in both."
        )
    if (share := shared.refused / (shared.refused + shared.count)) > MANY_NON_ANSWERS:
        warnings.append(
            f"{share:.0%} of the rows lack an answer from one or both, and were left out. That "
            "assumes that refusals don't depend on the answer."
        )
    return warnings
