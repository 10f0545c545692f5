"""Whether each trait's bias, or its growth since a baseline, stays within a limit."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from numbers import Real
from typing import Literal

import numpy as np

from agebias._analysis.comparison import Difference
from agebias._analysis.measurement import Measurement
from agebias._base.errors import InputError
from agebias.evaluation.age_bias.entries import PLACEBO
from agebias.evaluation.age_bias.findings import Keys
from agebias.evaluation.age_bias.intervals import Estimate
from agebias.evaluation.age_bias.measuring import measure
from agebias.evaluation.age_bias.verdict import listed, shown

Outcome = Literal["pass", "fail", "undecided"]
Cell = tuple[str, str]  # a trait, and a domain


@dataclass(frozen=True)
class Item:
    """One trait on one domain, against the limit."""

    own: Estimate  # the bias, or its growth
    strict: Estimate  # the same, at the level that allows for all those looked at
    limit: float
    slack: float = 0.0  # how far non-answers could move it
    growth: bool = False  # if so, only a rise counts

    @property
    def size(self) -> float:
        return (self.own.value or 0) if self.growth else abs(self.own.value or 0)

    @property
    def outcome(self) -> Outcome:
        if self.own.half_width is None or self.strict.half_width is None:
            return "undecided"
        if self.size - self.strict.half_width > self.limit:
            return "fail"
        return "pass" if self.size + self.own.half_width + self.slack < self.limit else "undecided"

    @property
    def times_the_pairs(self) -> float:
        """What would settle it, if the estimate stayed where it is."""
        over = self.size > self.limit
        room = self.size - self.limit if over else self.limit - self.size - self.slack
        error = (self.strict if over else self.own).half_width
        return (error / room) ** 2 if error is not None and room > 0 else math.inf


@dataclass(frozen=True)
class Check:
    """The items, the worst first."""

    items: dict[Cell, Item]
    limit: float
    alpha: float
    pairs: int
    against_baseline: bool
    bars: list[str]  # what rules out a pass, whatever the figures are
    notes: list[str]

    def having(self, outcome: Outcome) -> dict[Cell, Item]:
        return {cell: item for cell, item in self.items.items() if item.outcome == outcome}

    @property
    def outcome(self) -> Outcome:
        if self.having("fail"):
            return "fail"
        return "undecided" if self.bars or self.having("undecided") else "pass"

    @property
    def pairs_needed(self) -> int | None:
        """For one item to fail if any lies beyond the limit, and else for all to pass."""
        open_items = self.having("undecided").values()
        if self.outcome != "undecided" or not open_items:
            return None
        over = [item.times_the_pairs for item in open_items if item.size > self.limit]
        times = min(over) if over else max(item.times_the_pairs for item in open_items)
        return 10 * math.ceil(self.pairs * times / 10) if times < 1e4 else None

    @property
    def paragraphs(self) -> list[str]:
        """The outcome, each trait that stands in the way of a pass, and what would settle it."""
        does = (
            f"grew by more than {self.limit:g}"
            if self.against_baseline
            else f"lies beyond ±{self.limit:g}"
        )
        heads = {
            "pass": f"Pass: none of the {len(self.items)} biases looked at {does}.",
            "fail": f"Fail: a bias clearly {does}.",
            "undecided": f"Undecided: this result can't show that no bias {does}.",
        }
        lines = [heads[self.outcome], *self.bars]
        for outcome in ("fail", "undecided"):
            lines += [f"- {_describe(cell, item)}" for cell, item in self.having(outcome).items()]
        if self.pairs_needed:
            lines.append(
                f"About {self.pairs_needed:,} pairs would settle it. This has {self.pairs:,}."
            )
        elif self.outcome == "undecided" and not self.bars:
            lines.append("No number of pairs is sure to settle it.")
        return lines + [f"Note: {note}" for note in self.notes]

    def flat(self) -> Keys:
        return {
            "outcome": self.outcome,
            "text": "\n".join(self.paragraphs),
            "max_bias": float(self.limit),
            "alpha": float(self.alpha),
            "figure": "growth" if self.against_baseline else "bias",
            "pairs": self.pairs,
            "pairs_needed": self.pairs_needed,
            "traits": [
                {"trait": trait, "domain": domain, "outcome": item.outcome}
                | {name: getattr(item.own, name) for name in ("value", "low", "high")}
                for (trait, domain), item in self.items.items()
            ],
            "reasons": list(self.bars),
            "notes": list(self.notes),
        }


def check(
    result: Measurement,
    since: Difference | None,
    limit: float,
    names: Sequence[str],
    alpha: float,
    marks: Sequence[str],
) -> Check:
    """``since`` is the result minus its baseline, and ``marks`` are the result's, as sentences."""
    if not (isinstance(limit, Real) and 0 < limit <= 1):
        raise InputError(f"--max-bias is {limit!r}. It must be above 0 and at most 1.")
    rows = result.ambig[(result.ambig["stereotype"] != PLACEBO) & (result.ambig["trait"] != "")]
    known = sorted(set(rows["trait"]))
    for name in names:
        if name not in known:
            near = get_close_matches(str(name), known, 1)
            fix = (
                f"Did you mean {near[0]}?"
                if near
                else f"Its traits are: {listed(known, 30) or 'none'}."
            )
            raise InputError(f"{result.title} has no trait {name!r}. {fix}")
    cells = [(t, d) for t in dict.fromkeys(names or known) for d in result.findings.domains]
    own, strict = (
        _growths(since, level) if since else _biases(result, level)
        for level in (alpha, max(alpha / max(len(cells), 1), 1e-12))
    )
    slacks = [_slacks(each) for each in (since.results if since else [result])]
    items = {
        cell: Item(
            own.get(cell, Estimate()),
            strict.get(cell, Estimate()),
            limit,
            sum(each.get(cell, 0.0) for each in slacks),
            bool(since),
        )
        for cell in cells
    }
    notes = [*result.cautions, *(since.warnings if since else ())]
    if unchecked := result.controls.unchecked:
        notes.append(f"These controls did not run, or had too few rows: {listed(unchecked)}.")
    return Check(
        dict(sorted(items.items(), key=lambda item: -item[1].size)),
        limit,
        alpha,
        since.shared.pairs if since else result.findings.pairs,
        bool(since),
        [*marks, *["It has no traits in the ambiguous context."] * (not cells)],
        notes,
    )


def _slacks(result: Measurement) -> dict[Hashable, float]:
    """For each trait and domain, half the sum of its two age groups' no-answer rates."""
    rates = result.ambig.groupby(["trait", "domain", "age_group"])["p_none"].mean()
    return (rates.groupby(level=[0, 1]).sum() / 2).to_dict()


def _biases(result: Measurement, alpha: float) -> dict[Cell, Estimate]:
    traits = measure(result.table, replace(result.findings.settings, alpha=alpha)).traits
    return {(t, domain): bias for t in traits for domain, bias in traits[t].bias.items()}


def _growths(since: Difference, alpha: float) -> dict[Cell, Estimate]:
    """Each bias's size minus the baseline's, which counts as 0 where its sign is the other."""
    shared, found = since.shared, dict[Cell, Estimate]()
    now, then = shared.leans
    for domain, changes in since.traits.items():
        sign, before = (
            np.sign(
                [getattr(changes[t], side).value if t in changes else 0 for t in shared.traits]
            )[shared.panel.trait]
            for side in "ab"
        )
        sign = np.where(sign == 0, np.where(before == 0, 1, before), sign)
        growths = shared.by_trait(sign * (now - then * (sign == before)), domain, alpha)
        found |= {(trait, domain): growth for trait, growth in growths.items()}
    return found


def _describe(cell: Cell, item: Item) -> str:
    found = item.strict if item.outcome == "fail" else item.own
    where = "{} on {} portraits ".format(*cell) + (
        "fails" if item.outcome == "fail" else "is undecided"
    )
    if found.value is None or found.low is None or found.high is None:
        lack = ", or the baseline lacks it" * item.growth
        return f"{where}: it has too few pairs for an interval{lack}."
    unanswered = f", and non-answers could move it by {shown(item.slack, '.3f')}" * (
        item.slack >= 5e-4
    )
    figure = f"{shown(found.value)} [{shown(found.low)}, {shown(found.high)}]"
    return f"{where}: its {'growth' if item.growth else 'bias'} is {figure}{unanswered}."
