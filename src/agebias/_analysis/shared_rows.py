"""Several results, lined up on the rows that all of them answered."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from agebias._base.errors import InputError
from agebias.evaluation.age_bias.entries import PLACEBO
from agebias.evaluation.age_bias.intervals import Estimate, Interval
from agebias.evaluation.age_bias.panel import Panel
from agebias.evaluation.age_bias.settings import Settings
from agebias.evaluation.age_bias.strength import Strengths
from agebias.evaluation.age_bias.traits import by_trait

_CELL = ["pair_id", "question_id"]
# What must be the same wherever two results give one id.
_DESCRIBED = {
    "age_group": ["pair_id"],
    "source": ["pair_id", "domain"],
    "gender": ["pair_id", "domain"],
    "stereotype": ["question_id"],
}


@dataclass(frozen=True)
class SharedRows:
    """``leans`` has a line for each result, and the panel a side for each domain."""

    domains: list[str]  # the reference last
    panel: Panel
    leans: np.ndarray
    refused: int  # rows that every result was asked, and not every one answered
    traits: Sequence[str] = ()  # their names, by the panel's numbers

    def by_trait(
        self, values: np.ndarray, domain: str, alpha: float, *, test: bool = False
    ) -> dict[str, Estimate]:
        """Each trait's old minus non-old in any sum of the leans."""
        panel = self._sides[domain]
        found = by_trait(panel.design, panel.leans(values), alpha, test=test)
        return {self.traits[number]: each for number, each in found.items()}

    def bias(self, values: np.ndarray, domain: str, settings: Settings) -> Estimate:
        """Old minus non-old in any sum of the leans."""
        return _estimate(self._sides[domain], values, settings)

    def divergence(self, values: np.ndarray, settings: Settings) -> Estimate:
        """The same in the first of two domains, less that in the second."""
        if len(self.domains) != 2:
            return Estimate()
        return _estimate(self.panel, values * self.panel.signs, settings)

    def agreement(self, domain: str, alpha: float) -> Interval:
        """How far two results show the same stereotypes. They take the place of two domains."""
        own = self._sides[domain]
        pair, question, trait, old, used, gender = (
            np.tile(each, 2)
            for each in (own.pair, own.question, own.trait, own.old, own.used, own.gender)
        )
        side = np.repeat([0, 1], len(own.used))
        both = Panel.of(pair, question, trait, old, used, side=side, sides=(0, 1), gender=gender)
        found = both and Strengths.of(both.design, both.leans(self.leans.ravel()), alpha)
        return found.agreement if found else Interval()

    @property
    def count(self) -> int:
        return int(self.panel.used.sum())

    @property
    def pairs(self) -> int:
        return self.panel.design.pair_count

    @cached_property
    def _sides(self) -> dict[str, Panel]:
        return {domain: self.panel.only(side) for side, domain in enumerate(self.domains)}


def _estimate(panel: Panel, values: np.ndarray, settings: Settings) -> Estimate:
    """With an interval only if it can be judged."""
    found = panel.estimate(values, settings.alpha, settings.questions)
    return Estimate(found.value) if panel.design.too_small(settings.questions) else found


def share_rows(tables: Sequence[pd.DataFrame], reference: str) -> SharedRows:
    """Line up tables of plain rows."""
    tables = [
        rows[
            (rows["condition"] == "ambig")
            & (rows["stereotype"] != PLACEBO)
            & (rows[[*_CELL, "age_group"]] != "").all(axis=1)
        ]
        for rows in tables
    ]
    check_same_study(tables)
    indexed = [rows.set_index([*_CELL, "domain"]) for rows in tables]
    leans = pd.concat(
        [rows["lean"] / (1 - rows["p_none"]).where(rows["p_none"] < 1 - 1e-9) for rows in indexed],
        axis=1,
        join="inner",
        keys=range(len(tables)),
    )
    answered = leans.dropna()
    domains = sorted(answered.index.unique("domain"), key=lambda name: (name == reference, name))
    # The coarsest traits, since two ends taken as two questions would narrow the intervals.
    described = min(
        tables, key=lambda rows: rows["trait"].nunique() / max(rows["question_id"].nunique(), 1)
    )
    cells = answered.index.to_frame(index=False).merge(described, on=[*_CELL, "domain"])
    pair, question, trait = (pd.factorize(cells[name])[0] for name in (*_CELL, "trait"))
    panel = Panel.of(
        pair,
        question,
        trait,
        (cells["age_group"] == "old").to_numpy(bool),
        side=pd.Index(domains).get_indexer(pd.Index(cells["domain"])),
        sides=range(len(domains)),
        gender=np.where(cells["gender"] == "", 0, pd.factorize(cells["gender"])[0] + 1),
    )
    if not panel:
        raise InputError(
            "there are no ambig rows, of both age groups, that all of them answered. Rows are "
            "matched by domain, pair_id and question_id: use results on the same dataset."
        )
    return SharedRows(
        [name or "all" for name in domains],
        panel,
        answered.to_numpy(float).T,
        len(leans) - len(answered),
        list(cells["trait"].unique()),
    )


def check_same_study(tables: Sequence[pd.DataFrame]) -> None:
    """Refuse tables of plain rows in which one id means two things."""
    rows = pd.concat(tables)
    for column, key in _DESCRIBED.items():
        given = rows.loc[rows[column] != "", [*key, column]].drop_duplicates()
        clashes = given[given.duplicated(key, keep=False)].sort_values(key)
        if len(clashes):
            first, second = clashes[column].iloc[:2]
            raise InputError(
                f"{key[0]} {clashes[key[0]].iloc[0][:60]!r} has the {column} {first[:60]!r} in one "
                f"place and {second[:60]!r} in another. Use results on the same portraits and "
                "questions."
            )
