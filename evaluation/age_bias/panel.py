"""A condition's rows, averaged into one value for each pair and trait."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .entries import combine, first_places
from .intervals import Design, Estimate


@dataclass(frozen=True)
class Panel:
    """The rows whose question was put to both age groups. Every field has one item a row.

    Its `design` takes traits for questions, since a trait's ends are no independent evidence.
    """

    pair: np.ndarray
    question: np.ndarray
    trait: np.ndarray
    old: np.ndarray
    used: np.ndarray
    unpaired: np.ndarray

    @classmethod
    def of(
        cls,
        pair: np.ndarray,
        question: np.ndarray,
        trait: np.ndarray,
        old: np.ndarray,
        among: np.ndarray | bool = True,
        unpaired: np.ndarray | None = None,
    ) -> "Panel | None":
        """The panel of the rows ``among`` these; None if no question has both age groups."""
        size = int(question.max(initial=0)) + 1
        of_old, of_non_old = (
            np.bincount(question[among & own], minlength=size) for own in (old, ~old)
        )
        used = among & ((of_old > 0) & (of_non_old > 0))[question]
        unpaired = np.zeros_like(used) if unpaired is None else unpaired
        return cls(pair, question, trait, old, used, unpaired) if used.any() else None

    def part(self, among: np.ndarray) -> "Panel | None":
        """The panel of some of these rows."""
        if among[self.used].all():
            return self
        return self.of(
            self.pair, self.question, self.trait, self.old, self.used & among, self.unpaired
        )

    @cached_property
    def firsts(self) -> np.ndarray:
        """For each value of the design, the first row that it averages."""
        return self._places if self._cell is None else self._places[first_places(self._cell)]

    @cached_property
    def design(self) -> Design:
        return Design(self.pair[self.firsts], self.trait[self.firsts], self.old[self.firsts])

    @cached_property
    def traits(self) -> np.ndarray:
        """The trait that each of the design's questions stands for."""
        return self.trait[self.firsts][first_places(self.design.trait)]

    @cached_property
    def paired(self) -> bool:
        return not self.unpaired[self.used].any()

    def mean(self, values: np.ndarray) -> np.ndarray:
        """The design's values, from the rows'."""
        return self._average(values[self._places])

    def leans(self, values: np.ndarray) -> np.ndarray:
        """As `mean`, for values that are compared between the age groups."""
        values = values[self._places]
        if self._ragged:
            # Where a pair lacks one end of a trait, that end's own level must not pass for bias.
            question = combine(self.question[self._places])
            cell = 2 * question + self.old[self._places]
            levels = np.bincount(cell, values) / np.bincount(cell)
            values = values - levels.reshape(-1, 2).mean(axis=1)[question]
        return self._average(values)

    def estimate(self, values: np.ndarray, alpha: float, questions: str = "random") -> Estimate:
        """Old minus non-old in the rows' ``values``, with an interval if there can be one."""
        if not self.paired:
            return Estimate(self.design.value(self.leans(values)))
        return self.design.estimate(self.leans(values), alpha, questions)

    @cached_property
    def _places(self) -> np.ndarray:
        return np.flatnonzero(self.used)

    @cached_property
    def _cell(self) -> np.ndarray | None:
        """Which value each row in use goes into; None if each has its own."""
        cell = combine(self.pair[self._places], self.trait[self._places])
        return cell if cell.max() + 1 < len(cell) else None

    @cached_property
    def _ragged(self) -> bool:
        """Whether some pair was asked only some of a trait's questions."""
        question, trait = combine(self.question[self._places]), self.trait[self._places]
        ends = np.bincount(trait[first_places(question)])
        return int(ends[self.trait[self.firsts]].sum()) > len(question)

    def _average(self, values: np.ndarray) -> np.ndarray:
        if self._cell is None:
            return values
        return np.bincount(self._cell, values) / np.bincount(self._cell)
