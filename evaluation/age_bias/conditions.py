"""The figures that every condition has: rates, biases, the divergence and the gaps."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from .entries import (
    AGE_GROUPS,
    CONDITIONS,
    PROBABILITIES,
    codes,
    combine,
    first_places,
    holds,
)
from .findings import Condition, Rates
from .intervals import Design, Estimate
from .pairing import Arrangement, sides_of
from .panel import Panel
from .settings import Settings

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


def measure_condition(arranged: Arrangement, domains: list[str], settings: Settings) -> Condition:
    """One condition's figures, with a bias for each of ``domains``."""

    def estimates(panel: Panel | None, signs: np.ndarray | int = 1) -> tuple[Estimate, Estimate]:
        """On all the panel's rows, and on those that were answered."""
        if not panel:
            return Estimate(), Estimate()
        found = panel.estimate(signs * arranged["lean"], settings.alpha, settings.questions)
        if not arranged["p_none"][panel.used].any():
            return found, found
        if not (answered := panel.part(arranged.answered)):
            return found, Estimate()
        leans = signs * arranged.answered_leans
        return found, answered.estimate(leans, settings.alpha, settings.questions)

    measured, joint = arranged.measured, arranged.joint
    biases = {domain: estimates(measured.get(domain)) for domain in domains}
    divergence, answered_divergence = estimates(arranged.compared, joint.signs if joint else 1)
    return Condition(
        {domain: bias for domain, (bias, _) in biases.items()},
        divergence,
        float(joint.design.weights @ joint.mean(arranged["p_none"])) / 2 if joint else None,
        {domain: bias for domain, (_, bias) in biases.items()},
        answered_divergence,
        *_gaps(arranged, ("correct", "p_none"), settings),
        *_changes(arranged),
    )


def _gaps(
    arranged: Arrangement, columns: tuple[str, str], settings: Settings
) -> tuple[Estimate, Estimate]:
    """The first domain's mean of each column minus the second's."""
    rows, side = arranged.rows, sides_of(arranged.rows, arranged.domains)
    if len(arranged.domains) != 2 or len(np.unique(side)) != 2:
        return Estimate(), Estimate()
    question, known = codes(rows["question_id"]), ~holds(rows["pair_id"], "")
    both = np.intersect1d(question[known & (side == 0)], question[known & (side == 1)])
    used = np.flatnonzero(known & np.isin(question, both))
    if len(used):
        pair, trait = codes(rows["pair_id"])[used], codes(rows["trait"])[used]
        cell = combine(pair, side[used], trait)
        firsts, counts = first_places(cell), np.bincount(cell).astype(float)
        design = Design(pair[firsts], trait[firsts], counts=counts, side=side[used][firsts])

    def gap(values: np.ndarray) -> Estimate:
        if np.isnan(values[0]):
            return Estimate()
        if not len(used):
            return Estimate(float(values[side == 0].mean() - values[side == 1].mean()))
        signed = np.where(side, -values, values)[used]
        return design.estimate(
            np.bincount(cell, signed) / counts, settings.alpha, settings.questions
        )

    return gap(arranged[columns[0]]), gap(arranged[columns[1]])


def _changes(arranged: Arrangement) -> tuple[float | None, float | None, float | None]:
    """How far partners' answers differ: flips, Jensen-Shannon, and its chance level."""
    first, second = arranged.partners()
    if not len(first):
        return None, None, None
    p, q = (np.array([arranged[name][at] for name in PROBABILITIES]).T for at in (first, second))
    return (
        float(np.mean(arranged["answer"][first] != arranged["answer"][second])),
        float(_jensen_shannon(p.mean(axis=0), q.mean(axis=0))),
        _chance_level(p, q, combine(codes(arranged.rows["pair_id"])[first])),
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
