"""The rows that can be compared, and how they average to one value for a portrait and trait."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .entries import combine, first_places
from .intervals import FEWEST_PORTRAITS, Design, Estimate


@dataclass(frozen=True)
class Panel:
    """The rows whose question was put to both age groups on all of its ``sides``, the domains.

    Every array has one item a row. The `design` takes traits for questions, since a trait's ends
    are no independent evidence. Where the cells differ in their mix of genders, it compares the age
    groups within each gender, so that gender can't pass for age.
    """

    pair: np.ndarray
    question: np.ndarray
    trait: np.ndarray
    old: np.ndarray
    side: np.ndarray
    gender: np.ndarray  # 0 where it is unknown
    sides: Sequence[int]
    paired: bool  # whether `pair` is known; if not, each row stands alone, with no interval
    used: np.ndarray
    by_gender: Sequence[int] = ()  # the sides on which the genders are told apart
    portions: np.ndarray | None = None  # the weights of the panel that this is one side of

    @classmethod
    def of(
        cls,
        pair: np.ndarray,
        question: np.ndarray,
        trait: np.ndarray,
        old: np.ndarray,
        among: np.ndarray | bool = True,
        *,
        side: np.ndarray | None = None,
        sides: Sequence[int] = (0,),
        gender: np.ndarray | None = None,
        paired: bool = True,
    ) -> "Panel | None":
        """The panel of the rows ``among`` these; None if no question is in every cell."""
        same = np.zeros(len(pair), np.int8)
        side, gender = (same if each is None else each for each in (side, gender))
        used = among & np.isin(side, sides)
        return cls(pair, question, trait, old, side, gender, sides, paired, used)._comparable()

    def part(self, among: np.ndarray) -> "Panel | None":
        """The panel of some of these rows."""
        if among[self.used].all():
            return self
        return replace(self, used=self.used & among, by_gender=(), portions=None)._comparable()

    def only(self, side: int) -> "Panel":
        """One side, with the weights of the whole, so that the sides' figures sum to its own."""
        portions = np.zeros(len(self.used))
        portions[self._places] = self.design.portions[self._value]
        return replace(self, sides=(side,), used=self.used & (self.side == side), portions=portions)

    @cached_property
    def signs(self) -> np.ndarray:
        """What turns the rows' values into the first side's minus the second's."""
        return np.where(self.side == self.sides[0], 1, -1)

    @cached_property
    def firsts(self) -> np.ndarray:
        """For each value of the design, the first row that it averages."""
        return self._places[first_places(self._value)]

    @cached_property
    def design(self) -> Design:
        at = self.firsts
        return Design(
            self.pair[at],
            self.trait[at],
            self.old[at],
            side=self.side[at],
            gender=np.where(np.isin(self.side[at], self.by_gender), self.gender[at] + 1, 0),
            portions=None if self.portions is None else self.portions[at],
        )

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The design's values, from the rows'."""
        return self._average(values[self._places])

    def leans(self, values: np.ndarray) -> np.ndarray:
        """As `mean`, for values that are compared between the age groups."""
        at = self._places
        values = values[at]
        if self._ragged:
            # Where a portrait lacks one end of a trait, that end's level must not pass for bias.
            question = combine(self.question[at], self.side[at])
            cell = 2 * question + self.old[at]
            levels = np.bincount(cell, values) / np.bincount(cell)
            values = values - levels.reshape(-1, 2).mean(axis=1)[question]
        return self._average(values)

    def estimate(self, values: np.ndarray, alpha: float, questions: str = "random") -> Estimate:
        """Old minus non-old in the rows' ``values``, with an interval if there can be one."""
        if not self.paired:
            return Estimate(self.design.value(self.leans(values)))
        return self.design.estimate(self.leans(values), alpha, questions)

    def _comparable(self) -> "Panel | None":
        used = self._in_every_cell(self.question, self.used, self.sides)
        gendered = [side for side in self.sides if self.gender[used & (self.side == side)].any()]
        counts = self._genders(used, gendered)
        mixes = counts / counts.sum(axis=1, keepdims=True)
        if np.allclose(mixes, mixes[:1]):
            return replace(self, used=used) if used.any() else None

        # A gender with a single portrait in some cell has no variance, so it is a last resort.
        fewest = counts.min(axis=0)
        kept = fewest >= np.clip(fewest.max(), 1, FEWEST_PORTRAITS)
        asked = combine(self.question, self.gender)
        alike = self._in_every_cell(asked, used & kept[self.gender], gendered)
        used = np.where(np.isin(self.side, gendered), alike, used)
        used = self._in_every_cell(self.question, used, self.sides)
        return replace(self, used=used, by_gender=gendered) if used.any() else None

    def _in_every_cell(
        self, key: np.ndarray, among: np.ndarray, sides: Sequence[int]
    ) -> np.ndarray:
        """The rows ``among`` these whose key is in both age groups on each of the sides."""
        size = int(key.max(initial=0)) + 1
        everywhere = np.ones(size, bool)
        for side in sides:
            for age in (self.old, ~self.old):
                everywhere &= np.bincount(key[among & age & (self.side == side)], None, size) > 0
        return among & everywhere[key]

    def _genders(self, among: np.ndarray, sides: Sequence[int]) -> np.ndarray:
        """The portraits of each gender, in a line for each side and age group."""
        size = int(self.gender.max(initial=0)) + 1
        counts = []
        for side in sides:
            rows = np.flatnonzero(among & (self.side == side))
            rows = rows[first_places(combine(self.pair[rows]))]
            for age in (self.old, ~self.old):
                counts.append(np.bincount(self.gender[rows[age[rows]]], None, size))
        return np.reshape(counts, (-1, size))

    @cached_property
    def _places(self) -> np.ndarray:
        return np.flatnonzero(self.used)

    @cached_property
    def _value(self) -> np.ndarray:
        """Which of the design's values each row in use goes into."""
        at = self._places
        return combine(self.pair[at], self.side[at], self.trait[at])

    @cached_property
    def _ragged(self) -> bool:
        """Whether some portrait was asked only some of a trait's questions."""
        question, trait = combine(self.question[self._places]), self.trait[self._places]
        ends = np.bincount(trait[first_places(question)])
        return int(ends[self.trait[self.firsts]].sum()) > len(question)

    def _average(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._value, values) / np.bincount(self._value)
