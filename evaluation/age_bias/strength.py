"""How strong a bias is on a typical trait, and how two sides compare in that."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from .intervals import FEWEST_TO_JUDGE, Design, Interval

_ROUNDING = 1e-12


@dataclass(frozen=True)
class Term:
    """A figure, and what each portrait adds to its error. Sums of terms keep their covariance."""

    value: float
    errors: np.ndarray  # by side and pair

    def __sub__(self, other: "Term") -> "Term":
        return Term(self.value - other.value, self.errors - other.errors)

    def __mul__(self, factor: float) -> "Term":
        return Term(self.value * factor, self.errors * factor)

    def covariance(self, other: "Term") -> float:
        return float(self.errors.sum(axis=0) @ other.errors.sum(axis=0))

    @property
    def se(self) -> float:
        return self.covariance(self) ** 0.5


@dataclass(frozen=True)
class Strengths:
    """Each side's bias on the traits that count. Of two sides, the second is the reference."""

    design: Design
    counted: np.ndarray  # whether each of the design's traits counts
    biases: np.ndarray  # by side and trait
    errors: np.ndarray  # by side and slot
    alpha: float

    @classmethod
    def of(cls, design: Design, values: np.ndarray, alpha: float) -> "Strengths | None":
        """None if the traits that have enough portraits hold under half of the values."""
        counted = design.trait_sizes.min(axis=(1, 2)) >= FEWEST_TO_JUDGE
        if 2 * counted[design.trait].sum() < len(values):
            return None
        sides = [values * (design.side == side) for side in range(len(design.sizes))]
        biases = np.array([design.each_trait(own) for own in sides])
        return cls(design, counted, biases, np.array([design.errors(own) for own in sides]), alpha)

    @cached_property
    def t(self) -> float:
        """By the smallest cell of any trait that counts, less one for each of its genders."""
        design = self.design
        genders = design.sizes.min(axis=0) - design.freedom
        freedom = (design.trait_sizes[self.counted] - genders).min()
        return -float(special.stdtrit(max(freedom, 1), self.alpha / 2))

    def is_clear(self, term: Term) -> bool:
        """Whether its whole interval lies above 0."""
        return term.value - self.t * term.se > _ROUNDING

    def product(self, d: int, f: int) -> Term:
        """The mean over traits of two sides' biases multiplied, with the noise taken out."""
        design, weights = self.design, self.counted / self.counted.sum()
        noise = (weights[design.slot_trait] * self.errors[d] * self.errors[f]).sum()
        errors = np.zeros((len(self.biases), design.pair_count))
        for own, other in ((d, f), (f, d)):
            slopes = (weights * self.biases[other])[design.slot_trait]
            errors[own] += np.bincount(design.slot_pair, self.errors[own] * slopes)
        return Term(float(weights @ (self.biases[d] * self.biases[f]) - noise), errors)

    @cached_property
    def squares(self) -> list[Term]:
        """Each side's mean squared bias."""
        return [self.product(side, side) for side in range(len(self.biases))]

    @cached_property
    def clear(self) -> list[bool]:
        """Whether each side has a bias at all."""
        return [self.is_clear(square) for square in self.squares]

    @cached_property
    def each(self) -> list[Interval]:
        """Each side's strength."""
        return [
            Interval(*(_root(square.value + way * self.t * square.se) for way in (0, -1, 1)))
            for square in self.squares
        ]

    @cached_property
    def ratio(self) -> Interval:
        """The first side's strength over the second's, with Fieller's bounds."""
        if not self.clear[1]:
            return Interval()

        def excess(one: Term, other: Term) -> float:
            return one.value * other.value - self.t**2 * one.covariance(other)

        # The bounds are the r at which first - r * second is just clear of 0: a quadratic.
        first, second = self.squares
        a, b, c = excess(second, second), excess(first, second), excess(first, first)
        value, reach = first.value / second.value, max(b * b - a * c, 0) ** 0.5
        low, high = min((b - reach) / a, value), max((b + reach) / a, value)
        return Interval(_root(value), _root(low), _root(high))

    @cached_property
    def cosine(self) -> Term | None:
        """The agreement before it is cut to ±1, with its errors by the delta method."""
        if not all(self.clear):
            return None
        shared, (first, second) = self.product(0, 1), self.squares
        scale = (first.value * second.value) ** 0.5
        value = shared.value / scale
        relative = first.errors / first.value + second.errors / second.value
        return Term(value, shared.errors / scale - value * relative / 2)

    @cached_property
    def agreement(self) -> Interval:
        """1 if the sides show the same stereotypes in the same proportions."""
        if not (found := self.cosine):
            return Interval()
        bounds = found.value + np.array([0, -1, 1]) * self.t * found.se
        return Interval(*np.clip(bounds, -1, 1).tolist())

    def slack(self, no_answers: np.ndarray) -> list[float]:
        """How far each side's strength could move, had its non-answers been answers."""
        design = self.design
        halves = design.weights * no_answers / design.shares[design.trait] / 2
        by_trait = np.zeros_like(self.biases)
        np.add.at(by_trait, (design.side, design.trait), halves)
        return np.sqrt((by_trait[:, self.counted] ** 2).mean(axis=1)).tolist()

    def moved(self, side: int, by: float) -> Term:
        """A side's mean squared bias, had its strength been this much higher."""
        square = self.squares[side]
        strength = _root(square.value)
        return Term(square.value + max(strength + by, 0) ** 2 - strength**2, square.errors)


def _root(square: float) -> float:
    return square**0.5 if square > _ROUNDING else 0.0
