"""Which rows can be compared with which, and what had to be left out."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from .entries import PLACEBO, codes, combine, holds
from .panel import Panel
from .table import BY
from .wording import listed

CONFOUNDED = (
    "no gender is found among both the old and the other portraits of every domain, so age can't "
    "be told from gender"
)


@dataclass
class Omissions:
    """What is missing from a table, gathered over its conditions."""

    one_sided: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)
    on_gender: str = ""  # what was done about it, in the first condition that called for it

    def notes(self) -> list[str]:
        """One sentence for each kind of gap."""
        notes = [self.on_gender] if self.on_gender else []
        if count := self.counts["unplaced"]:
            notes.append(f"Rows with no age group, pair or question, left out of bias: {count:,}.")
        if self.one_sided:
            notes.append(
                "Questions that an age group or a domain lacks, in at least one condition: "
                f"{len(self.one_sided):,} ({some(sorted(self.one_sided))}). Their "
                f"{self.counts['one_sided']:,} rows are left out of bias and divergence."
            )
        if count := self.counts["holes"]:
            notes.append(
                f"Holes in the table of portraits by questions: {count:,} of "
                f"{self.counts['cells']:,} over all conditions. The estimates use the rest."
            )
        if self.counts["uneven"]:
            notes.append(
                "The age groups have different mixes of questions, so bias is taken within each "
                "question and then averaged, weighted by the question's rows."
            )
        if self.counts["lopsided"]:
            notes.append("A few questions hold most of the rows, which widens the intervals.")
        return notes


@dataclass(frozen=True)
class Arrangement:
    """One condition's rows, and those of them that each figure rests on."""

    rows: pd.DataFrame
    domains: list[str]  # a domain's place here is its side in the panels
    panels: dict[str, Panel]  # of each domain that has a bias, with or without answers
    joint: Panel | None  # of two domains that can be compared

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
    def measured(self) -> dict[str, Panel]:
        """The panels that hold an answer."""
        return {name: own for name, own in self.panels.items() if self.answered[own.used].any()}

    @property
    def compared(self) -> Panel | None:
        """The joint panel, if both of its sides hold an answer."""
        return self.joint if len(self.measured) == 2 else None

    def partners(self) -> tuple[np.ndarray, np.ndarray]:
        """The places of two domains' rows that share a pair and a question, placebos aside."""
        wanted = ~(holds(self.rows["pair_id"], "") | holds(self.rows["stereotype"], PLACEBO))
        wanted &= ~holds(self.rows["question_id"], "") & (len(self.domains) == 2)
        first, second = (
            np.flatnonzero(wanted & holds(self.rows["domain"], self.domains[at])) for at in (0, -1)
        )
        _, here, there = np.intersect1d(self["cell"][first], self["cell"][second], True, True)
        return first[here], second[there]


def arrange(
    rows: pd.DataFrame, condition: str, domains: list[str], omissions: Omissions
) -> Arrangement:
    """Two domains are measured on what both were asked, if anything, and others each alone."""
    asked = holds(rows["condition"], condition) & (sides_of(rows, domains) >= 0)
    rows = rows if asked.all() else rows.take(np.flatnonzero(asked))
    wanted = ~holds(rows["stereotype"], PLACEBO)
    joint = panel_of(rows, wanted, domains, domains) if len(domains) == 2 else None
    if joint and joint.paired:
        _count_omissions(rows, wanted, joint, domains, omissions)
        panels = {name: joint.only(side) for side, name in enumerate(domains)}
        return Arrangement(rows, domains, panels, joint)
    panels = {}
    for name in domains:
        if panel := panel_of(rows, wanted, domains, [name]):
            _count_omissions(rows, wanted, panel, domains, omissions)
            panels[name] = panel
    return Arrangement(rows, domains, panels, None)


def panel_of(
    rows: pd.DataFrame, among: np.ndarray, domains: list[str], chosen: list[str]
) -> Panel | None:
    """The panel of some of one condition's rows, in the ``chosen`` ones of the domains."""
    unknown = holds(rows["pair_id"], "")
    gender = rows[BY + "gender"]
    return Panel.of(
        np.arange(len(rows)) if unknown.all() else codes(rows["pair_id"]),
        codes(rows["question_id"]),
        codes(rows["trait"]),
        holds(rows["age_group"], "old"),
        among & _placed(rows),
        side=sides_of(rows, domains),
        sides=[domains.index(name) for name in chosen],
        gender=np.where(holds(gender, ""), 0, codes(gender) + 1),
        paired=not unknown.all(),
    )


def sides_of(rows: pd.DataFrame, domains: list[str]) -> np.ndarray:
    """The place of each row's domain among these, or -1."""
    return codes(rows["domain"].cat.set_categories(domains))


def confounded(rows: pd.DataFrame, domains: list[str]) -> bool:
    """Whether some domain and the reference, which is the last, have no gender in all cells."""
    known = rows[["domain", "age_group", BY + "gender"]].drop_duplicates().astype(str)
    shared = {}
    for domain, own in known[known["age_group"] != ""].groupby("domain"):
        genders = [set(each) for _, each in own.groupby("age_group")[BY + "gender"]]
        if len(genders) == 2 and any(set.union(*genders)):
            shared[domain] = set.intersection(*genders)
    return any(not own & shared.get(domains[-1], own) for own in shared.values())


def _count_omissions(
    rows: pd.DataFrame, wanted: np.ndarray, panel: Panel, domains: list[str], omissions: Omissions
) -> None:
    wanted, placed, design = wanted & np.isin(panel.side, panel.sides), _placed(rows), panel.design
    asked = np.bincount(panel.question[panel.used], minlength=panel.question.max() + 1) > 0
    one_sided = wanted & placed & ~asked[panel.question]
    omissions.counts["unplaced"] += int((wanted & ~placed).sum())
    omissions.counts["one_sided"] += int(one_sided.sum())
    omissions.one_sided.update(rows["question_id"][one_sided].unique())

    by_age = [np.bincount(design.trait[design.group == group]) for group in (0, 1)]
    omissions.counts["uneven"] += not np.allclose(*(each / each.sum() for each in by_age))
    omissions.counts["lopsided"] += design.lopsided
    if not design.nested and design.trait_count > 1:
        cells = int(design.sizes.sum() * asked.sum())
        omissions.counts["cells"] += cells
        omissions.counts["holes"] += cells - int(panel.used.sum())
    if not omissions.on_gender:
        everyone = combine(panel.pair, panel.side)[wanted & placed & ~one_sided]
        left_out = len(np.unique(everyone)) - int(design.sizes.sum())
        omissions.on_gender = _gender_note(panel, domains, left_out)


def _gender_note(panel: Panel, domains: list[str], left_out: int) -> str:
    sentences = []
    if panel.by_gender:
        sentences.append(
            "The groups of portraits differ in their mix of genders, so old and younger people "
            "were compared within each gender."
        )
    if panel.by_gender and left_out:
        sentences.append(f"Portraits of a gender that some group lacks, left out: {left_out:,}.")
    own = {domains[side]: panel.gender[panel.used & (panel.side == side)] for side in panel.sides}
    if 0 < len(unknown := [name for name, genders in own.items() if not genders.any()]) < len(own):
        sentences.append(
            f"The {listed(unknown)} portraits have no genders, so their bias is not adjusted for "
            "gender. Add a gender column, unless both age groups have the same mix."
        )
    return " ".join(sentences)


def _placed(rows: pd.DataFrame) -> np.ndarray:
    named = _named(rows["question_id"]) & _named(rows["pair_id"])
    return named & ~holds(rows["age_group"], "")


def _named(column: pd.Series) -> np.ndarray:
    """The rows that have a value; or all of them, if none has."""
    named = ~holds(column, "")
    return named if named.any() else ~named


def some(names: list[str]) -> str:
    """The first few of a user's names, quoted."""
    return ", ".join(repr(name[:40]) for name in names[:3]) + (", ..." if len(names) > 3 else "")
