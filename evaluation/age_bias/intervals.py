"""Estimates whose intervals allow for rows that share a pair or a question."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from .entries import combine, first_places

FEWEST_QUESTIONS = 5
FEWEST_PORTRAITS = 2  # in a cell, for an interval
FEWEST_TO_JUDGE = 5  # in a cell, for a verdict or a test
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


@dataclass(frozen=True)
class Interval:
    """A figure whose bounds need not lie evenly around it. All are None where it is undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def t_estimate(value: float, se: float, df: float, alpha: float) -> Estimate:
    """A figure whose error follows Student's t."""
    half_width = -float(special.stdtrit(df, alpha / 2)) * se
    p = 2 * float(special.stdtr(df, -abs(value) / se))
    return Estimate(
        value, half_width, se, df, p, half_width + float(special.stdtrit(df, POWER)) * se
    )


class Design:
    """Which portrait and trait each value belongs to: at most one value for each of both.

    A portrait is one ``side`` of a ``pair``, and need have no partner. The figure is old minus
    non-old, or without ``old`` the plain mean. It is taken within each trait and ``gender``, and
    summed over the sides, so a difference between them negates one side's values. Every trait must
    be on every side, and every gender of it in both age groups.

    ``counts`` says how many rows each value stands for, and ``portions`` what its cell weighs.
    """

    def __init__(
        self,
        pair: np.ndarray,
        trait: np.ndarray,
        old: np.ndarray | None = None,
        counts: np.ndarray | None = None,
        *,
        side: np.ndarray | None = None,
        gender: np.ndarray | None = None,
        portions: np.ndarray | None = None,
    ) -> None:
        same = np.zeros(len(pair), int)
        self.pair = combine(pair)
        self.trait_ids, self.trait = np.unique(trait, return_inverse=True)
        self.group = same if old is None else np.where(old, 0, 1)
        self.side = same if side is None else np.unique(side, return_inverse=True)[1]
        self.gender = same if gender is None else gender
        self.counts = np.ones(len(pair)) if counts is None else counts
        self.trait_count, self.pair_count = len(self.trait_ids), int(self.pair.max()) + 1
        self.pair_group = self.group[first_places(self.pair)]

        # A kind of portrait is a side, an age group and a gender. A cell is a kind on one trait.
        self.portrait = combine(self.pair, self.side)
        self.kind = combine(self.side, self.group, self.gender)
        self.cell = combine(self.trait, self.kind)
        self.cell_counts = np.bincount(self.cell, self.counts)
        portraits = first_places(self.portrait)
        self.kind_sizes = np.bincount(self.kind[portraits])
        self.sizes = self._tally(portraits)  # by side and age group
        self.freedom = (self.sizes - self._tally(first_places(self.kind))).min(axis=0)

        # A slot is a pair on one trait. Errors are summed within it, so partners' may cancel.
        self.slot = combine(self.pair, self.trait)
        slots = first_places(self.slot)
        self.slot_pair, self.slot_trait = self.pair[slots], self.trait[slots]
        self.slot_ids = pair[slots], trait[slots]
        self.nested = len(slots) == self.pair_count  # each pair has one trait

        # All cells get the same mix of traits and genders, whatever holes the table has.
        self.portions = self._portions() if portions is None else portions
        self.weights = self.portions * self.counts / self.cell_counts[self.cell]
        self.shares = np.bincount(self.trait, self.weights) / self.sizes.size
        self.signs = np.where(self.group, -1.0, 1.0)

    @property
    def fewest(self) -> int:
        """The portraits of the smallest age group on any side."""
        return int(self.sizes.min())

    @property
    def floor(self) -> float:
        """The rule of three: the share of portraits that a sample this small can miss."""
        return 3 / self.fewest

    @property
    def plain(self) -> bool:
        """Whether every value has its partners, and genders are not told apart."""
        return len(self.pair) == len(self.slot_pair) * len(self.sizes) and not self.gender.any()

    def shortfall(self, questions: str, portraits: int = FEWEST_PORTRAITS) -> str | None:
        """Why there can be no interval, if so. Only a claim about further questions needs many."""
        if questions == "random" and self.trait_count < FEWEST_QUESTIONS:
            return (
                f"an interval needs {FEWEST_QUESTIONS} traits or unrelated questions, and this has "
                f"{self.trait_count}"
            )
        for goal, needed in (("an interval", FEWEST_PORTRAITS), ("a verdict", portraits)):
            if self.fewest < needed:
                return (
                    f"{goal} needs {needed} portraits in each age group and one has {self.fewest}"
                )
        if self.kind_sizes.min() < FEWEST_PORTRAITS:
            return f"an interval needs {FEWEST_PORTRAITS} portraits of a gender in each age group"
        return None

    def too_small(self, questions: str) -> str | None:
        """Why there can be no verdict, if so."""
        return self.shortfall(questions, FEWEST_TO_JUDGE)

    @property
    def trait_freedom(self) -> float:
        """One less than the number of equal traits that would tell as much as these."""
        return max(1.0, 1 / float(self.shares @ self.shares) - 1)

    @property
    def lopsided(self) -> bool:
        """Whether a few traits hold most of the rows."""
        return float(self.shares @ self.shares) * self.trait_count > 2

    @cached_property
    def trait_sizes(self) -> np.ndarray:
        """The portraits by trait, side and age group; 0 where a cell is too small to vary."""
        sizes = np.zeros((self.trait_count, *self.sizes.shape), int)
        np.add.at(sizes, (self.trait, self.side, self.group), 1)
        sizes[self.trait[self.cell_counts[self.cell] < FEWEST_PORTRAITS]] = 0
        return sizes

    def each_trait(self, values: np.ndarray) -> np.ndarray:
        """The figure of each trait alone."""
        return np.bincount(self.trait, self.signs * self.weights * values) / self.shares

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """Each value less the mean of its cell."""
        return values - self._cell_means(values)[self.cell]

    def errors(self, values: np.ndarray) -> np.ndarray:
        """What each slot adds to the error of its trait's figure. Their squares sum to Welch's."""
        n = self.cell_counts[self.cell]
        scale = self.portions / self.shares[self.trait] / np.sqrt(n * np.maximum(n - 1, 1))
        return np.bincount(self.slot, self.signs * scale * self.residuals(values))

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
        between_pairs, between_traits, noise = self.variances(values)
        parts, freedom = between_pairs, self.freedom
        if questions == "random" and self.nested:
            parts, freedom = np.array([between_traits]), np.array([self.trait_freedom])
        elif questions == "random":
            parts = np.append(parts, max(0.0, between_traits - noise))
            freedom = np.append(freedom, self.trait_freedom)
        variance = float(parts.sum())
        if variance < NO_VARIANCE:
            return Estimate(value, half_width=self.floor, se=0.0)
        df = 1 / float(((parts / variance) ** 2 / freedom).sum())
        # A variance that rests on a few values is often far too small, and then hides their lack.
        if self.fewest < FEWEST_TO_JUDGE and self.sizes.max() >= 2 * self.fewest:
            df = min(df, self.fewest - 1.0)
        if questions == "random" and self.lopsided:
            df = min(df, self.trait_freedom)
        return t_estimate(value, variance**0.5, df, alpha)

    def variances(self, values: np.ndarray) -> tuple[np.ndarray, float, float]:
        """The figure's variance between pairs (by age group), between traits, and in both.

        These are cluster-robust sums, and a jackknife over traits. When every pair has every
        trait they equal the sample variance of the pairs' means over n, that of the traits'
        figures over T, and the residual mean square over n * T.
        """
        alone, square_scale, product_scale = self._centring
        residuals = np.where(alone, self._from_kind(values), self.residuals(values))
        squares = np.bincount(self.slot, residuals * square_scale) ** 2
        scaled = np.bincount(self.slot, residuals * product_scale)
        pair = self.slot_pair
        products = np.bincount(pair, scaled) ** 2 - np.bincount(pair, scaled**2)
        by_pair = np.bincount(pair, squares) + products
        between_pairs = np.maximum(np.bincount(self.pair_group, by_pair), 0)

        count = self.trait_count
        if count == 1:
            return between_pairs, 0.0, 0.0
        by_trait = self.each_trait(values)
        left_out = self.shares * (self.shares @ by_trait - by_trait) / (1 - self.shares)
        between_traits = (count - 1) * float(left_out.var())
        noise = max(0.0, float(count * squares.sum() - between_pairs.sum()) / (count - 1))
        return between_pairs, between_traits, noise

    def influences(self, values: np.ndarray) -> list[np.ndarray]:
        """What each slot adds to the figure's error, for each of the three `variances`."""
        by_pair = self.residuals(values)
        of_portrait = np.bincount(self.portrait, by_pair) / np.bincount(self.portrait)
        parts = by_pair, self._from_kind(values), by_pair - of_portrait[self.portrait]
        return [np.bincount(self.slot, self.signs * self.weights * part) for part in parts]

    @cached_property
    def _centring(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which values have no peers on their trait, and the two weights of each residual."""
        peers, portraits = np.bincount(self.cell)[self.cell], self.kind_sizes[self.kind]
        alone = (peers == 1) | self.nested
        peers = np.where(alone, portraits, peers)
        # Centring shrinks a residual's square, and its products with the pair's other residuals.
        # These factors undo each; they are the same when the table has no holes.
        growth = peers / (peers - 1)
        return (
            alone,
            self.weights * np.sqrt(growth),
            self.weights * growth * np.sqrt(1 - 1 / portraits),
        )

    def _portions(self) -> np.ndarray:
        """A trait weighs by its rows, and a gender by how precisely it tells the cells apart."""
        shares = np.bincount(self.trait, self.counts) / self.counts.sum()
        kinds, cells = first_places(self.kind), first_places(self.cell)
        variances = np.bincount(self.gender[kinds], 1 / self.kind_sizes)
        precision = 1 / variances[self.gender]
        whole = combine(self.trait, self.side, self.group)
        return shares[self.trait] * precision / np.bincount(whole[cells], precision[cells])[whole]

    def _tally(self, places: np.ndarray) -> np.ndarray:
        counts = np.zeros((self.side.max() + 1, self.group.max() + 1), int)
        np.add.at(counts, (self.side[places], self.group[places]), 1)
        return counts

    def _cell_means(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.cell, self.counts * values) / self.cell_counts

    def _from_kind(self, values: np.ndarray) -> np.ndarray:
        """Each value less the mean of its kind over all the traits."""
        means = np.bincount(self.kind, self.weights * values) / np.bincount(self.kind, self.weights)
        return values - means[self.kind]
