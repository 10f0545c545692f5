"""The study's stored runs, scored as its plan says."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from agebias._analysis.controls import measure_trial
from agebias._analysis.results import measure_run
from agebias._prompting.formats import load_format
from agebias._store.run_folder import TRIALS, Run, read_answers, read_run
from agebias.dataset._manifest import read_manifest
from agebias.dataset._sources.opening import MANIFESTS
from agebias.evaluation.age_bias.verdict import Settings

ROOT = Path(__file__).resolve().parents[1]
STORED = ROOT / "data" / "study"
MODELS = ("SmolVLM-500M-Instruct", "SmolVLM-256M-Instruct", "SmolVLM2-256M-Video-Instruct")
DEFAULT = MODELS[0]
ALPHA = 0.05 / len(MODELS)

Metrics = dict[str, Any]


@cache
def figures(design: str, model: str) -> Metrics:
    """A run's metrics, at the error rate that the models share."""
    return measure_run(_run(design, model), Settings(alpha=ALPHA))


def unshared(model: str) -> Metrics:
    """`faces`, on the pairs that have no portrait of `core`, by which the design was shaped."""
    core, faces = read_manifest(MANIFESTS["core"]), read_manifest(MANIFESTS["faces"])
    seen = {(portrait.sha256, portrait.crop) for portrait in core}
    shared = {p.pair_id for p in faces if (p.sha256, p.crop) in seen}
    run = _run("faces", model)
    rest = [record for record in run.predictions if record["pair_id"] not in shared]
    expected = {**run.header["expected"], "predictions": len(rest)}
    run = replace(run, predictions=rest, header={**run.header, "expected": expected})
    return measure_run(run, Settings(alpha=ALPHA))


def trial(model: str, format: str) -> Metrics:
    """The controls on what `auto` asked on `traits`."""
    answers = read_answers(STORED / "traits" / model / TRIALS[format])
    return measure_trial(answers, load_format(format))


def lettered(model: str) -> Metrics:
    """The metrics of `agebias run --dataset core`, whose answers were not kept."""
    return dict(json.loads((ROOT / "study" / "lettered" / f"{model}.json").read_text()))


@cache
def _run(design: str, model: str) -> Run:
    return read_run(STORED / design / model)
