"""Each trait's figure, with a p-value that allows for there being many."""

from functools import lru_cache

import numpy as np
from scipy import special

from .intervals import FEWEST_PORTRAITS, FEWEST_TO_JUDGE, NO_VARIANCE, Design, Estimate

SHUFFLES = 9999
# Past these, shuffling is slow, and Bonferroni's correction takes its place.
_MOST_PAIRS, _MOST_TRAITS = 1000, 200


def by_trait(
    design: Design, values: np.ndarray, alpha: float, *, test: bool = True
) -> dict[int, Estimate]:
    """Welch's interval for each trait that has the portraits for one, by the trait's id."""
    sizes = design.trait_sizes.min(axis=1)
    traits = np.flatnonzero(sizes.min(axis=1) >= FEWEST_PORTRAITS)
    n, gaps = sizes[traits].astype(float), design.each_trait(values)[traits].round(12) + 0.0
    cell = 2 * design.slot_trait + design.pair_group[design.slot_pair]
    parts = np.bincount(cell, design.errors(values) ** 2).reshape(-1, 2)[traits]
    steady = parts.sum(axis=1) < NO_VARIANCE
    parts[steady] = NO_VARIANCE
    se = np.sqrt(parts.sum(axis=1))
    df = se**4 / (parts**2 / (n - 1)).sum(axis=1)
    half_widths = np.where(steady, 3 / n.min(axis=1), -special.stdtrit(df, alpha / 2) * se)

    tested = (n.min(axis=1) >= FEWEST_TO_JUDGE) & test
    crossed = 2 * len(design.slot_pair) > design.pair_count * design.trait_count
    small = design.pair_count <= _MOST_PAIRS and design.trait_count <= _MOST_TRAITS
    if tested.any() and design.plain and crossed and small:
        p = np.ones(len(traits))
        p[tested] = _shuffled_p(
            design, values, traits[tested], _discount(gaps / se, parts, n)[tested]
        )
    else:
        # Welch's error is far too small where a small group happens to answer all alike.
        pooled = (parts * n * (n - 1)).sum(axis=1) / (n.sum(axis=1) - 2) * (1 / n).sum(axis=1)
        t = abs(gaps) / np.maximum(se, np.sqrt(pooled))
        # No test can be surer than the chance that the age groups part cleanly by luck.
        luck = 2 / special.comb(n.sum(axis=1), n[:, 0])
        p = np.minimum(1, tested.sum() * np.maximum(2 * special.stdtr(df, -t), luck))
    return {
        int(design.trait_ids[trait]): Estimate(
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
    table, filled = np.zeros((2, design.pair_count, design.trait_count))
    table[design.slot_pair, design.slot_trait] = np.bincount(design.slot, values)
    filled[design.slot_pair, design.slot_trait] = 1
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
    sizes = np.bincount(design.pair_group).tolist()
    old, totals = _shuffles(*sizes), counts.astype(np.float32)[:, None]
    n = np.float32(sizes[0]) if filled.all() else filled.T.astype(np.float32) @ old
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
