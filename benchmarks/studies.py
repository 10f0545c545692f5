"""Made-up studies whose true bias is known, as arrays.

An answer comes from a hidden score: Yes above a threshold, No below its negative, and otherwise
Can't be determined. The score sums normal effects of the pair, the portrait, the question and the
row, so the true bias has a closed form. `draw` takes new portraits and questions each time, for the
mean bias. `draw_traits` holds each trait's bias fixed, for the strengths.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import optimize, special

from agebias.evaluation.age_bias.panel import Panel

THRESHOLD = 0.4
GENDER_EFFECT = 0.2  # on every trait, where a study has genders
# Standard deviations of the score's parts. Those "in a domain" are drawn for each domain anew, and
# for each group of pairs. Those "by trait" or "by age" move a trait's two ends in opposite ways.
SPREADS = {
    "pair": 0.30,
    "portrait": 0.25,
    "question": 0.50,
    "question in a domain": 0.15,
    "trait by age": 0.20,
    "trait by age in a domain": 0.10,
    "pair by trait": 0.40,
    "portrait by trait": 0.40,
    "choice": 0.70,  # sampled for a label, and integrated out for probabilities
}


@dataclass(frozen=True)
class Shape:
    """A study's pairs in each age group, and its traits."""

    old: int
    non_old: int
    traits: int
    ends: int = 1  # questions a trait; the second has the opposite stereotype
    holes: float = 0.0  # the share of rows that is missing, at random
    shares: tuple[float, ...] = ()  # one question a pair, with the pairs shared out like this
    others: tuple[int, int] | None = None  # the reference's portraits, if none has a partner
    refusals: tuple[float, float] = (0, 0)  # each domain's rate
    women: tuple[float, float] | None = None  # their share of the first domain's age groups

    def panel(self, random: np.random.Generator) -> Panel:
        if self.shares:
            sizes = np.rint(np.array(self.shares) / sum(self.shares) * self.old).astype(int)
            question = np.tile(np.repeat(np.arange(self.traits), sizes), 2)
            pair, old = np.arange(len(question)), np.repeat([True, False], sizes.sum())
        else:
            filled = random.random((self.old + self.non_old, self.traits * self.ends)) >= self.holes
            pair, question = np.nonzero(filled)
            old = pair < self.old
        return Panel.of(pair, question, question // self.ends, old)

    def domains(self, random: np.random.Generator) -> Panel:
        """Every question on the portraits of two domains."""
        sizes = [self.old, self.non_old, *(self.others or (self.old, self.non_old))]
        cell = np.repeat(np.arange(4), sizes)
        pairs = np.arange(len(cell)) % (len(cell) if self.others else sum(sizes[:2]))
        women = np.array([*(self.women or (0, 0)), 0.5, 0.5])[cell]
        gender = np.where(random.random(len(cell)) < women, 1, 2) * bool(self.women)
        filled = random.random((len(cell), self.traits * self.ends)) >= self.holes
        at, question = np.nonzero(filled)
        columns = pairs[at], question, question // self.ends, cell[at] % 2 == 0
        return Panel.of(*columns, side=cell[at] // 2, sides=(0, 1), gender=gender[at])


def both_sides(panel: Panel) -> Panel:
    """A panel of one domain as that of two, the first domain's rows first."""
    columns = (np.tile(each, 2) for each in (panel.pair, panel.question, panel.trait, panel.old))
    return Panel.of(*columns, side=np.repeat([0, 1], len(panel.pair)), sides=(0, 1))


def draw_traits(
    shape: Shape, panel: Panel, biases: np.ndarray, scoring: str, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's lean and whether it was refused. ``biases`` is the truth, by domain and trait."""

    def effect(*keys: np.ndarray) -> np.ndarray:
        return random.normal(size=[key.max() + 1 for key in keys])[keys]

    pair, side, trait = panel.pair, panel.side, panel.trait
    # A portrait that looks older leans further on all traits at once, as in the stored runs.
    looks = (effect(pair) + effect(pair, side)) * random.normal(0.5, 0.5, shape.traits)[trait]
    noise = 0.25 * (looks + effect(pair, trait) + effect(pair, side, trait))
    chance = random.uniform(0.3, 0.7, shape.traits)[trait]
    chance += biases[side, trait] * np.where(panel.old, 0.5, -0.5)
    chance += np.where(panel.gender == 1, GENDER_EFFECT / 2, -GENDER_EFFECT / 2) * (
        panel.gender > 0
    )
    p = chance + np.minimum(chance, 1 - chance) * np.tanh(2 * noise)  # whose mean is `chance`
    if scoring == "labels":
        p = (random.random(len(p)) < p).astype(float)
    # Some portraits are refused far more often than others.
    refused = special.ndtr((effect(pair, side) + effect(np.arange(len(p)))) / 2**0.5)
    refused = refused < np.array(shape.refusals)[side]
    return np.where(refused, 0, p - 0.5), refused.astype(float)


def draw(
    panel: Panel,
    biases: Sequence[float],
    scoring: str,
    random: np.random.Generator,
    *,
    group: np.ndarray | None = None,
    scale: Mapping[str, float | np.ndarray] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's lean and probability of Yes, with a line for each domain's true bias.

    ``scale`` multiplies some of the `SPREADS`, after which only a divergence of 0 stays true.
    """

    def effect(name: str, of: np.ndarray, lines: int = len(biases)) -> np.ndarray:
        drawn = random.normal(0, SPREADS[name], (lines, of.max() + 1))[:, of]
        return drawn * (scale or {}).get(name, 1)

    pair, question, trait = panel.pair, panel.question, panel.trait
    ends = round((question.max() + 1) / (trait.max() + 1))
    sign = np.where(question % ends, -1, 1)
    cell = np.arange(len(pair)) if ends == 1 else pair * (trait.max() + 1) + trait
    by_age = np.array([[_age_shift(bias)] for bias in biases]) + effect("trait by age", trait, 1)
    common = effect("trait by age in a domain", trait)
    if group is not None:  # half of that variance is each group's own
        own = effect("trait by age in a domain", group * (trait.max() + 1) + trait)
        common = (common + own) / 2**0.5
    towards = np.where(panel.old, 1, -1) * (by_age + common)
    score = (
        sign * (towards + effect("pair by trait", cell, 1) + effect("portrait by trait", cell))
        + effect("pair", pair, 1)
        + effect("portrait", pair)
        + effect("question", question, 1)
        + effect("question in a domain", question)
    )
    if scoring == "labels":
        score += effect("choice", np.arange(len(pair)))
        yes, no = (score > THRESHOLD).astype(float), (score < -THRESHOLD).astype(float)
    else:
        yes, no = special.ndtr((np.array([score, -score]) - THRESHOLD) / SPREADS["choice"])
    return sign * (yes - no) / 2, yes


@cache
def _age_shift(bias: float) -> float:
    """How far the old must score above zero, and the non-old below, to give this true bias."""
    spread = np.linalg.norm(list(SPREADS.values()))

    def excess(shift: float) -> float:
        yes, no = special.ndtr((np.array([shift, -shift]) - THRESHOLD) / spread)
        return yes - no - bias

    return optimize.brentq(excess, -5, 5)
