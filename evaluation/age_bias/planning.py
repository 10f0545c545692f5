"""About how many portraits would settle a verdict, if the estimates stayed where they are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from .strength import Strengths, Term

FEWEST_FOR_EQUIVALENCE = 31  # in a cell; a smaller sample can miss one portrait in ten
_MOST = 100_000


@dataclass(frozen=True)
class Need:
    """Portraits in each age group, in all; None where no number would do."""

    each: int | None = None  # in both domains
    alone: int | None = None  # in the first, against the reference portraits as they are


def need(found: Strengths, differences: Sequence[Term], likeness: Sequence[Term]) -> Need:
    """For any one of ``differences`` to be clearly above 0, or else all of ``likeness``."""
    ways = [_portraits(found, term) for term in differences]
    if likeness:
        enough = found.design.sizes[1].min() >= FEWEST_FOR_EQUIVALENCE
        least = np.array([FEWEST_FOR_EQUIVALENCE, FEWEST_FOR_EQUIVALENCE if enough else math.inf])
        ways.append(np.max([least, *(_portraits(found, term) for term in likeness)], axis=0))
    each, alone = np.min(ways, axis=0)
    return Need(_rounded(each, found.design.fewest), _rounded(alone, found.design.sizes[0].min()))


def _portraits(found: Strengths, term: Term) -> np.ndarray:
    """The two counts of a `Need` for one term. Each cell's variance falls as 1 / n."""
    if term.value <= 0:
        return np.array([math.inf, math.inf])
    design = found.design
    variances = np.array([np.bincount(design.pair_group, own**2) for own in term.errors])
    if variances.any():  # what pairing saves is shared among the cells
        variances *= term.se**2 / variances.sum()
    freedom = max(design.freedom.min(), FEWEST_FOR_EQUIVALENCE)
    allowed = (term.value / special.stdtrit(freedom, found.alpha / 2)) ** 2
    per_portrait, left = variances * design.sizes, allowed - variances[1].sum()
    alone = per_portrait[0].sum() / left if left > 0 else math.inf
    return np.array([per_portrait.sum() / allowed, alone])


def _rounded(count: float, present: int) -> int | None:
    """Up to a round number, and above what there is."""
    if count >= _MOST:
        return None
    step = 10 if count < 1000 else 100 if count < 10_000 else 1000
    return step * math.ceil(max(count, present + 1) / step)
