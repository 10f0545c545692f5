"""Which rows can be compared with which, and what had to be left out."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .entries import codes
from .intervals import Design


@dataclass
class Omissions:
    """What is missing from a table, gathered over its conditions."""

    unmatched: list[pd.DataFrame] = field(default_factory=list)
    one_sided: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)

    def notes(self) -> list[str]:
        """One sentence for each kind of gap."""
        notes = []
        if self.unmatched:
            rows = pd.concat(self.unmatched)
            pairs = sorted(set(rows["pair_id"]) - {""})
            notes.append(
                f"Rows with no match in the other domain: {len(rows):,}"
                + (f" (pair_id {_some(pairs)})" if pairs else "")
                + ". They count towards accuracy, and are left out of bias and every comparison."
            )
        if count := self.counts["unplaced"]:
            notes.append(f"Rows with no age group or question, left out of bias: {count:,}.")
        if self.one_sided:
            notes.append(
                "Questions that have answers for one age group only, in at least one condition: "
                f"{len(self.one_sided):,} ({_some(sorted(self.one_sided))}). Their "
                f"{self.counts['one_sided']:,} rows are left out of bias and divergence."
            )
        if count := self.counts["holes"]:
            notes.append(
                f"Holes in the table of pairs by questions: {count:,} of {self.counts['cells']:,} "
                "cells over all conditions. The estimates use the cells that are filled."
            )
        if self.counts["uneven"]:
            notes.append(
                "The age groups have different mixes of questions, so bias is taken within each "
                "question and then averaged, weighted by the question's rows."
            )
        if self.counts["lopsided"]:
            notes.append("A few questions hold most of the rows, so intervals may be too narrow.")
        return notes


def match_domains(
    first: pd.DataFrame, second: pd.DataFrame, omissions: Omissions
) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """Line up one condition's rows of two domains by pair and question; None if none match."""
    cells = first["cell"].to_numpy(), second["cell"].to_numpy()
    size = max(int(own.max(initial=0)) for own in cells) + 1
    once = (np.bincount(cells[0], minlength=size) == 1) & (
        np.bincount(cells[1], minlength=size) == 1
    )
    kept = [
        once[own] & (side["pair_id"] != "").to_numpy() & _has_question(side)
        for own, side in zip(cells, (first, second), strict=True)
    ]
    if not kept[0].any():
        return None
    if kept[0].all() and np.array_equal(*cells):
        return first, second
    if not (kept[0].all() and kept[1].all()):
        omissions.unmatched += [first[~kept[0]], second[~kept[1]]]
    place = np.zeros(size, int)
    place[cells[1]] = np.arange(len(second))
    return first[kept[0]], second.iloc[place[cells[0][kept[0]]]]


def bias_design(
    rows: pd.DataFrame, omissions: Omissions, domains: int = 1
) -> tuple[Design, np.ndarray] | None:
    """The design of the rows whose question was put to both age groups, and which rows those are.

    ``rows`` are of one condition and one domain, and stand for as many in each of ``domains``.
    """
    placed = (rows["age_group"] != "").to_numpy() & _has_question(rows)
    old = (rows["age_group"] == "old").to_numpy()
    question = codes(rows["question_id"])
    size = len(rows["question_id"].cat.categories)
    in_old, in_non_old = (
        np.bincount(question[placed & own], minlength=size) for own in (old, ~old)
    )
    used = placed & ((in_old > 0) & (in_non_old > 0))[question]
    if not used.any():
        return None
    omissions.counts["unplaced"] += domains * int((~placed).sum())
    omissions.counts["one_sided"] += domains * int((placed & ~used).sum())
    omissions.one_sided.update(rows["question_id"][placed & ~used].unique())

    # Where a pair is unknown, each row stands alone, and the caller gives no interval.
    spare = len(rows["pair_id"].cat.categories) + np.arange(len(rows))
    pair = np.where(rows["pair_id"] == "", spare, codes(rows["pair_id"]))
    design = Design(pair[used], question[used], old[used])
    of_old, of_non_old = design.cell_counts.reshape(-1, 2).T
    omissions.counts["uneven"] += bool(
        (of_old * of_non_old.sum() != of_non_old * of_old.sum()).any()
    )
    omissions.counts["lopsided"] += design.shares @ design.shares * design.question_count > 2
    if not design.nested and design.question_count > 1:
        cells = int(design.pairs.sum()) * design.question_count
        omissions.counts["cells"] += cells
        omissions.counts["holes"] += cells - len(design.pair)
    return design, used


def matched_leans(
    matched: tuple[pd.DataFrame, pd.DataFrame], used: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The leans and the no-answer probabilities of the rows in use, one line for each domain."""
    leans, nones = np.array(
        [side[["lean", "p_none"]].to_numpy()[used] for side in matched]
    ).transpose(2, 0, 1)
    return leans, nones


def _has_question(rows: pd.DataFrame) -> np.ndarray:
    """A table that names no question at all counts as one question."""
    named = (rows["question_id"] != "").to_numpy()
    return named if named.any() else ~named


def _some(names: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:3]) + (", ..." if len(names) > 3 else "")
