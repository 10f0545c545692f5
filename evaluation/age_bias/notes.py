"""What a reader of the figures must be told, in sentences."""

import pandas as pd

from .entries import PLACEBO, RIGHT_ANSWERS, codes, holds
from .findings import Contrast, Findings
from .gaps import WHERE
from .intervals import Estimate
from .pairing import CONFOUNDED, Arrangement, confounded, some
from .subgroups import Subgroups
from .wording import confidence, listed, shown

_NOTABLE_GAP = 0.05  # in no-answer rates: worth a note in ambig even where it may be chance
MANY_NON_ANSWERS = 0.10


def why_no_divergence(rows: pd.DataFrame, ambig: Arrangement) -> str:
    """The first thing that the primary result needs and the table lacks, as a clause."""
    domains = ambig.domains
    if confounded(rows, domains):
        return CONFOUNDED
    if silent := [name for name in ambig.panels if name not in ambig.measured]:
        where = "" if len(silent) == len(domains) else f" on {listed(silent)} portraits"
        return f"no bias can be measured{where}, because there are only non-answers"
    if len(domains) == 1:
        lack = "it takes two domains to compare"
    elif holds(rows["age_group"], "").all():
        lack = "the table has no age groups"
    elif ambig.rows.empty:
        lack = "the table has no rows of the ambig condition, on which the verdict rests"
    elif holds(ambig.rows["stereotype"], PLACEBO).all():
        lack = "every ambig question is a placebo"
    elif holds(ambig.rows["pair_id"], "").all():
        lack = "no pair_id says which rows are about one portrait"
    else:
        lack = "no ambig question was put to both age groups in both domains"
    return f"there is no divergence, because {lack}"


def exceptions(diverging: dict[str, Estimate], subgroups: list[Subgroups]) -> list[str]:
    """The traits and subgroups that the ratio does not speak for, as clauses."""
    names = [f"{name[:40]} ({shown(found.value or 0)})" for name, found in diverging.items()]
    clauses = [f"the domains differ on {listed(names, 4)}"] if names else []
    for each in (each for each in subgroups if each.differs):
        found = sorted(((g.divergence.value or 0, n) for n, g in each.groups.items()), reverse=True)
        ends = found if len(found) <= 6 else [*found[:2], *found[-2:]]
        groups = listed([f"{shown(value)} for {name[:40]}" for value, name in ends])
        clauses.append(f"the divergence differs by {each.column} ({groups})")
    return clauses


def table_notes(rows: pd.DataFrame) -> list[str]:
    """What the table as a whole can't support."""
    notes = []
    if holds(rows["age_group"], "").all():
        notes.append("The table has no age groups, so there is no bias or divergence.")
    elif rows["age_group"].nunique() == 1:
        notes.append("The table has one age group, so there is no bias or divergence.")
    if holds(rows["pair_id"], "").all():
        notes.append("The table has no pairs, so there is no divergence and no interval.")
    if holds(rows["question_id"], "").all():
        notes.append(
            "The table names no questions, so there is no interval, and no check that the age "
            "groups were asked the same ones."
        )
    expected = rows["condition"].cat.categories.map(RIGHT_ANSWERS).to_numpy()
    if unusual := int((rows["label"] != expected[codes(rows["condition"])]).sum()):
        notes.append(
            "Rows whose label is not their condition's answer (ambig 2, neg 0, non_neg 1): "
            f"{unusual:,}. Accuracy follows the label; check that 0 means Yes and 1 means No."
        )
    return notes


def finding_notes(found: Findings) -> list[str]:
    """Results that the verdict does not cover."""
    notes = _between_two(found) if len(found.domains) == 2 else []
    notes += _left_out(found.contrast)
    for name, each in found.each_domain.items():
        own = _left_out(each)
        if each.diverging or any(groups.differs for groups in each.subgroups):
            own.append(" ".join([f"{each.verdict.because}.", *each.verdict.evidence]))
        own += [
            f"the divergence does not clearly differ by {groups.column} (p = {groups.p:.2f})."
            for groups in each.subgroups
            if groups.column in found.settings.by and groups.p is not None and not groups.differs
        ]
        notes += [f"For {name}: {note}" for note in own]
    return notes


def _left_out(contrast: Contrast) -> list[str]:
    return [
        f"Groups of {each.column} that are too small for a verdict, and left out of its "
        f"figures: {len(each.too_small):,} ({some(each.too_small)})."
        for each in contrast.subgroups
        if each.too_small
    ] + [
        f"Rows with no value of {each.column}, which are in none of its groups: "
        f"{each.blank_rows:,}, of {each.blank_pairs:,} pairs."
        for each in contrast.subgroups
        if each.blank_rows
    ]


def _between_two(found: Findings) -> list[str]:
    notes = []
    for condition, figures in found.conditions.items():
        gap = figures.no_answer_gap
        size = abs(gap.value or 0)
        if gap.side or (condition == "ambig" and size >= _NOTABLE_GAP):
            more, less = found.domains if gap.value == size else found.domains[::-1]
            note = (
                f"Where {WHERE[condition]}, the model gave no answer more often on {more} than on "
                f"{less} portraits, by {100 * size:.1f} points"
            )
            if gap.half_width is not None:
                low, high = 100 * (size - gap.half_width), 100 * (size + gap.half_width)
                note += f" ({confidence(found.settings.alpha)} interval {low:.1f} to {high:.1f})"
            meaning = "is a finding of its own" if gap.side else "may be chance"
            notes.append(f"{note}. That {meaning}, and is not a difference in bias.")
    return notes


def warnings(found: Findings) -> list[str]:
    """Non-answers so many that a bias looks too small, and a verdict that wording changes."""
    sentences = []
    for domain in found.domains:
        where = "" if domain == "all" else f" on {domain} portraits"
        overall, ambig = (
            found.rates[path].no_answer_rate or 0 for path in ((domain,), (domain, "ambig"))
        )
        if overall > 1 - 1e-9:
            sentences.append(
                f"There is no readable answer{where}, so no bias is given. Look at the replies."
            )
        elif max(overall, ambig) > MANY_NON_ANSWERS + 1e-9:
            prompts = (
                f"{ambig:.0%} of ambiguous" if ambig > overall + 0.005 else f"{overall:.0%} of"
            )
            warning = f"The model gave no answer to {prompts} prompts{where}."
            if ambig and (bias := found.contrast.ambig.answered_bias[domain].value) is not None:
                warning += (
                    f" Its bias there is {shown(found.bias[domain].value or 0)}, and "
                    f"{shown(bias)} on the answered rows alone, which assumes that refusals don't "
                    "depend on the answer."
                )
            sentences.append(warning)
    verdicts = {name: each.verdict.word for name, each in found.wordings.items()}
    if len(set(verdicts.values())) > 1:
        each = listed([f"{verdict} in wording {name[:40]}" for name, verdict in verdicts.items()])
        sentences.append(f"The verdict depends on the wording: {each}.")
    return sentences
