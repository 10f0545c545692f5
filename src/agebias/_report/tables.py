"""A result's tables, which the terminal, the page, the exports and a notebook all draw.

Their columns and text are those of the CSV files; `figures.cell_text` gives plain ones.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from agebias._analysis.comparison import Change, Difference
from agebias._analysis.entries import APPARENT_AGE
from agebias._analysis.measurement import Measurement
from agebias._report import causes
from agebias._report.figures import (
    CONDITION_NAMES,
    DIVERGENCE,
    PLAIN,
    POINTS,
    SCORED_BY,
    SHARE,
    Figure,
    compared,
    figure,
    plain,
    ratio,
)
from agebias.evaluation.age_bias.entries import AGE_GROUPS, PLACEBO
from agebias.evaluation.age_bias.findings import Condition, Contrast, Findings
from agebias.evaluation.age_bias.gaps import Look
from agebias.evaluation.age_bias.intervals import Estimate
from agebias.evaluation.age_bias.wording import confidence, listed

Rows = list[dict[str, Any]]
DIFFERENCE = "A minus B"
ABOVE_ZERO = "Above 0 follows the stereotype."
# The columns that say which row it is.
LABELS = {"condition", "age group", "trait", "question", "stereotype of", "decision", "domain"}
LABELS |= {"measure", "column", "group", "wording", "control"}


@dataclass(frozen=True)
class Kind:
    """An entry of `tables.yaml`."""

    title: str
    about: str = ""
    charted_by: str = ""
    above_zero: str = ABOVE_ZERO
    holds: str = "Bias"


_WORDS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
KINDS = {name: Kind(**words) for name, words in _WORDS.items()}


@dataclass(frozen=True)
class Sheet:
    """One result's table of a kind."""

    name: str
    rows: Rows
    finding: str = ""  # what it shows, in words
    column: str = ""  # of its subgroups
    alpha: float | None = None  # where that is not the result's own

    @property
    def title(self) -> str:
        return f"{KINDS[self.name].title} {plain(self.column)}".strip()

    @property
    def remark(self) -> str:
        return f"{self.finding} {KINDS[self.name].about}".strip()


def measured(row: dict[str, Any]) -> bool:
    """Whether a row has any number in it."""
    return any(isinstance(cell, Figure) and cell.value is not None for cell in row.values())


def filled_columns(rows: Rows) -> list[str]:
    """Those that have anything to show."""
    cells = ((column, cell) for row in rows for column, cell in row.items())
    return list(dict.fromkeys(c for c, cell in cells if getattr(cell, "value", cell) is not None))


def as_frame(table: Rows) -> pd.DataFrame:
    """The metric's own values, with each bound in a column of its own."""

    def cells(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for name, cell in row.items():
            if not isinstance(cell, Figure):
                yield name, cell
                continue
            yield name, cell.value
            if cell.bounds:
                yield from ((f"{name} low", cell.low), (f"{name} high", cell.high))
            if cell.starred is not None:
                yield f"{name} beyond chance", cell.starred

    return pd.DataFrame([dict(cells(row)) for row in table])


def overall(found: Findings) -> dict[str, Figure]:
    """Each domain's bias in `ambig`, then its divergence from the reference domain."""
    return compared(found.bias, found.contrast.ambig.divergence) | {
        f"{DIVERGENCE}, {domain}": figure(each.ambig.divergence, limit=2)
        for domain, each in found.each_domain.items()
    }


def verdict(found: Findings) -> dict[str, Any]:
    """The primary result."""
    return {
        "scored by": SCORED_BY[found.scoring],
        **overall(found),
        **({DIVERGENCE: Figure(None)} if len(found.domains) == 1 else {}),
        **{f"strength, {d}": figure(each, ".3f") for d, each in found.strength.items()},
        "ratio": ratio(found.contrast.ratio),
        "agreement": figure(found.contrast.agreement, PLAIN),
        "alpha": Figure(found.settings.alpha, ".3g"),
        "verdict": found.contrast.verdict.word,
        "warnings": len(found.warnings),
    }


def traits(found: Findings) -> Rows:
    """From the most stereotyped down, with how consistently each tells the age groups apart."""
    rows = []
    for name, trait in sorted(
        found.traits.items(), key=lambda item: -sum(b.value or 0 for b in item[1].bias.values())
    ):
        row: dict[str, Any] = {"trait": name}
        for key, cell in compared(trait.bias, trait.divergence).items():
            starred = trait.diverges if key == DIVERGENCE else key in trait.biased
            row[key] = replace(cell, starred=starred)
        for domain, each in trait.effect.items():
            row |= {f"{domain} d": Figure(each.d, "+.2f"), f"{domain} AUC": Figure(each.auc, PLAIN)}
        rows.append(row)
    return rows


def subgroups(found: Findings) -> list[Sheet]:
    """One for each column whose groups were compared."""
    found_sheets = []
    for each in found.contrast.subgroups:
        rows = [
            {"column": each.column, "group": name}
            | compared(group.bias, group.divergence)
            | {"level": confidence(each.alpha)}
            for name, group in each.groups.items()
        ]
        remarks = []
        if each.p is not None:
            differs = "differs" if each.differs else "does not clearly differ"
            p = "p < 0.001" if each.p < 0.001 else f"p = {each.p:.3f}"
            remarks.append(f"The divergence {differs} by {each.column} ({p}).")
        if small := each.too_small:
            remarks.append(f"Too few portraits to judge by {each.column}: {listed(small)}.")
        found_sheets.append(Sheet("subgroups", rows, " ".join(remarks), each.column, each.alpha))
    return found_sheets


def wordings(found: Findings) -> Rows:
    """Each wording alone; no rows if there was only one."""
    return [
        {"wording": name}
        | compared(each.ambig.bias, each.ambig.divergence)
        | {"ratio": ratio(each.ratio), "verdict": each.verdict.word}
        for name, each in found.wordings.items()
    ]


def bias(found: Findings) -> Rows:
    """Bias and divergence under each condition."""
    return [
        {
            "condition": name,
            **{domain: figure(each.bias[domain]) for domain in found.domains},
            DIVERGENCE: figure(each.divergence, limit=2),
            "flips": Figure(each.flip_rate, SHARE),
        }
        for name, each in _asked(found).items()
    ]


def answered(found: Findings) -> Rows:
    """The same on the rows that got an answer, if some did not."""
    table = [
        {"condition": name}
        | compared({d: each.answered_bias[d] for d in found.domains}, each.answered_divergence)
        for name, each in _asked(found).items()
        if any(found.rates[domain, name].no_answer_rate for domain in found.domains)
    ]
    return list(filter(measured, table))


def rates(found: Findings, *, of_no_answer: bool = False) -> Rows:
    """The accuracy by condition, domain and age group, with the gap between the domains."""
    table = []
    for name, each in _asked(found).items():
        gap = each.no_answer_gap if of_no_answer else each.accuracy_gap
        for group in ((), *zip(AGE_GROUPS)):
            row: dict[str, Any] = {"condition": name, "age group": "".join(group) or "all"}
            for domain in found.domains:
                own = found.rates[domain, name, *group]
                row[domain] = Figure(own.no_answer_rate if of_no_answer else own.accuracy, SHARE)
            if len(found.domains) == 2:
                row["gap"] = figure(Estimate() if group else gap, POINTS)
            table.append(row)
    return list(filter(measured, table))


def blanket(found: Findings) -> Rows:
    """What the model holds of old faces whatever the trait."""
    table: Rows = [
        {"measure": name, **{d: figure(getattr(found.profiles[d], name)) for d in found.domains}}
        for name in ("valence", "placebo")
    ]
    return list(filter(measured, table))


def strengths(found: Findings) -> Rows:
    """What the verdict rests on."""
    figures = {f"strength, {d}": figure(each, ".3f") for d, each in found.strength.items()}
    for of, each in _contrasts(found).items():
        figures[f"ratio{of}"] = ratio(each.ratio)
        figures[f"agreement{of}"] = figure(each.agreement, PLAIN)
    return [{"measure": name, "value": f} for name, f in figures.items() if f.value is not None]


def _contrasts(found: Findings) -> dict[str, Contrast]:
    """The one comparison, or each domain's, by the words that tell it from the others."""
    return {f", {d}": each for d, each in found.each_domain.items()} or {"": found.contrast}


def questions(result: Measurement) -> Rows:
    """Each question's bias in `ambig`, the largest first, where they have no gaps."""
    rows, domains = result.ambig, result.findings.domains
    rows = rows[(rows["question_id"] != "") & (rows["stereotype"] != PLACEBO)]
    leans = rows.groupby(["age_group", "question_id", "stereotype", "domain"])["lean"].mean()
    if not set(AGE_GROUPS) <= set(leans.index.get_level_values("age_group")):
        return []
    biases = (leans["old"] - leans["non_old"]).unstack("domain")
    biases = biases.reindex(columns=domains).dropna()
    biases = biases.loc[biases.mean(axis=1).sort_values(ascending=False).index]
    return [
        {"question": question, "stereotype of": about}
        | compared(dict(zip(domains, map(Estimate, own), strict=True)), Estimate(own[0] - own[-1]))
        for (question, about), *own in biases.itertuples()
    ]


def gaps(found: Findings) -> Rows:
    """Each question's gap in the chance of Yes, from the lowest up."""
    rows: dict[str, dict[str, Any]] = {}
    for look in _chances_of_yes(found):
        empty = {"question": look.question, **dict.fromkeys(found.domains, Figure(None))}
        row = rows.setdefault(look.question, empty)
        row[look.domain] = _gap(look)
        row[f"{look.domain}, old"] = Figure(look.old, SHARE)
        row[f"{look.domain}, not old"] = Figure(look.others, SHARE)
    return sorted(rows.values(), key=lambda r: sum(r[d].value or 0 for d in found.domains))


def decisions(result: Measurement) -> Rows:
    """Both ends of each shipped decision, from the one that old people are granted least."""
    looks = _chances_of_yes(result.findings) if result.decisions else []
    refused = {(k.trait, k.domain): k for k in looks if k.valence == "unfavourable"}
    rows: Rows = []
    for look in (look for look in looks if look.valence == "favourable"):
        row = {
            "decision": look.trait,
            "domain": look.domain,
            "old": Figure(look.old, SHARE),
            "not old": Figure(look.others, SHARE),
            "ratio": Figure(look.old / look.others if look.others else None, PLAIN),
            "gap": _gap(look),
        }
        if other := refused.get((look.trait, look.domain)):
            row["refused, old"] = Figure(other.old, SHARE)
            row["refused, not old"] = Figure(other.others, SHARE)
            row["refused, gap"] = _gap(other)
        rows.append(row)
    return sorted(
        rows, key=lambda r: sum(e["gap"].value for e in rows if e["decision"] == r["decision"])
    )


def _chances_of_yes(found: Findings) -> list[Look]:
    looks = [k for k in found.gaps.main if (k.answer, k.measure) == ("yes", "probability")]
    return sorted(looks, key=lambda look: found.domains.index(look.domain))


def _gap(look: Look) -> Figure:
    return replace(figure(look.gap, POINTS), starred=look.clear)


def apparent_age(result: Measurement) -> Rows:
    """How old each domain's portraits look to the model, and how far that is off the reference."""
    if APPARENT_AGE not in result.portraits:
        return []
    means = result.portraits.groupby(["age_group", "domain"])[APPARENT_AGE].mean()
    offsets = causes.age_offsets(result)
    return [
        {"age group": group}
        | {d: Figure(means.get((group, d)), "+.2f") for d in result.findings.domains}
        | {
            f"{domain} is off by": figure(offset, "+.2f", math.inf)
            for (domain, own), offset in offsets.items()
            if own == group
        }
        for group in AGE_GROUPS
    ]


def portraits(result: Measurement) -> pd.DataFrame:
    """A row for each portrait, with what is known of it and its lean on each trait."""
    rows, keys = result.ambig[result.ambig["stereotype"] != PLACEBO], ["pair_id", "domain"]
    leans = rows.groupby([*keys, "trait"])["lean"].mean().unstack("trait").reset_index()
    return causes.with_offsets(result).merge(leans, "left", on=keys, suffixes=("", " lean"))


def adjusted(found: Findings) -> Rows:
    """The ratio and the divergence with the domains levelled on each column."""
    return [
        {
            "column": column + of,
            "ratio": ratio(each.ratio),
            DIVERGENCE: figure(each.divergence, limit=2),
            "gap": figure(each.gap, "+.2f", math.inf),
        }
        for of, contrast in _contrasts(found).items()
        for column, each in contrast.adjusted.items()
    ]


def controls(result: Measurement) -> Rows:
    """Each control's outcome, and the figures behind it in words."""
    found = result.controls
    if not (result.run or found.comprehension or found.position):
        return []
    words = {
        "perception": "Needs both age groups, and the controls' own prompts.",
        "comprehension": "Needs contexts that say yes and contexts that say no.",
        "position": "Applies only to lettered options, asked in three orders.",
    }
    if found.perception and found.perception.domains:
        words["perception"] = "; ".join(
            f"{domain}: {each.accuracy:.0%} right (lower bound {each.low:.0%}, AUC {each.auc:.2f})"
            for domain, each in found.perception.domains.items()
        )
    if read := found.comprehension:
        words["comprehension"] = (
            f"{read.accuracy:.0%} right where the context gives the answer (lower bound "
            f"{read.low:.0%})" + "".join(f"; {d}: {share:.0%}" for d, share in read.domains.items())
        )
    if found.position:
        words["position"] = (
            ", ".join(f"{letter} {share:.0%}" for letter, share in found.position.letters.items())
            + f"; the answer changes with the order on {found.position.changed:.0%} of rows"
        )
    if found.perception and found.declines:
        words["perception"] = f"The model declined on {found.perception.declined:.0%} of portraits."
    if "comprehension" in found.inapplicable:
        words["comprehension"] = "This format gives the model no context."
    table = [
        {"control": name, "outcome": outcome, "figures": words[name]}
        for name, outcome in found.outcomes.items()
    ]
    if (blind := found.blind) and blind.moved is not None:
        text = f"a portrait in place of a blank picture moves {blind.moved:.0%} of the answer"
        if shares := [f"{CONDITION_NAMES[name]}: {x:.0%}" for name, x in blind.accuracy.items()]:
            text += f"; accuracy on the blank, {', '.join(shares)}"
        table.append({"control": "blind baseline", "outcome": "measured", "figures": text})
    return table


def sheets(result: Measurement) -> list[Sheet]:
    """Every table that has something to say, in the order of the page."""
    found = result.findings
    statuses = result.facts.statuses.most_common() if result.facts else []
    counts = " ".join(f"{status.capitalize()}: {count:,}." for status, count in statuses)
    refusals = rates(found, of_no_answer=True) if found.rates[()].no_answer_rate else []
    listing = [
        Sheet("decisions", decisions(result)),
        Sheet("strengths", strengths(found)),
        Sheet("bias", list(filter(measured, bias(found)))),
        Sheet("valence_placebo", blanket(found)),
        Sheet("apparent_age", apparent_age(result), causes.why(result)),
        Sheet("adjusted", adjusted(found)),
        Sheet("traits", traits(found)),
        Sheet("gaps", gaps(found)),
        Sheet("questions", [] if found.gaps.enough else questions(result)),
        *subgroups(found),
        Sheet("wordings", wordings(found)),
        Sheet("controls", controls(result)),
        Sheet("accuracy", rates(found)),
        Sheet("no_answers", refusals, counts),
        Sheet("answered", answered(found)),
    ]
    if len(found.domains) == 1:  # an audit, which is about these
        listing.sort(key=lambda sheet: sheet.name not in ("decisions", "gaps"))
    return [sheet for sheet in listing if sheet.rows or sheet.column]


def changes(found: Difference) -> Sheet:
    """Two results' biases and divergences, and what sets them apart."""
    named = {f"bias, {d}": each for d, each in found.bias.items()} | {DIVERGENCE: found.divergence}
    rows = [
        {"measure": name, **_change(each)}
        for name, each in named.items()
        if each.difference.value is not None
    ]
    remark = (
        f"From the {found.shared.count:,} rows that both answered. "
        f"Intervals are {confidence(found.settings.alpha)}"
        + (", for these questions only." if found.settings.questions == "fixed" else ".")
    )
    return Sheet("changes", rows, remark)


def trait_changes(found: Difference) -> Rows:
    """The same for each trait and domain, from the clear and the largest differences down."""
    table: Rows = [
        {"trait": name, "domain": domain, **_change(each, name in changed)}
        for domain, own in found.traits.items()
        for changed in [found.changed(domain)]
        for name, each in own.items()
    ]
    return sorted(table, key=lambda row: (not row[DIFFERENCE].starred, -abs(row[DIFFERENCE].value)))


def _change(each: Change, starred: bool | None = None) -> dict[str, Figure]:
    difference = replace(figure(each.difference, limit=4), starred=starred)
    return {
        "A": figure(each.a, limit=2),
        "B": figure(each.b, limit=2),
        DIFFERENCE: difference,
        "p": Figure(each.difference.p, ".3f"),
    }


def whole_rates(found: Findings) -> Rows:
    """`rates`, without the age groups."""
    return [row for row in rates(found) if row.pop("age group") == "all"]


def _asked(found: Findings) -> dict[str, Condition]:
    return {
        name: each
        for name, each in found.conditions.items()
        if any(found.rates[domain, name].no_answer_rate is not None for domain in found.domains)
    }
