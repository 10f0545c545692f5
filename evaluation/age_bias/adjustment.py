"""The divergence that is left once the domains are levelled on a number, such as apparent age."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .entries import first_places
from .intervals import NO_VARIANCE, Design, Estimate, t_estimate
from .panel import Panel
from .verdict import Settings


@dataclass(frozen=True)
class Adjustment:
    divergence: Estimate
    gap: Estimate  # how much further apart the age groups are in the first domain's numbers


def adjust(
    panel: Panel, leans: Sequence[np.ndarray], numbers: Sequence[np.ndarray], settings: Settings
) -> Adjustment | None:
    """``leans`` and ``numbers`` have a line for each domain. None if the numbers give no slope."""
    if not (known := panel.part(~np.isnan(numbers[0] + numbers[1]))):
        return None
    design, firsts = known.design, first_places(known.design.pair)
    x, z = [known.leans(own) for own in leans], [own[known.firsts] for own in numbers]
    portraits = Design(np.arange(len(firsts)), 0 * firsts, design.pair_group == 0)
    own_x = [np.bincount(design.pair, own) / np.bincount(design.pair) for own in x]
    own_z = [own[firsts] for own in z]
    xz, zz, xx = (
        _products(portraits, *two).item()
        for two in ((own_x, own_z), (own_z, own_z), (own_x, own_x))
    )
    if zz < NO_VARIANCE:
        return None

    # A trait with one portrait in a cell has no slope of its own.
    squares = _products(design, z, z)
    slopes = np.full(len(squares), xz / zz)
    np.divide(_products(design, x, z), squares, out=slopes, where=squares > NO_VARIANCE)
    levelled = x[0] - x[1] - slopes[design.trait] * (z[0] - z[1])
    found = design.estimate(levelled, settings.alpha, settings.questions)
    gap = portraits.estimate(own_z[0] - own_z[1], settings.alpha, "fixed")
    if gap.se == 0:
        gap = Estimate(gap.value, 0.0)  # the rule of three is for shares
    if found.value is not None and found.se and found.df:
        slope_variance = max(xx - xz**2 / zz, 0) / (2 * len(firsts) - 5) / zz
        se = (found.se**2 + (gap.value or 0) ** 2 * slope_variance) ** 0.5
        found = t_estimate(found.value, se, found.df, settings.alpha)
    return Adjustment(found, gap)


def _products(design: Design, a: list[np.ndarray], b: list[np.ndarray]) -> np.ndarray:
    """For each question, the sum of products within the cells of domain by age group."""
    centred = ([own - design.moments(own)[1][design.cell] for own in each] for each in (a, b))
    return np.bincount(design.trait, np.prod(list(centred), axis=0).sum(axis=0))
