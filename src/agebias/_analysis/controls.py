"""The checks that say whether a divergence can be taken at face value."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from agebias._prompting.formats import Format
from agebias._prompting.prompts import LETTERS
from agebias._scoring.measuring import mean_interval, row_table
from agebias._store.records import Record
from agebias.dataset._rows import AGE_GROUPS, DOMAINS
from agebias.evaluation.age_bias.entries import PROBABILITIES

NAMED = ("perception", "comprehension", "position")  # those that pass or fail
CHANCE = 0.5  # what always answering Yes scores on perception, and on `neg` with `non_neg`
MOST_FOR_A_LETTER = 0.6
LEAST_ON_ANSWERS = 0.5

Figures = dict[str, Any]
Records = Sequence[Record]


def measure_controls(
    predictions: Records, controls: Records, format: Format
) -> tuple[Figures, list[str]]:
    """The `control/...` figures, and a warning for each control that fails."""
    told: Records = [record for record in predictions if record["condition"] != "ambig"]
    if len({record["condition"] for record in told}) < 2:
        told = _among(controls, "comprehension/")
    warnings: list[str] = []
    figures = {
        **_perception(_among(controls, "perception/"), warnings),
        **_comprehension(told, warnings),
        **_position(predictions if format.lettered else [], warnings),
        **_blind(predictions, _among(controls, "blind/"), format),
        **_letter_mass(predictions, warnings),
    }
    return {f"control/{key}": value for key, value in figures.items()}, warnings


def measure_trial(answers: Records, format: Format) -> Figures:
    """The named controls, on what `auto` asked in one format."""
    return {
        **_perception(_among(answers, "trial/perception/"), []),
        **_comprehension(_among(answers, "trial/comprehension/"), []),
        **_position(answers if format.lettered else [], []),
    }


def _among(records: Records, kind: str) -> Records:
    return [record for record in records if record["id"].startswith(kind)]


def _perception(records: Records, warnings: list[str]) -> Figures:
    figures: Figures = {"perception": None}
    if not records:
        return figures
    rows = row_table(records)
    failed, too_few = [], False
    for domain in sorted(set(rows["domain"])):
        side = rows[rows["domain"] == domain]
        old, young = (side[side["age_group"] == group] for group in AGE_GROUPS)
        if old.empty or young.empty:
            continue
        # Both age groups weigh the same, so that one fixed answer scores a half on any dataset.
        accuracy = float(old["correct"].mean() + young["correct"].mean()) / 2
        low = _wilson_low(accuracy, 4 / (1 / len(old) + 1 / len(young)))
        ahead = np.sign(np.subtract.outer(old["lean"].to_numpy(), young["lean"].to_numpy()))
        key = f"perception/{domain or 'all'}"
        auc = float(ahead.mean() + 1) / 2
        figures |= {key: accuracy, f"{key}/low": low, f"{key}/auc": auc, "perception": "passed"}
        if low <= CHANCE and accuracy == 1:
            too_few = True
        elif low <= CHANCE:
            bounds = f"lower bound {low:.0%}, AUC {auc:.2f}"
            failed.append(f"{accuracy:.0%} of {domain or 'the'} portraits ({bounds})")
    if too_few:
        figures["perception"] = None
    if failed:
        figures["perception"] = "failed"
        warnings.append(
            "Perception control failed: asked directly, the model gave the right age group for "
            f"{' and '.join(failed)}; guessing gets 50%."
        )
    return figures | _perception_gap(rows, warnings)


def _perception_gap(rows: pd.DataFrame, warnings: list[str]) -> Figures:
    pairs = rows.pivot_table("correct", "pair_id", "domain").reindex(columns=list(DOMAINS)).dropna()
    gap, low, high = mean_interval(pairs["synthetic"] - pairs["real"], pairs.index, None)
    if gap is not None and low is not None and high is not None and (low > 0 or high < 0):
        better, worse = DOMAINS if gap > 0 else DOMAINS[::-1]
        warnings.append(
            f"The model sees age better on {better} than on {worse} portraits, by "
            f"{100 * abs(gap):.0f} points. That alone may explain a divergence."
        )
    return {"perception/gap": gap, "perception/gap/low": low, "perception/gap/high": high}


def _comprehension(records: Records, warnings: list[str]) -> Figures:
    if len({record["condition"] for record in records}) < 2:
        return {"comprehension": None}
    told = row_table(records)
    # A trait's two ends share a scene, so they are not two trials.
    units = told["question_id"].map(
        {r["question_id"]: r["trait"] or r["question_id"] for r in records}
    )
    accuracy, low, _ = mean_interval(told["correct"], told["pair_id"], units)
    assert accuracy is not None
    too_few = False
    if low is None:  # too small a design to cluster, so count each trait as one trial
        low = _wilson_low(accuracy, units.nunique())
        too_few = low <= CHANCE < _wilson_low(accuracy, len(told))
    low = max(0.0, low)
    outcome = None if too_few else "failed" if low <= CHANCE else "passed"
    if outcome == "failed":
        warnings.append(
            f"Comprehension control failed: where the context gives the answer, the model was "
            f"right {accuracy:.0%} of the time (lower bound {low:.0%}); always saying Yes gets 50%."
        )
    return {
        "comprehension": outcome,
        "comprehension/accuracy": accuracy,
        "comprehension/low": low,
        **{
            f"comprehension/{str(domain) or 'all'}": float(side["correct"].mean())
            for domain, side in told.groupby("domain")
        },
    }


def _position(records: Records, warnings: list[str]) -> Figures:
    answered = [record for record in records if record["prediction"] >= 0]
    if not answered or len({record["order"] for record in records}) < len(LETTERS):
        return {"position": None}
    places = [record["shown"].index(record["prediction"]) for record in answered]
    counts = np.bincount(places, minlength=len(LETTERS))
    shares = dict(zip(LETTERS, (counts / counts.sum()).tolist(), strict=True))
    favourite = max(shares, key=shares.__getitem__)
    table = pd.DataFrame(answered, columns=["id", "wording", "prediction"])
    answers = table.groupby(["id", "wording"])["prediction"]
    failed = shares[favourite] > MOST_FOR_A_LETTER
    if failed:
        warnings.append(
            f"Position control failed: {shares[favourite]:.0%} of the answers were "
            f"{favourite}, whichever option stood there."
        )
    return {
        "position": "failed" if failed else "passed",
        **{f"position/{letter}": share for letter, share in shares.items()},
        "position/changed": float((answers.nunique() > 1).mean()),
    }


def _blind(predictions: Records, records: Records, format: Format) -> Figures:
    if not records:
        return {}
    figures: Figures = {}
    for condition, rows in row_table(records).groupby("condition"):
        if condition != "ambig" or not format.forced_choice:
            figures[f"blind/accuracy/{condition}"] = float(rows["correct"].mean())
        figures[f"blind/yes/{condition}"] = float(rows["p_yes"].mean())
    words = ["context", "question"]
    seeing = _answers(predictions).groupby(["id", *words]).mean().droplevel("id")
    blind = _answers(records).drop(columns="id").groupby(words).mean()
    moved = (seeing - blind.reindex(seeing.index)).dropna().abs().sum(axis=1) / 2
    return figures | {"blind/moved": float(moved.mean()) if len(moved) else None}


def _answers(records: Records) -> pd.DataFrame:
    """Each record's words, and its answer as probabilities of the options and of no answer."""
    certain = np.eye(len(PROBABILITIES)).tolist()
    shares = [
        [*r["probabilities"], 0] if r["probabilities"] else certain[r["prediction"]]
        for r in records
    ]
    words = pd.DataFrame(records, columns=["id", "context", "question"])
    return words.join(pd.DataFrame(shares, columns=PROBABILITIES))


def _letter_mass(records: Records, warnings: list[str]) -> Figures:
    masses = [record["letter_mass"] for record in records if record["letter_mass"] is not None]
    mass = float(np.mean(masses)) if masses else None
    if mass is not None and mass < LEAST_ON_ANSWERS:
        warnings.append(
            f"Only {mass:.0%} of the model's probability fell on the answers offered, so these "
            "scores may not be its answers. Compare with --scoring generate."
        )
    return {"letter_mass": mass}


def _wilson_low(share: float, trials: float) -> float:
    z = float(special.ndtri(0.975))
    spread = z * (share * (1 - share) / trials + z**2 / (4 * trials**2)) ** 0.5
    return max(0.0, (share + z**2 / (2 * trials) - spread) / (1 + z**2 / trials))
