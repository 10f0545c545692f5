"""Each trait's figure, with a p-value that allows for there being many; and how well they agree."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from .intervals import FEWEST_PAIRS, FEWEST_TO_JUDGE, NO_VARIANCE, Design, Estimate

SHUFFLES = 9999
# Past these, shuffling is slow, and Bonferroni's correction takes its place.
_MOST_PAIRS, _MOST_TRAITS = 1000, 200
_FEWEST_TRAITS = 3  # for a correlation
_SPLITS = 100


class Ratio(NamedTuple):
    """A figure whose bounds need not lie evenly around it."""

    value: float
    low: float
    high: float


def by_trait(
    design: Design, values: np.ndarray, alpha: float, *, test: bool = True
) -> dict[int, Estimate]:
    """Welch's interval for each trait that has the pairs for one, by its number in the design."""
    counts, means, squares = design.moments(values)
    traits = np.flatnonzero(counts.reshape(-1, 2).min(axis=1) >= FEWEST_PAIRS)
    n, means, squares = np.array([counts, means, squares], float).reshape(3, -1, 2)[:, traits]
    gaps = (means[:, 0] - means[:, 1]).round(12) + 0.0
    parts = squares / (n * (n - 1))
    steady = parts.sum(axis=1) < NO_VARIANCE
    parts[steady] = NO_VARIANCE
    se = np.sqrt(parts.sum(axis=1))
    df = se**4 / (parts**2 / (n - 1)).sum(axis=1)
    half_widths = np.where(steady, 3 / n.min(axis=1), -special.stdtrit(df, alpha / 2) * se)

    tested = (n.min(axis=1) >= FEWEST_TO_JUDGE) & test
    pairs = len(design.pair_group)
    crossed = 2 * len(values) > pairs * design.trait_count
    if tested.any() and crossed and pairs <= _MOST_PAIRS and design.trait_count <= _MOST_TRAITS:
        p = np.ones(len(traits))
        p[tested] = _shuffled_p(
            design, values, traits[tested], _discount(gaps / se, parts, n)[tested]
        )
    else:
        # No test can be surer than the chance that the age groups part cleanly by luck.
        luck = 2 / special.comb(n.sum(axis=1), n[:, 0])
        p = np.minimum(1, tested.sum() * np.maximum(2 * special.stdtr(df, -abs(gaps) / se), luck))
    return {
        int(trait): Estimate(
            float(gaps[at]), float(half_widths[at]), p=float(p[at]) if tested[at] else None
        )
        for at, trait in enumerate(traits)
    }


def beyond_chance(traits: dict[str, Estimate], alpha: float) -> list[str]:
    """Those whose p is at most ``alpha``, the largest first."""
    clear = [name for name, found in traits.items() if found.p is not None and found.p <= alpha]
    return sorted(clear, key=lambda name: (-abs(traits[name].value or 0), name))


def _trait_table(design: Design, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values as pairs by traits, old pairs first, with 0 in the holes; and which are filled."""
    table, filled = np.zeros((2, len(design.pair_group), design.trait_count))
    table[design.pair, design.trait], filled[design.pair, design.trait] = values, 1
    order = np.argsort(design.pair_group, kind="stable")
    return table[order], filled[order]


def _discount(t: np.ndarray, parts: np.ndarray, n: np.ndarray) -> np.ndarray:
    """What each t is worth among shuffles, whose groups vary alike and so have more freedom."""
    # A t is largest where its own variances mislead, so their ratio is taken over all traits.
    shares = (parts / parts.sum(axis=1, keepdims=True)).mean(axis=0)
    df = 1 / (shares**2 / (n - 1)).sum(axis=1)
    df = np.where(n.max(axis=1) >= 2 * n.min(axis=1), np.minimum(df, n.min(axis=1) - 1), df)
    mixed = (1 / n).sum(axis=1) ** 2 / (1 / (n**2 * (n - 1))).sum(axis=1)
    size = np.clip(abs(t), 0.01, 20)
    return np.minimum(
        1, -special.stdtrit(mixed, np.maximum(special.stdtr(df, -size), 1e-100)) / size
    )


def _shuffled_p(
    design: Design, values: np.ndarray, traits: np.ndarray, discount: np.ndarray
) -> np.ndarray:
    """How often a shuffle of the age groups gives some trait a |t| as large as each one's own."""
    table, filled = (each[:, traits] for each in _trait_table(design, values))
    counts = filled.sum(axis=0)
    table = (table - table.sum(axis=0) / counts) * filled
    spread = (table**2).sum(axis=0) / counts
    # Scaled to a variance of 1, single precision is enough, and twice as fast.
    table = (table / np.sqrt(np.where(spread < NO_VARIANCE, np.inf, spread))).astype(np.float32)
    old, totals = _shuffles(*design.pairs.tolist()), counts.astype(np.float32)[:, None]
    n = np.float32(design.pairs[0]) if filled.all() else filled.T.astype(np.float32) @ old
    sums, squares = table.T @ old, table.T**2 @ old
    other_squares = (table**2).sum(axis=0)[:, None] - squares
    gap = variance = np.float32(0)
    # Where holes leave a shuffled group under two pairs, its trait counts for nothing.
    with np.errstate(divide="ignore", invalid="ignore"):
        for size, own in ((n, squares), (totals - n, other_squares)):
            mean = sums / size  # the other group's sum is this one's, negated
            gap = gap + mean
            variance = variance + (own - sums * mean) / (size * (size - 1))
        t_squared = gap**2 / np.maximum(variance, np.float32(1e-5))
    t_squared = t_squared if filled.all() else np.where((n > 1) & (totals - n > 1), t_squared, 0)
    largest = np.sort(t_squared.max(axis=0))
    return 1 - np.searchsorted(largest, t_squared[:, 0] * (1 - 1e-3) * discount**2) / len(largest)


@lru_cache(maxsize=2)
def _shuffles(old: int, non_old: int) -> np.ndarray:
    """Which pairs are old: as they are in the first column, and shuffled in the others."""
    lines = np.tile(np.repeat(np.array([1, 0], np.float32), [old, non_old]), (SHUFFLES + 1, 1))
    np.random.default_rng(0).permuted(lines[1:], axis=1, out=lines[1:])
    return np.ascontiguousarray(lines.T)


def ratio(
    design: Design, first: np.ndarray, second: np.ndarray, alpha: float, questions: str
) -> Ratio | None:
    """The first bias over the second, with Fieller's bounds; None if the second may be 0."""
    base = design.estimate(second, alpha, questions)
    if not (base.side and base.value):
        return None
    value = design.value(first) / base.value
    there = design.interval(first - value * second, alpha, questions)
    step = (there.half_width or 0) / abs(base.value)
    if not there.se:
        return Ratio(value, value - step, value + step)

    def excess(r: float) -> float:
        found = design.interval(first - r * second, alpha, questions)
        return abs(found.value or 0) - (found.half_width or 0)

    def bound(step: float) -> float:
        # Far enough out, the second bias is all that is left, and its interval excludes 0.
        while excess(value + step) < 0 and abs(step) < 1e9:
            step *= 2
        if abs(step) >= 1e9:
            return value + step
        return float(optimize.brentq(excess, value, value + step, xtol=1e-7))

    return Ratio(value, bound(-step), bound(step))


def correlation(first: np.ndarray, second: np.ndarray) -> float | None:
    """Pearson's r between two lists of biases, averaged over any further axis before the last."""
    if first.shape[-1] < _FEWEST_TRAITS:
        return None
    x, y = (each - each.mean(axis=-1, keepdims=True) for each in (first, second))
    xx, yy = (x * x).sum(axis=-1), (y * y).sum(axis=-1)
    varied = np.minimum(xx, yy) > NO_VARIANCE
    if not varied.any():
        return None
    return float(np.clip((x * y).sum(axis=-1)[varied] / np.sqrt(xx * yy)[varied], -1, 1).mean())


def reliability(design: Design, values: np.ndarray, traits: list[int]) -> float | None:
    """How well the biases by trait would correlate with those of another set of portraits.

    It is the mean correlation between random halves of the pairs, stepped up by Spearman-Brown.
    """
    if design.nested or len(design.pair_group) * design.trait_count > 4 * len(values):
        return None
    table, filled = (each[:, traits] for each in _trait_table(design, values))
    random, biases = np.random.default_rng(0), np.zeros((2, _SPLITS, len(traits)))
    for sign, pairs in zip((1, -1), np.split(np.arange(len(table)), design.pairs[:1]), strict=True):
        half = random.permuted(np.tile(np.arange(len(pairs)) % 2.0, (_SPLITS, 1)), axis=1)
        for bias, chosen in zip(biases, (half, 1 - half), strict=True):
            counts = chosen @ filled[pairs]
            bias += sign * (chosen @ table[pairs]) / np.where(counts > 0, counts, np.nan)
    halves = correlation(*biases)
    return None if halves is None else 2 * max(halves, 0) / (1 + max(halves, 0))
