"""What a design is too small to show, and how many portraits would settle a result's verdict."""

from collections import Counter
from collections.abc import Sequence

from agebias._analysis.measurement import Measurement
from agebias.dataset._rows import Row
from agebias.evaluation.age_bias.entries import AGE_GROUPS, PLACEBO
from agebias.evaluation.age_bias.findings import Keys
from agebias.evaluation.age_bias.intervals import FEWEST_TO_JUDGE
from agebias.evaluation.age_bias.planning import FEWEST_FOR_EQUIVALENCE, Need
from agebias.evaluation.age_bias.verdict import Reason, Verdict
from agebias.evaluation.age_bias.wording import pictures

_NO_COUNT: dict[Reason, str] = {
    "non_answers": "Fewer non-answers would settle it; more portraits may not.",
    "in_places": "The domains differ in places, so more portraits can't make them equivalent.",
    "no_bias": "Without a clear bias there is nothing to plan from.",
    "no_strength": "Put every question to every portrait, as `faces` and `traits` do.",
    "too_small": "This is too small to plan from. Run more portraits and questions first.",
    "unmeasured": "More portraits would not change that.",
}


def what_it_can_show(rows: Sequence[Row]) -> str:
    """What a design of two domains is too small for, if anything, before any prompt is asked."""
    asked = (row for row in rows if row.condition == "ambig" and row.stereotype != PLACEBO)
    portraits = {(row.domain, row.age_group, row.image_path) for row in asked}
    sizes = Counter((domain, age_group) for domain, age_group, _ in portraits)
    if len(domains := {domain for domain, _ in sizes}) < 2:
        return ""
    fewest = min(sizes[domain, age_group] for domain in domains for age_group in AGE_GROUPS)
    if fewest < FEWEST_TO_JUDGE:
        return (
            f"This is too few for a verdict, which takes {FEWEST_TO_JUDGE} portraits in each age "
            f"group of each domain. The smallest has {fewest}."
        )
    if fewest < FEWEST_FOR_EQUIVALENCE:
        return (
            "This can show a large difference between the domains, but not that they are "
            f"equivalent, which takes {FEWEST_FOR_EQUIVALENCE} portraits in each age group of "
            f"each. The smallest has {fewest}."
        )
    return ""


def plan(result: Measurement) -> Keys:
    """The keys of `agebias power --json`. Of over two domains, the most that any one needs."""
    found = result.findings
    contrasts = found.each_domain or {found.domains[0]: found.contrast}
    verdicts = {name: contrast.verdict for name, contrast in contrasts.items()}
    paragraphs = [
        f"{verdict.word.capitalize()}: {verdict.because}. "
        + _advice(verdict, name, found.domains[-1])
        for name, verdict in verdicts.items()
    ]
    needs = [verdict.need for verdict in verdicts.values() if verdict.need]
    need = max(needs, key=lambda each: each.each or 0, default=Need())
    return {
        "verdict": found.contrast.verdict.word,
        "portraits": need.each,
        "portraits_alone": need.alone,
        "text": "\n".join(paragraphs),
    }


def _advice(verdict: Verdict, domain: str, reference: str) -> str:
    if verdict.word != "inconclusive":
        return "That is settled, and needs no more portraits."
    if not verdict.need:
        return _NO_COUNT[verdict.reason]
    if verdict.need.alone:
        alone = f"it would take about {verdict.need.alone:,} {pictures(domain)} in each age group"
    else:
        alone = f"no number of {pictures(domain)} would do"
    return (
        f"With the {pictures(reference)} as they are, {alone}. These counts assume that the "
        "estimates stay where they are, so they give about an even chance."
    )
