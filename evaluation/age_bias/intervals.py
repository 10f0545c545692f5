"""Estimates whose intervals allow for rows that share a pair or a question."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from .entries import combine

FEWEST_QUESTIONS = 5
FEWEST_PAIRS = 2  # in an age group, for an interval
FEWEST_TO_JUDGE = 5  # in an age group, for a verdict or a test
POWER = 0.8
NO_VARIANCE = 1e-20  # below this, a variance is rounding error


@dataclass(frozen=True)
class Estimate:
    """A figure and what is known of its error."""

    value: float | None = None
    half_width: float | None = None
    se: float | None = None
    df: float | None = None
    p: float | None = None
    mde: float | None = None

    @property
    def low(self) -> float | None:
        return (
            None if self.value is None or self.half_width is None else self.value - self.half_width
        )

    @property
    def high(self) -> float | None:
        return (
            None if self.value is None or self.half_width is None else self.value + self.half_width
        )

    @property
    def side(self) -> int:
        """1 or -1 if the whole interval lies on that side of zero, else 0."""
        if self.low is None or self.high is None:
            return 0
        return (self.low > 0) - (self.high < 0)

    @property
    def reach(self) -> float:
        """How far from zero the interval goes; infinite if there is none."""
        return np.inf if self.half_width is None else abs(self.value or 0) + self.half_width


def t_estimate(value: float, se: float, df: float, alpha: float) -> Estimate:
    """A figure whose error follows Student's t."""
    half_width = -float(special.stdtrit(df, alpha / 2)) * se
    p = 2 * float(special.stdtr(df, -abs(value) / se))
    return Estimate(
        value, half_width, se, df, p, half_width + float(special.stdtrit(df, POWER)) * se
    )


class Design:
    """Which pair and which trait each value belongs to: at most one value for each of both.

    With ``old``, the figure is the mean of the old minus the mean of the non-old, taken within
    each question, and every question must have both. Without, it is the plain mean. ``counts``
    says how many rows each value stands for.
    """

    def __init__(
        self,
        pair: np.ndarray,
        trait: np.ndarray,
        old: np.ndarray | None = None,
        counts: np.ndarray | None = None,
    ) -> None:
        self.pair, self.trait = combine(pair), combine(trait)
        self.signs = np.array([1.0] if old is None else [1.0, -1.0])
        self.group = np.zeros(len(pair), int) if old is None else np.where(old, 0, 1)
        self.counts = np.ones(len(pair)) if counts is None else counts
        self.trait_count = int(self.trait.max()) + 1
        self.pair_group = np.zeros(self.pair.max() + 1, int)
        self.pair_group[self.pair] = self.group
        self.pairs = np.bincount(self.pair_group)  # in each age group
        self.nested = len(self.pair_group) == len(pair)  # each pair has one question

        self.cell = self.trait * len(self.signs) + self.group
        self.cell_counts = np.bincount(self.cell, self.counts)
        self.shares = np.bincount(self.trait, self.counts) / self.counts.sum()
        # Both age groups get the same mix of questions, whatever holes the table has.
        self.weights = self.shares[self.trait] * self.counts / self.cell_counts[self.cell]

    @property
    def floor(self) -> float:
        """The rule of three: the share of portraits that a sample this small can miss."""
        return 3 / int(self.pairs.min())

    def shortfall(self, questions: str, pairs: int = FEWEST_PAIRS) -> str | None:
        """Why there can be no interval, if so. Only a claim about further questions needs many."""
        if questions == "random" and self.trait_count < FEWEST_QUESTIONS:
            return (
                f"an interval needs {FEWEST_QUESTIONS} traits or unrelated questions, and this has "
                f"{self.trait_count}"
            )
        for goal, fewest in (("an interval", FEWEST_PAIRS), ("a verdict", pairs)):
            if (count := self.pairs.min()) < fewest:
                return f"{goal} needs {fewest} pairs in each age group and one has {count}"
        return None

    def too_small(self, questions: str) -> str | None:
        """Why there can be no verdict, if so."""
        return self.shortfall(questions, FEWEST_TO_JUDGE)

    @property
    def trait_freedom(self) -> float:
        """One less than the number of equal questions that would tell as much as these."""
        return max(1.0, 1 / float(self.shares @ self.shares) - 1)

    @property
    def lopsided(self) -> bool:
        """Whether a few questions hold most of the rows."""
        return float(self.shares @ self.shares) * self.trait_count > 2

    def each_trait(self, values: np.ndarray) -> np.ndarray:
        """The figure of each question alone."""
        return self._by_question(self._cell_means(values))

    def value(self, values: np.ndarray) -> float:
        """The figure alone."""
        value = float(self.shares @ self.each_trait(values))
        return 0.0 if value**2 < NO_VARIANCE else value

    def estimate(self, values: np.ndarray, alpha: float, questions: str = "random") -> Estimate:
        """The figure, with an interval if the design is large enough for one."""
        if self.shortfall(questions):
            return Estimate(self.value(values))
        return self.interval(values, alpha, questions)

    def interval(self, values: np.ndarray, alpha: float, questions: str) -> Estimate:
        """The figure with its interval, for a caller who knows that there can be one."""
        value = self.value(values)
        between_pairs, between_questions, noise = self.variances(values)
        parts, freedom = between_pairs, self.pairs - 1
        if questions == "random" and self.nested:
            parts, freedom = np.array([between_questions]), np.array([self.trait_freedom])
        elif questions == "random":
            parts = np.append(parts, max(0.0, between_questions - noise))
            freedom = np.append(freedom, self.trait_freedom)
        variance = float(parts.sum())
        if variance < NO_VARIANCE:
            return Estimate(value, half_width=self.floor, se=0.0)
        df = 1 / float(((parts / variance) ** 2 / freedom).sum())
        # A variance that rests on a few values is often far too small, and then hides their lack.
        fewest = int(self.pairs.min())
        if fewest < FEWEST_TO_JUDGE and self.pairs.max() >= 2 * fewest:
            df = min(df, fewest - 1.0)
        if questions == "random" and self.lopsided:
            df = min(df, self.trait_freedom)
        return t_estimate(value, variance**0.5, df, alpha)

    def variances(self, values: np.ndarray) -> tuple[np.ndarray, float, float]:
        """The figure's variance between pairs (by age group), between questions, and in both.

        These are cluster-robust sums, and a jackknife over questions. When every pair has every
        question they equal the sample variance of the pairs' means over n, that of the questions'
        figures over Q, and the residual mean square over n * Q.
        """
        means = self._cell_means(values)
        centre, square_scale, product_scale = self._centring
        group_means = self.shares @ means.reshape(-1, len(self.signs))
        residuals = values - np.append(means, group_means)[centre]
        squares = (residuals * square_scale) ** 2
        scaled = residuals * product_scale
        products = np.bincount(self.pair, scaled) ** 2 - np.bincount(self.pair, scaled**2)
        by_pair = np.bincount(self.pair, squares) + products
        between_pairs = np.maximum(np.bincount(self.pair_group, by_pair), 0)

        count = self.trait_count
        if count == 1:
            return between_pairs, 0.0, 0.0
        by_question = self._by_question(means)
        left_out = self.shares * (self.shares @ by_question - by_question) / (1 - self.shares)
        between_questions = (count - 1) * float(left_out.var())
        noise = max(0.0, float(count * squares.sum() - between_pairs.sum()) / (count - 1))
        return between_pairs, between_questions, noise

    def influences(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What each value adds to the figure's error, for each of the three `variances`."""
        means = self._cell_means(values)
        by_pair = values - means[self.cell]
        by_question = values - (self.shares @ means.reshape(-1, len(self.signs)))[self.group]
        noise = by_pair - (np.bincount(self.pair, by_pair) / np.bincount(self.pair))[self.pair]
        weights = self.weights * self.signs[self.group]
        return weights * by_pair, weights * by_question, weights * noise

    def moments(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The count, the mean and the sum of squares of each question's age groups, old first."""
        means = self._cell_means(values)
        return self.cell_counts, means, np.bincount(self.cell, (values - means[self.cell]) ** 2)

    @cached_property
    def _centring(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which mean each value is compared with, and the two weights of its residual."""
        # The mean of its question and age group; or, where it has no peers, of its age group.
        peers, pairs = np.bincount(self.cell)[self.cell], self.pairs[self.group]
        alone = (peers == 1) | self.nested
        centre = np.where(alone, len(self.cell_counts) + self.group, self.cell)
        peers = np.where(alone, pairs, peers)
        # Centring shrinks a residual's square, and its products with the pair's other residuals.
        # These factors undo each; they are the same when the table has no holes.
        growth = peers / (peers - 1)
        return (
            centre,
            self.weights * np.sqrt(growth),
            self.weights * growth * np.sqrt(1 - 1 / pairs),
        )

    def _cell_means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell, self.counts * values) / self.cell_counts

    def _by_question(self, cell_means: np.ndarray) -> np.ndarray:
        return cell_means.reshape(-1, len(self.signs)) @ self.signs
