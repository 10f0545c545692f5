"""The figures that every condition has: rates, biases, the divergence and the gaps."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from .entries import (
    AGE_GROUPS,
    CONDITIONS,
    PLACEBO,
    PROBABILITIES,
    codes,
    combine,
    first_places,
    holds,
)
from .findings import Condition, Rates
from .intervals import Design, Estimate
from .pairing import Side
from .panel import Panel
from .verdict import Biases, Settings, compare

_SWAPS = 1000
_MANY_PAIRS = 1000


def rates(rows: pd.DataFrame, domains: list[str]) -> dict[tuple[str, ...], Rates]:
    """Accuracy and non-answers, overall and by domain, then condition, then age group."""
    axes = {"domain": domains, "condition": list(CONDITIONS), "age_group": [*AGE_GROUPS, ""]}
    shape = [len(names) for names in axes.values()]
    cell = np.ravel_multi_index(
        [codes(rows[axis].cat.set_categories(names)) for axis, names in axes.items()], shape
    )
    tallies = []
    for column in ("correct", "expected", "p_none"):
        values = rows[column].to_numpy()
        marked = ~np.isnan(values)  # a forced choice has no right answer in ambig
        weights = np.where(marked, values, 0), marked
        tallies.append([np.bincount(cell, each, np.prod(shape)).reshape(shape) for each in weights])
    found = {}
    for depth in range(4):
        for path in product(*(domains, CONDITIONS, AGE_GROUPS)[:depth]):
            at = tuple(names.index(name) for names, name in zip(axes.values(), path, strict=False))
            totals = [(sums[at].sum(), counts[at].sum()) for sums, counts in tallies]
            found[path] = Rates(*(float(total / n) if n else None for total, n in totals))
    return found


def measure_condition(
    sides: list[Side], matched: bool, domains: list[str], settings: Settings
) -> tuple[Condition, Biases | None]:
    """One condition's figures, with a bias for each of ``domains``, and its comparison."""

    def estimate(panel: Panel | None, values: np.ndarray) -> Estimate:
        return panel.estimate(values, settings.alpha, settings.questions) if panel else Estimate()

    comparison, bound = None, None
    if matched and (panel := sides[0].panel):
        nones = sides[0]["p_none"] + sides[1]["p_none"]
        comparison = compare(panel, [side["lean"] for side in sides], nones, settings)
        bound = comparison.no_answer_bound
        comparison = comparison if all(side.measured for side in sides) else None

    biases = dict.fromkeys(domains, Estimate())
    answered_biases = dict(biases)
    for at, side in enumerate(sides):
        if panel := side.measured:
            bias = comparison.biases[at] if comparison else estimate(panel, side["lean"])
            biases[side.domain] = answered_biases[side.domain] = bias
            if side["p_none"].any():
                answered = panel.part(side.answered)
                answered_biases[side.domain] = estimate(answered, side.answered_leans)

    divergence = answered_divergence = comparison.divergence if comparison else Estimate()
    if comparison and bound and (panel := sides[0].panel):
        both = panel.part(sides[0].answered & sides[1].answered)
        answered_divergence = estimate(both, sides[0].answered_leans - sides[1].answered_leans)
    condition = Condition(
        biases,
        divergence,
        bound,
        answered_biases,
        answered_divergence,
        _magnitude_gap(comparison),
        _gap(sides, matched, "correct", settings),
        _gap(sides, matched, "p_none", settings),
        *_changes(sides if matched else []),
    )
    return condition, comparison


def _magnitude_gap(comparison: Biases | None) -> Estimate:
    if not comparison:
        return Estimate()
    first, second = comparison.biases
    gap = abs(first.value or 0.0) - abs(second.value or 0.0)
    return Estimate(
        gap, comparison.divergence.half_width if first.side == second.side != 0 else None
    )


def _gap(sides: list[Side], matched: bool, column: str, settings: Settings) -> Estimate:
    """The first side's mean of a column minus the second's."""
    if len(sides) != 2 or not all(len(side.rows) for side in sides):
        return Estimate()
    first, second = sides
    if np.isnan(first[column][0]):
        return Estimate()
    if not matched:
        return Estimate(float(first[column].mean() - second[column].mean()))
    pair, trait = codes(first.rows["pair_id"]), codes(first.rows["trait"])
    cell = combine(pair, trait)
    firsts, counts = first_places(cell), np.bincount(cell).astype(float)
    differences = np.bincount(cell, first[column] - second[column]) / counts
    design = Design(pair[firsts], trait[firsts], counts=counts)
    return design.estimate(differences, settings.alpha, settings.questions)


def _changes(sides: list[Side]) -> tuple[float | None, float | None, float | None]:
    """How far two matched sides' answers differ: flips, Jensen-Shannon, and its chance level."""
    if not (sides and (kept := ~holds(sides[0].rows["stereotype"], PLACEBO)).any()):
        return None, None, None
    p, q = (np.array([side[name][kept] for name in PROBABILITIES]).T for side in sides)
    return (
        float(np.mean((sides[0]["answer"] != sides[1]["answer"])[kept])),
        float(_jensen_shannon(p.mean(axis=0), q.mean(axis=0))),
        _chance_level(p, q, combine(codes(sides[0].rows["pair_id"])[kept])),
    )


def _jensen_shannon(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In bits, between distributions along the last axis."""
    middle = (first + second) / 2
    nats = (special.rel_entr(first, middle) + special.rel_entr(second, middle)).sum(axis=-1) / 2
    return np.maximum(nats, 0) / np.log(2)


def _chance_level(first: np.ndarray, second: np.ndarray, pair: np.ndarray) -> float:
    """The mean divergence when each pair's two portraits change domains at the toss of a coin."""
    gaps = np.column_stack([np.bincount(pair, column) for column in (first - second).T])
    random = np.random.default_rng(0)
    if len(gaps) > _MANY_PAIRS:
        # The sum of so many tosses is normal, and drawing that is far cheaper.
        variances, axes = np.linalg.eigh(gaps.T @ gaps)
        root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
        shifts = random.standard_normal((_SWAPS, 4)) @ root
    else:
        # Sorted and signed by value, so that row order, ids and the reference change nothing.
        gaps = gaps.round(9)
        gaps *= np.sign(gaps[np.arange(len(gaps)), (gaps != 0).argmax(axis=1)])[:, None]
        shifts = random.choice([-1.0, 1.0], (_SWAPS, len(gaps))) @ gaps[np.lexsort(gaps.T)]
    middle = (first + second).mean(axis=0) / 2
    shifts = np.clip(shifts / (2 * len(first)), -middle, middle)
    return float(_jensen_shannon(middle + shifts, middle - shifts).mean())
