"""What is left of a difference once the domains are levelled on a number, such as apparent age."""

from dataclasses import dataclass, replace

import numpy as np

from .entries import first_places
from .intervals import NO_VARIANCE, Design, Estimate, Interval, t_estimate
from .panel import Panel
from .settings import Settings
from .strength import Strengths


@dataclass(frozen=True)
class Adjustment:
    divergence: Estimate
    gap: Estimate  # how much further apart the age groups are in the first domain's numbers
    ratio: Interval  # of the strengths


def adjust(
    panel: Panel, leans: np.ndarray, numbers: np.ndarray, settings: Settings
) -> Adjustment | None:
    """``panel`` has two sides. None if the numbers give no slope."""
    if not (known := panel.part(~np.isnan(numbers))):
        return None
    design, signs = known.design, known.signs[known.firsts]
    x, z = known.leans(leans), numbers[known.firsts]

    at = first_places(design.portrait)
    portraits = Design(
        design.pair[at],
        0 * at,
        design.group[at] == 0,
        side=design.side[at],
        gender=design.gender[at],
    )
    own_x = portraits.residuals(np.bincount(design.portrait, x) / np.bincount(design.portrait))
    own_z = portraits.residuals(z[at])
    xz, zz, xx = own_x @ own_z, own_z @ own_z, own_x @ own_x
    if zz < NO_VARIANCE:
        return None

    # A trait with one portrait in a cell has no slope of its own.
    dx, dz = design.residuals(x), design.residuals(z)
    squares = np.bincount(design.trait, dz * dz)
    slopes = np.full(len(squares), xz / zz)
    np.divide(np.bincount(design.trait, dx * dz), squares, out=slopes, where=squares > NO_VARIANCE)

    levelled = signs * (x - slopes[design.trait] * z)
    found = design.estimate(levelled, settings.alpha, settings.questions)
    gap = portraits.estimate((signs * z)[at], settings.alpha, "fixed")
    if gap.se == 0:
        gap = Estimate(gap.value, 0.0)  # the rule of three is for shares
    if found.value is not None and found.se and found.df:
        freedom = max(len(at) - len(portraits.kind_sizes) - 1, 1)
        slope_variance = max(xx - xz**2 / zz, 0) / freedom / zz
        se = (found.se**2 + (gap.value or 0) ** 2 * slope_variance) ** 0.5
        found = t_estimate(found.value, float(se), found.df, settings.alpha)

    if not (strengths := Strengths.of(design, x, settings.alpha)):
        return Adjustment(found, gap, Interval())
    # The first side's biases are moved to the reference's gap in the number. That move has the
    # errors of the two gaps, and of the slope.
    gaps, trait = design.each_trait(signs * z), design.slot_trait
    pulls = np.bincount(design.slot, dz * (dx - slopes[design.trait] * dz))
    slope_errors = pulls / np.where(squares > NO_VARIANCE, squares, np.inf)[trait]
    biases, errors = strengths.biases.copy(), strengths.errors.copy()
    biases[0] -= slopes * gaps
    errors[0] -= slopes[trait] * design.errors(signs * z) + gaps[trait] * slope_errors
    return Adjustment(found, gap, replace(strengths, biases=biases, errors=errors).ratio)
