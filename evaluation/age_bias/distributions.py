"""Jensen-Shannon divergence between two domains' answers, and its level by chance."""

import numpy as np
from scipy import special

_SWAPS = 1000
_MANY_PAIRS = 1000


def jensen_shannon(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """In bits, between distributions along the last axis."""
    middle = (first + second) / 2
    nats = (special.rel_entr(first, middle) + special.rel_entr(second, middle)).sum(axis=-1) / 2
    return np.maximum(nats, 0) / np.log(2)


def chance_level(first: np.ndarray, second: np.ndarray, pair: np.ndarray) -> float:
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
    return float(jensen_shannon(middle + shifts, middle - shifts).mean())
