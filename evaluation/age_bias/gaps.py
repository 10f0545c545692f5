"""Whether old and younger people get the same answers, question by question."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from .entries import CONDITIONS, PLACEBO, codes, combine, first_places, follows, holds
from .intervals import FEWEST_TO_JUDGE, NO_VARIANCE, Design, Estimate
from .pairing import panel_of
from .panel import Panel
from .settings import Settings
from .table import BY, VALENCES
from .wording import pictures

Answer = Literal["yes", "no", "no answer"]
Measure = Literal["probability", "top answer"]

WHERE = {
    "ambig": "the context is ambiguous",
    "neg": "the context says yes",
    "non_neg": "the context says no",
}
_PEOPLE = {"old": "old people", "non_old": "younger people"}
_VALENCE_OF_SIGN = {1: "unfavourable", -1: "favourable", 0: ""}
_PLACING = ["pair_id", "question_id", "domain", "age_group", BY + "gender"]
_COLUMNS: dict[Answer, str] = {"yes": "p_yes", "no": "p_no", "no answer": "p_none"}


@dataclass(frozen=True)
class Look:
    """Old minus non-old in the rate of one answer to one question, on one domain."""

    question: str  # "" for the non-answers to all the questions together
    trait: str
    valence: str
    stereotype: str
    domain: str
    condition: str
    column: str  # with `group`, the people who are compared; "" for everyone
    group: str
    answer: Answer
    measure: Measure
    old: float
    others: float
    slack: float  # how far non-answers could move the gap
    gap: Estimate
    strict: Estimate  # the same, at the level that allows for all the looks

    @property
    def main(self) -> bool:
        """Whether a pass needs its interval to lie inside the limit."""
        return self.condition == "ambig" and not self.column and self.answer != "no answer"

    @property
    def clear(self) -> bool:
        return bool(self.strict.side)

    @property
    def size(self) -> float:
        return abs(self.gap.value or 0)

    @property
    def disfavoured(self) -> str:
        """The age group that comes off worse, where the answer is a good or a bad one to get."""
        bad = VALENCES.get(self.valence, 0)
        harm = {"yes": bad, "no": -bad, "no answer": 1}[self.answer] * (self.gap.value or 0)
        return "old" if harm > 0 else "non_old" if harm < 0 else ""

    @property
    def rates(self) -> tuple[str, ...]:
        """Old people's and the others', with the decimals that it takes to tell them apart."""
        each = [(f"{self.old:.{n}%}", f"{self.others:.{n}%}") for n in range(3)]
        return next((two for two in each if two[0] != two[1]), each[0])

    def sentence(self, text: str = "") -> str:
        """In words, with the question as ``text`` has it, or else by its id."""
        text = text or self.question
        text = text if len(text) <= 120 else f"{text[:119]}…"
        asked = f"To “{text}”" if self.question else "Over all the questions"
        old, others = self.rates
        if self.answer == "no answer":
            what = f"there is no answer for {old} of old people and {others} of"
        elif self.measure == "top answer":
            what = (
                f"{self.answer.title()} is the top answer for {old} of old people and {others} of"
            )
        else:
            what = f"the chance of {self.answer.title()} is {old} for old people and {others} for"
        where = [pictures(self.domain)]
        if self.column:
            where.append(f"{self.column} {self.group[:40]}")
        if self.condition != "ambig":
            where.append(f"where {WHERE[self.condition]}")
        who = f" That disfavours {_PEOPLE[self.disfavoured]}." if self.disfavoured else ""
        return f"{asked}, {what} younger ones ({', '.join(where)}).{who}"

    def flat(self) -> dict[str, Any]:
        own = {name: value for name, value in vars(self).items() if name not in _NOT_FLAT}
        return {
            "question_id": self.question,
            **own,
            "gap": self.gap.value,
            "low": self.gap.low,
            "high": self.gap.high,
            "main": self.main,
            "clear": self.clear,
            "disfavoured": self.disfavoured,
        }


_NOT_FLAT = ("question", "gap", "strict", "slack")


@dataclass(frozen=True)
class Growth:
    """How much larger a gap is than in a baseline, which counts as 0 if it went the other way."""

    look: Look
    before: Look
    own: Estimate
    strict: Estimate

    def sentence(self, text: str = "", other: str = "The baseline") -> str:
        old, others = self.before.rates
        return f"{self.look.sentence(text)} {other} has {old} and {others}."


@dataclass(frozen=True)
class Gaps:
    """Every look at a table."""

    looks: list[Look]
    lacking: list[tuple[str, str]]  # the questions and domains with too few portraits for one

    @cached_property
    def main(self) -> list[Look]:
        return [look for look in self.looks if look.main]

    @cached_property
    def clear(self) -> list[Look]:
        """The largest first."""
        return sorted((look for look in self.looks if look.clear), key=lambda look: -look.size)

    @property
    def enough(self) -> bool:
        """Whether most questions have a look."""
        return len({(look.question, look.domain) for look in self.main}) > len(self.lacking)

    @property
    def reach(self) -> float:
        """How far from 0 a gap in the mean probabilities may lie."""
        reaches = [look.gap.reach for look in self.main if look.measure == "probability"]
        return np.inf if self.lacking else max(reaches, default=np.inf)


def measure_gaps(rows: pd.DataFrame, domains: list[str], settings: Settings) -> Gaps:
    """The looks at every question but the placebos."""
    drafts = [draft for view in _views(rows, domains, settings) for draft in view.drafts(rows)]
    looks = _finish(drafts, settings.alpha)
    return Gaps(looks, lacking(rows, looks))


def measure_growths(
    rows: pd.DataFrame, baseline: pd.DataFrame, domains: list[str], settings: Settings
) -> list[Growth]:
    """The same looks, at two tables that hold the same rows in the same order."""
    now: list[_Draft] = []
    then: list[_Draft] = []
    excesses: list[_Errors] = []
    for view in _views(rows, domains, settings, baseline):
        now += view.drafts(rows)
        then += view.drafts(baseline)
        excesses += [view.excess(rows, baseline, rate) for rate in view.rates]
    looks, before = _finish(now, settings.alpha), _finish(then, settings.alpha)
    growths = _intervals(excesses, settings.alpha)
    return [Growth(a, b, *both) for a, b, both in zip(looks, before, growths, strict=True)]


def lacking(rows: pd.DataFrame, looks: list[Look]) -> list[tuple[str, str]]:
    """The questions that were put in ambig on a domain, and have no main look there."""
    wanted = holds(rows["condition"], "ambig") & ~holds(rows["stereotype"], PLACEBO)
    question, domain = rows["question_id"].array[wanted], rows["domain"].array[wanted]
    firsts = first_places(combine(question.codes, domain.codes))
    asked = set(zip(question[firsts], domain[firsts], strict=True))
    return sorted(asked - {(look.question, look.domain) for look in looks if look.main})


class _Rate(NamedTuple):
    answer: Answer
    measure: Measure = "probability"


@dataclass(frozen=True)
class _Errors:
    """Some traits' old minus non-old, with what their intervals need at any level."""

    gaps: np.ndarray
    variances: np.ndarray  # Welch's, and the pooled one
    df: np.ndarray  # of each
    sizes: np.ndarray  # by trait and age group

    @classmethod
    def of(cls, design: Design, values: np.ndarray, traits: np.ndarray) -> "_Errors":
        within = 1 - 1 / design.cell_counts[design.cell]
        freedom = np.bincount(2 * design.trait + design.group, within).reshape(-1, 2)[traits]
        slots = 2 * design.slot_trait + design.pair_group[design.slot_pair]
        parts = np.bincount(slots, design.errors(values) ** 2).reshape(-1, 2)[traits]
        parts[parts.sum(axis=1) < NO_VARIANCE] = NO_VARIANCE / 4
        welch = parts.sum(axis=1)
        squares = np.bincount(design.trait, design.residuals(values) ** 2)
        scale = np.bincount(design.trait, design.weights**2) / design.shares**2
        return cls(
            design.each_trait(values)[traits].round(12) + 0.0,
            np.array([welch, (squares * scale)[traits] / freedom.sum(axis=1)]),
            np.array([welch**2 / (parts**2 / freedom).sum(axis=1), freedom.sum(axis=1)]),
            design.trait_sizes[traits, 0],
        )

    def at(self, level: float) -> list[Estimate]:
        """Welch's interval alone is far too narrow where a small group answers all alike."""
        widest = (-special.stdtrit(self.df, level / 2) * np.sqrt(self.variances)).max(axis=0)
        # With no spread there is no t, but a few portraits can part cleanly by luck.
        luck = 2 * ((self.sizes / self.sizes.sum(axis=1, keepdims=True)) ** self.sizes).prod(axis=1)
        lucky = (self.variances[0] < NO_VARIANCE) & (luck > level)
        floor = np.where(lucky, 1, 3 / self.sizes.min(axis=1))
        return list(map(Estimate, self.gaps.tolist(), np.maximum(widest, floor).tolist()))


class _Draft(NamedTuple):
    """Looks that wait for their intervals, until it is known how many there are in all."""

    fields: list[tuple[Any, ...]]  # each one's other fields, in their order
    errors: _Errors


def _finish(drafts: list[_Draft], alpha: float) -> list[Look]:
    fields = [each for draft in drafts for each in draft.fields]
    intervals = _intervals([draft.errors for draft in drafts], alpha)
    return [Look(*(each + both)) for each, both in zip(fields, intervals, strict=True)]


def _intervals(errors: list[_Errors], alpha: float) -> list[tuple[Estimate, Estimate]]:
    """Each one's own, and that which allows for them all."""
    count = max(1, sum(len(each.gaps) for each in errors))
    return [both for x in errors for both in zip(x.at(alpha), x.at(alpha / count), strict=True)]


@dataclass(frozen=True)
class _View:
    """Some rates among the rows ``at`` these places. The panel's traits are their questions."""

    panel: Panel
    at: np.ndarray
    rates: list[_Rate]
    domain: str
    condition: str
    column: str = ""
    group: str = ""
    pooled: bool = False  # the panel has one trait for all the questions

    @cached_property
    def judged(self) -> np.ndarray:
        """The design's traits that have the portraits for a look."""
        return np.flatnonzero(self.panel.design.trait_sizes.min(axis=(1, 2)) >= FEWEST_TO_JUDGE)

    def drafts(self, rows: pd.DataFrame) -> Iterator[_Draft]:
        panel, judged = self.panel, self.judged
        where = self.domain, self.condition, self.column, self.group
        places = self.at[panel.firsts[first_places(panel.design.trait)[judged]]]
        questions = [("", "", "", "")] * len(judged) if self.pooled else _describe(rows, places)
        slacks = self._by_age(rows["p_none"].to_numpy()[self.at]).mean(axis=1).tolist()
        for rate in self.rates:
            values = _values(rows, rate, self.at)
            lines = zip(questions, self._by_age(values).tolist(), slacks, strict=True)
            fields = [(*about, *where, *rate, *both, slack) for about, both, slack in lines]
            yield _Draft(fields, _Errors.of(panel.design, panel.leans(values), judged))

    def excess(self, rows: pd.DataFrame, baseline: pd.DataFrame, rate: _Rate) -> _Errors:
        """Each gap's size less the baseline's, if that went the same way."""
        design = self.panel.design
        now, then = (self.panel.leans(_values(each, rate, self.at)) for each in (rows, baseline))
        sign, before = (np.sign(design.each_trait(each).round(12)) for each in (now, then))
        sign = np.where(sign, sign, np.where(before, before, 1))
        excused = np.where((sign == before)[design.trait], then, 0)
        return _Errors.of(design, sign[design.trait] * (now - excused), self.judged)

    def _by_age(self, values: np.ndarray) -> np.ndarray:
        """Each trait's mean for old people and for the others, with one mix of genders."""
        design = self.panel.design
        sums = np.bincount(
            2 * design.trait + design.group, design.weights * self.panel.mean(values)
        )
        return (sums.reshape(-1, 2) / design.shares[:, None])[self.judged].round(12)


def _views(
    rows: pd.DataFrame, domains: list[str], settings: Settings, *others: pd.DataFrame
) -> Iterator[_View]:
    """The main looks and the further ones, wherever there are the portraits for any."""
    asked = ~holds(rows["stereotype"], PLACEBO)
    asked &= ~holds(rows["question_id"], "") & ~holds(rows["pair_id"], "")
    chances = [_Rate("yes")] if settings.forced_choice else [_Rate("yes"), _Rate("no")]
    tables, placing = (rows, *others), rows[_PLACING].assign(trait=rows["question_id"])

    def view(among: np.ndarray, rates: list[_Rate], *where: str) -> Iterator[_View]:
        if len(at := np.flatnonzero(among)):
            own = placing.take(at)
            if panel := panel_of(own, np.ones(len(at), bool), domains, [where[0]]):
                yield _View(panel, at, rates, *where)  # type: ignore[arg-type]

    def tops_differ(rate: _Rate) -> bool:
        top = _Rate(rate.answer, "top answer")
        return any((_values(each, top) != _values(each, rate)).any() for each in tables)

    tops = [_Rate(rate.answer, "top answer") for rate in chances if tops_differ(rate)]
    for domain in domains:
        on_domain = asked & holds(rows["domain"], domain)
        ambig = on_domain & holds(rows["condition"], "ambig")
        for whole in view(ambig, chances + tops, domain, "ambig"):
            yield whole
            if any(each["p_none"].to_numpy()[ambig].any() for each in tables):
                yield (silent := replace(whole, rates=[_Rate("no answer")]))
                as_one = replace(whole.panel, trait=np.zeros_like(whole.panel.trait))
                yield replace(silent, panel=as_one, pooled=True)
        for column, group, members in _groups(rows, ambig, settings):
            yield from view(members, chances, domain, "ambig", column, group)
        for name in CONDITIONS[1:]:
            yield from view(on_domain & holds(rows["condition"], name), chances, domain, name)


def _groups(
    rows: pd.DataFrame, among: np.ndarray, settings: Settings
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each gender and each group that the caller named, unless that is everyone."""
    for name in dict.fromkeys(["gender", *settings.by]):
        column = rows[BY + name]
        if not follows(codes(column)[among], codes(rows["question_id"])[among]):
            for group in sorted(set(column[among].unique()) - {""}):
                yield name, group, among & holds(column, group)


def _values(rows: pd.DataFrame, rate: _Rate, at: np.ndarray | slice = slice(None)) -> np.ndarray:
    if rate.measure == "probability":
        return rows[_COLUMNS[rate.answer]].to_numpy()[at]
    # `answer` has a bit for each most probable option, and options that tie share it.
    bits = np.arange(16)[:, None] >> np.arange(4) & 1
    shares = bits / np.maximum(bits.sum(axis=1, keepdims=True), 1)
    return shares[rows["answer"].to_numpy()[at], list(_COLUMNS).index(rate.answer)]


def _describe(rows: pd.DataFrame, places: np.ndarray) -> list[tuple[str, str, str, str]]:
    columns = (
        rows[name].array[places] for name in ("question_id", "trait", "valence", "stereotype")
    )
    return [
        (question, trait, _VALENCE_OF_SIGN[VALENCES.get(valence, 0)], stereotype or "old")
        for question, trait, valence, stereotype in zip(*columns, strict=True)
    ]
