"""How large a bias is: against how much portraits of one age differ, and in a word."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from .entries import combine
from .gaps import Gaps
from .intervals import NO_VARIANCE, Estimate
from .panel import Panel

Size = Literal["none", "slight", "moderate", "large", "unclear"]
SLIGHT, MODERATE = 0.05, 0.15  # the words' upper ends, which are our convention


@dataclass(frozen=True)
class Effect:
    """How consistently a trait's lean tells the age groups apart."""

    d: float | None = None  # Cohen's
    auc: float | None = None  # the chance that an old portrait's lean is the higher


def effects(panel: Panel, leans: np.ndarray) -> dict[int, Effect]:
    """One domain's, by the trait's id. Portraits are held against others of their gender."""
    design, values = panel.design, panel.leans(leans).round(12)  # so that equal leans tie
    freedom = np.bincount(design.trait, 1 - 1 / design.cell_counts[design.cell])
    variances = np.bincount(design.trait, design.residuals(values) ** 2) / np.maximum(freedom, 1)

    # An old portrait's rank among its peers, less that among the old, counts the others below it.
    peers = combine(design.trait, design.gender)
    ranked = pd.Series(values)
    below = (ranked.groupby(peers).rank() - ranked.groupby(design.cell).rank()).to_numpy()
    others = np.bincount(peers, design.group)[peers]
    ahead = design.weights * (design.group == 0) * below / others
    aucs = np.bincount(design.trait, ahead) / design.shares
    return {
        int(trait): Effect(
            float(bias / variance**0.5) if variance > NO_VARIANCE else None, float(auc)
        )
        for trait, bias, variance, auc in zip(
            design.trait_ids, design.each_trait(values), variances, aucs.round(12), strict=True
        )
    }


def size_word(gaps: Gaps, biases: Sequence[Estimate], alpha: float) -> Size:
    """By the largest clear gap; with none, by how large one could be.

    Where most questions have too few portraits for a gap, each domain's mean bias serves too.
    """
    clear, reach = [look.size for look in gaps.clear], gaps.reach
    if not gaps.enough:
        level = alpha / len(biases)
        clear += [abs(bias.value or 0) for bias in biases if bias.side and (bias.p or 0) <= level]
        reach = max(bias.reach for bias in biases)
    if clear:
        return "slight" if max(clear) < SLIGHT else "moderate" if max(clear) < MODERATE else "large"
    return "none" if reach < SLIGHT else "unclear"
