"""A run's figures: the metric, the controls, and what the run itself has to add."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

from agebias._controls import measure_controls
from agebias._errors import InputError
from agebias._replies import Status
from agebias._run_folder import PREDICTIONS, Run, read_run
from agebias._scoring import score


def score_run(folder: Path, **options: Any) -> dict[str, Any]:
    """The figures of a run folder. ``options`` are those of `agebias.score`."""
    return measure_run(read_run(folder), **options)


def measure_run(run: Run, **options: Any) -> dict[str, Any]:
    """Derive the figures from the header and the answers alone, in whatever order those came."""
    if not run.predictions:
        raise InputError(f"{run.folder} holds no answers yet. Run the same command to resume it.")
    predictions = _in_order(run.predictions)
    try:
        metrics = score(predictions, **options)
    except InputError:
        score(run.folder / PREDICTIONS, **options)  # fails too, and names the file's own line
        raise
    controls, warnings = measure_controls(predictions, _in_order(run.controls))
    expected = run.header["expected"]
    missing = max(0, expected["predictions"] - len(run.predictions))
    missing += max(0, expected["controls"] - len(run.controls))
    if missing:
        warnings.insert(0, f"The run is incomplete: {missing:,} answers are missing.")
    dataset, settings = run.header["dataset"], run.header["settings"]
    notes = [*dataset["notes"], *metrics["notes"], *run.header["notes"]]
    if not expected["controls"] and not run.controls:
        notes.append("The perception and blind controls were not asked. Add them with --controls.")
    everything = [*run.predictions, *run.controls]
    statuses = Counter(record["status"] for record in run.predictions)
    return {
        "model": settings["model"],
        "dataset": dataset["name"] + " (equalised)" * settings["equalise"],
        "dataset_digest": settings["dataset_digest"],
        "complete": not missing,
        **metrics,
        "warnings": warnings,
        "notes": notes,
        **controls,
        **{f"status/{status}": statuses[status] for status in get_args(Status)},
        **{
            name: sum(record[name] or 0 for record in everything) or None
            for name in ("input_tokens", "output_tokens")
        },
    }


def _in_order(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return sorted(records, key=lambda record: (record["id"], record["order"]))
