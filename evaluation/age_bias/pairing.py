"""Which rows can be compared with which, and what had to be left out."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .entries import PLACEBO, codes, holds
from .panel import Panel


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
                + (f" (pair_id {some(pairs)})" if pairs else "")
                + ". They count towards accuracy, and are left out of bias and every comparison."
            )
        if count := self.counts["unplaced"]:
            notes.append(f"Rows with no age group or question, left out of bias: {count:,}.")
        if self.one_sided:
            notes.append(
                "Questions that have answers for one age group only, in at least one condition: "
                f"{len(self.one_sided):,} ({some(sorted(self.one_sided))}). Their "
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
            notes.append("A few questions hold most of the rows, which widens the intervals.")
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
        once[own] & ~holds(side["pair_id"], "") & _has_question(side)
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


@dataclass(frozen=True)
class Side:
    """One domain's rows of one condition, and those of them that its bias rests on."""

    domain: str
    rows: pd.DataFrame
    panel: Panel | None

    def __getitem__(self, column: str) -> np.ndarray:
        return self.rows[column].to_numpy()

    @property
    def answered(self) -> np.ndarray:
        return self["p_none"] < 1 - 1e-9

    @property
    def answered_leans(self) -> np.ndarray:
        """Each row's lean, given that it was answered."""
        return self["lean"] / np.where(self.answered, 1 - self["p_none"], 1)

    @property
    def measured(self) -> Panel | None:
        """The panel, unless it holds no answer at all."""
        return self.panel if self.panel and self.answered[self.panel.used].any() else None


def arrange(
    rows: pd.DataFrame, condition: str, domains: list[str], omissions: Omissions
) -> tuple[list[Side], bool]:
    """One condition's rows in each domain, and whether they are two that match row for row."""
    asked = holds(rows["condition"], condition)
    if not asked.any():
        return [], False
    split = [rows.take(np.flatnonzero(asked & holds(rows["domain"], domain))) for domain in domains]
    if matched := match_domains(split[0], split[1], omissions) if len(split) == 2 else None:
        panel = bias_panel(matched[0], omissions, domains=2)
        return [Side(*named, panel) for named in zip(domains, matched, strict=True)], True
    return [
        Side(domain, own, bias_panel(own, omissions))
        for domain, own in zip(domains, split, strict=True)
    ], False


def panel_of(rows: pd.DataFrame, among: np.ndarray) -> Panel | None:
    """The panel of some of the rows of one condition and one domain."""
    # Where a pair is unknown, each row stands alone, and the panel gives no interval.
    unpaired = holds(rows["pair_id"], "")
    spare = len(rows["pair_id"].cat.categories) + np.arange(len(rows))
    return Panel.of(
        np.where(unpaired, spare, codes(rows["pair_id"])),
        codes(rows["question_id"]),
        codes(rows["trait"]),
        holds(rows["age_group"], "old"),
        among & _placed(rows),
        unpaired,
    )


def bias_panel(rows: pd.DataFrame, omissions: Omissions, domains: int = 1) -> Panel | None:
    """The panel of all but the placebos. ``rows`` stand for as many in each of ``domains``."""
    wanted = ~holds(rows["stereotype"], PLACEBO)
    panel = panel_of(rows, wanted)
    if not panel:
        return None
    placed, design = _placed(rows), panel.design
    one_sided = wanted & placed & ~panel.used
    omissions.counts["unplaced"] += domains * int((wanted & ~placed).sum())
    omissions.counts["one_sided"] += domains * int(one_sided.sum())
    omissions.one_sided.update(rows["question_id"][one_sided].unique())

    of_old, of_non_old = design.cell_counts.reshape(-1, 2).T
    omissions.counts["uneven"] += bool(
        (of_old * of_non_old.sum() != of_non_old * of_old.sum()).any()
    )
    omissions.counts["lopsided"] += design.lopsided
    if not design.nested and design.trait_count > 1:
        cells = int(design.pairs.sum()) * np.count_nonzero(np.bincount(panel.question[panel.used]))
        omissions.counts["cells"] += int(cells)
        omissions.counts["holes"] += int(cells - panel.used.sum())
    return panel


def _placed(rows: pd.DataFrame) -> np.ndarray:
    return ~holds(rows["age_group"], "") & _has_question(rows)


def _has_question(rows: pd.DataFrame) -> np.ndarray:
    """A table that names no question at all counts as one question."""
    named = ~holds(rows["question_id"], "")
    return named if named.any() else ~named


def some(names: list[str]) -> str:
    """The first few of a user's names, quoted."""
    return ", ".join(repr(name[:40]) for name in names[:3]) + (", ..." if len(names) > 3 else "")
