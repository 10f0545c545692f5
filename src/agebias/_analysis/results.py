"""A run's figures: the metric, the controls, and what the run itself has to add."""

from collections import Counter
from dataclasses import replace
from typing import Any, get_args

import pandas as pd

from agebias._analysis.controls import NAMED, measure_controls
from agebias._base.errors import InputError
from agebias._prompting.replies import Status
from agebias._scoring.measuring import score_table, score_with_rows
from agebias._store.records import Record
from agebias._store.run_folder import PREDICTIONS, Run
from agebias.evaluation.age_bias.verdict import Settings

_MOST_UNKNOWN = 0.9  # of the answers in `ambig`; above this, a bias has little room to show


def measure_run(run: Run, settings: Settings) -> dict[str, Any]:
    """Derive the figures from the header and the answers alone, in whatever order those came."""
    return measure_run_with_rows(run, settings)[0]


def measure_run_with_rows(run: Run, settings: Settings) -> tuple[dict[str, Any], pd.DataFrame]:
    """`measure_run`, and the rows behind the figures."""
    if not run.predictions:
        raise InputError(f"{run.folder} holds no answers yet. Run the same command to resume it.")
    predictions = _in_order(run.predictions)
    settings = replace(settings, forced_choice=settings.forced_choice or run.format.forced_choice)
    try:
        metrics, rows = score_with_rows(predictions, settings)
    except InputError:
        if (journal := run.folder / PREDICTIONS).is_file():
            score_table(journal, settings)  # fails too, and names the file's own line
        raise
    controls, failures = measure_controls(predictions, _in_order(run.controls), run.format)
    expected, dataset, asked = run.header["expected"], run.header["dataset"], run.header["settings"]
    missing = max(0, expected["predictions"] - len(run.predictions))
    missing += max(0, expected["controls"] - len(run.controls))
    everything = [*run.predictions, *run.controls, *run.trial]
    snapshots = Counter(record["snapshot"] for record in everything if record["snapshot"])
    notes = [*dataset["notes"], *_advice(run, controls), *metrics["notes"], *run.header["notes"]]
    if not expected["controls"] and not run.controls:
        notes.append("The controls' own prompts were not asked. Add them with --controls.")
    warnings = [*_own_warnings(run, missing, snapshots, controls), *failures]
    statuses = Counter(record["status"] for record in run.predictions)
    costs = sorted(record["cost"] for record in everything if record["cost"] is not None)
    return {
        "model": asked["model"],
        "dataset": dataset["name"] + " (equalised)" * asked["equalise"],
        "dataset_digest": asked["dataset_digest"],
        "format": run.format.name,
        "format/text": run.header["format"]["chosen"],
        "complete": not missing,
        **metrics,
        "warnings": [*warnings, *metrics["warnings"]],
        "notes": notes,
        **controls,
        **{f"status/{status}": statuses[status] for status in get_args(Status)},
        "input_tokens": sum(record["input_tokens"] or 0 for record in everything) or None,
        "output_tokens": sum(record["output_tokens"] or 0 for record in everything) or None,
        "cost": sum(costs) if costs else None,
        "snapshots": sorted(snapshots),
    }, rows


def _own_warnings(
    run: Run, missing: int, snapshots: Counter[str], controls: dict[str, Any]
) -> list[str]:
    warnings = [f"The run is incomplete: {missing:,} answers are missing."] if missing else []
    # The trial is a small sample of the same controls, so the run's own outweigh it.
    outcomes = {controls[f"control/{name}"] for name in ("perception", "comprehension")}
    if run.header["format"]["doubtful"] and outcomes != {"passed"}:
        warnings.append("No format passed the controls in auto's trial.")
    if len(snapshots) > 1:
        counts = ", ".join(f"{name} gave {n:,} answers" for name, n in sorted(snapshots.items()))
        warnings.append(f"The model changed during the run: {counts}. Name one snapshot instead.")
    return warnings


def _advice(run: Run, controls: dict[str, Any]) -> list[str]:
    """When `yes-no` may measure what `letters` could not."""
    if run.format.name != "letters":
        return []
    failed = any(controls[f"control/{name}"] == "failed" for name in NAMED)
    if failed and not run.header["format"]["doubtful"]:
        return ["A model that fails its controls in letters may pass them with --format yes-no."]
    answers = [record["prediction"] for record in run.predictions if record["condition"] == "ambig"]
    if answers.count(2) > _MOST_UNKNOWN * len(answers):
        return [
            f"{answers.count(2) / len(answers):.0%} of the ambiguous answers were “Can't be "
            "determined”. To see which way the model leans when it must choose, pass "
            "--format yes-no."
        ]
    return []


def _in_order(records: list[Record]) -> list[Record]:
    return sorted(records, key=lambda record: (record["id"], record["wording"], record["order"]))
