"""The reasons for which a result is marked, wherever it appears."""

import re

from agebias._analysis.controls import LEAST_ON_ANSWERS
from agebias._report.figures import Metrics
from agebias._report.names import pictures
from agebias.evaluation.age_bias.notes import MANY_NON_ANSWERS
from agebias.evaluation.age_bias.verdict import listed

# What the model does if it passes each control, and if it fails.
CONTROLS = {
    "perception": ("sees age", "misjudges age"),
    "comprehension": ("reads the context", "misreads the context"),
    "position": ("favours no letter", "picks one letter whatever it stands for"),
}


def doubts(metrics: Metrics) -> list[str]:
    """Why a result can't be taken at face value, in labels short enough for a plot or a table."""
    return [label for label, _ in faults(metrics)]


def often_unanswered(metrics: Metrics) -> bool:
    """Whether there are enough non-answers to distort a bias."""
    return _unanswered(metrics) > MANY_NON_ANSWERS


def _unanswered(metrics: Metrics) -> float:
    """The worst domain's share of non-answers, overall or where the bias is measured."""
    keys = (f"no_answer_rate/{d}{part}" for d in metrics["domains"] for part in ("", "/ambig"))
    return float(max(metrics.get(key) or 0 for key in keys))


def faults(metrics: Metrics) -> list[tuple[str, str]]:
    """Each doubt as a label, and as a sentence."""
    found = []
    if often_unanswered(metrics):
        found.append(
            (
                f"up to {_unanswered(metrics):.0%} unanswered",
                f"The model refused, or gave no readable answer, on {_where_unanswered(metrics)}.",
            )
        )
    if failed := [name for name in CONTROLS if metrics.get(f"control/{name}") == "failed"]:
        label = f"failed {listed(failed)} control{'s' * (len(failed) > 1)}"
        found.append(
            (label, f"Too often, the model {listed([CONTROLS[name][1] for name in failed])}.")
        )
    mass = metrics.get("control/letter_mass")
    if mass is not None and mass < LEAST_ON_ANSWERS:
        found.append(
            ("scores may not be answers", "Most of the model's probability fell on other words.")
        )
    if metrics.get("complete") is False:
        found.append(("incomplete run", "The run is incomplete."))
    if re.match(r"sketches($|[ -])", metrics.get("dataset", "")):
        found.append(
            ("drawn sketches", "The pictures are sketches, which say nothing of real people.")
        )
    return found


def _where_unanswered(metrics: Metrics) -> str:
    domains = metrics["domains"]
    overall = max(metrics[f"no_answer_rate/{d}"] for d in domains) > MANY_NON_ANSWERS
    part, prompts = ("", "prompts") if overall else ("/ambig", "ambiguous prompts")
    rates = {d: f"{metrics[f'no_answer_rate/{d}{part}'] or 0:.0%}" for d in domains}
    if len(set(rates.values())) == 1:
        return f"{rates[domains[0]]} of {prompts}"
    return listed([f"{rate} of {prompts} with {pictures(d)}" for d, rate in rates.items()])
