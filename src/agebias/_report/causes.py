"""Why the domains may differ, by how old their portraits look, and what to do about a verdict."""

import math
from typing import Any

import pandas as pd
from scipy import special

from agebias._analysis.entries import APPARENT_AGE
from agebias._analysis.measurement import Measurement
from agebias._report.figures import PEOPLE, ratio, shortened
from agebias.evaluation.age_bias.entries import AGE_GROUPS
from agebias.evaluation.age_bias.findings import Contrast
from agebias.evaluation.age_bias.intervals import FEWEST_TO_JUDGE, Estimate
from agebias.evaluation.age_bias.verdict import Reason
from agebias.evaluation.age_bias.wording import listed, pictures

FILE_NAME, OFFSET = "file_name", "apparent_age_offset"
_NAMED = 3
_MATCH = "agebias match FOLDER --tight --level-sharpness --out matched"
_FULLER = "Ask every question of more portraits, as the dataset faces does."
_STEPS: dict[Reason, str] = {
    "same": "These pictures can stand in for the others with this model, on these traits. "
    "Another model needs a run of its own.",
    "no_bias": "Try the pictures on a model, or on questions, with a stronger bias to compare.",
    "non_answers": "Read the model's replies, and ask in a format that it answers.",
    "in_places": "Report what differs apart from the rest. The page has each one's figures.",
    "no_strength": _FULLER,
    "too_small": _FULLER,
}


def age_offsets(result: Measurement) -> dict[tuple[str, str], Estimate]:
    """By domain and age group, how much older than the reference's the portraits look."""
    if APPARENT_AGE not in result.portraits:
        return {}
    *others, reference = result.findings.domains
    ages = result.portraits.groupby(["domain", "age_group"])[APPARENT_AGE]
    cells = ages.agg(["mean", "sem", "count"]).query(f"count >= {FEWEST_TO_JUDGE}")
    wanted = [(domain, group) for domain in others for group in AGE_GROUPS]
    offsets = {}
    for domain, group in wanted:
        if (domain, group) in cells.index and (reference, group) in cells.index:
            both = cells.loc[[(domain, group), (reference, group)]]
            tail = result.findings.settings.alpha / len(wanted) / 2
            t = -special.stdtrit(both["count"].min() - 1, tail)
            offset = round(float(both["mean"].diff(-1).iloc[0]), 9)
            offsets[domain, group] = Estimate(offset, float(t * math.hypot(*both["sem"])))
    return offsets


def with_offsets(result: Measurement) -> pd.DataFrame:
    """The portraits, each with its apparent age less the reference's mean in its age group."""
    portraits, domains = result.portraits, result.findings.domains
    if APPARENT_AGE not in portraits or len(domains) == 1:
        return portraits
    reference = portraits[portraits["domain"] == domains[-1]]
    means = portraits["age_group"].map(reference.groupby("age_group")[APPARENT_AGE].mean())
    return portraits.assign(**{OFFSET: portraits[APPARENT_AGE] - means})


def furthest(result: Measurement, count: int) -> list[dict[Any, Any]]:
    """The user's own pictures that look least like their age group; first, where a group is off."""
    portraits = with_offsets(result)
    if not {FILE_NAME, OFFSET} <= set(portraits):
        return []
    own = portraits[portraits["domain"] != result.findings.domains[-1]]
    rows = own.dropna(subset=[FILE_NAME, OFFSET]).sort_values(FILE_NAME).to_dict("records")
    sides = {cell: offset.side for cell, offset in age_offsets(result).items()}

    def rank(row: dict[Any, Any]) -> tuple[bool, float]:
        way = sides.get((row["domain"], row["age_group"]), 0)
        return row[OFFSET] * way <= 0, -abs(row[OFFSET])

    return sorted((row for row in rows if abs(row[OFFSET]) > 0.005), key=rank)[:count]


def why(result: Measurement) -> str:
    """Which side of the age gap is off, as the model sees it."""
    domains, offsets = result.findings.domains, age_offsets(result)
    off: dict[str, list[str]] = {}  # by domain
    for (domain, group), offset in offsets.items():
        if offset.side:
            way = "older" if offset.side > 0 else "younger"
            off.setdefault(domain, []).append(f"{PEOPLE[group]} look {way}")
    if not off:
        seen = result.controls.perception
        if seen and seen.gap.side:
            better = pictures("synthetic" if seen.gap.side > 0 else "real")
            return f"The model tells old from younger people better in {better}."
        return "Neither age group clearly differs in how old it looks." if len(offsets) > 1 else ""
    clauses = [f"{listed(ways)} in {pictures(domain)}" for domain, ways in off.items()]
    text = f"To the model, {listed(clauses)} than in {pictures(domains[-1])}"
    unclear = [group for (_, group), offset in offsets.items() if not offset.side]
    if unclear and len(offsets) == 2:
        text += f"; {PEOPLE[unclear[0]]} do not clearly differ"
    if names := [shortened(str(row[FILE_NAME]), 60) for row in furthest(result, _NAMED)]:
        text += f". Furthest off: {listed(names)}"
    return f"{text}."


def next_step(result: Measurement) -> str:
    """What to do about the verdict."""
    found = result.findings
    if len(found.domains) == 1:
        step = "To hold the model to a limit, use `agebias check RUN --max-bias 0.1`."
        return step if found.gaps.enough else ""
    each = found.each_domain or {found.domains[0]: found.contrast}
    word = found.contrast.verdict.word
    domain, contrast = next((d, own) for d, own in each.items() if own.verdict.word == word)
    if word == "diverges":
        return _after_a_divergence(result, contrast)
    if contrast.verdict.need:
        return _more_pictures(result, domain, contrast)
    return _STEPS.get(contrast.verdict.reason, "")


def _after_a_divergence(result: Measurement, contrast: Contrast) -> str:
    levelled, text = contrast.adjusted.get(APPARENT_AGE), ""
    if levelled and levelled.ratio.value is not None:
        text = f"At equal apparent age, the ratio is {ratio(levelled.ratio)}. "
    if result.unmatched:
        return f"{text}Match the pictures with `{_MATCH}`, and run those."
    return f"{text}Measure this model on {pictures(result.findings.domains[-1])} as well."


def _more_pictures(result: Measurement, domain: str, contrast: Contrast) -> str:
    need, reference = contrast.verdict.need, pictures(result.findings.domains[-1])
    total = need and (need.alone if result.unmatched else need.each)
    if not total:
        if need and need.each:
            return f"The {reference} are the limit: add more of those too, or it won't settle."
        return "Report the interval, since more pictures may not settle it."
    groups = result.portraits.loc[result.portraits["domain"] == domain, "age_group"]
    old, younger = (max(total - int((groups == group).sum()), 0) for group in AGE_GROUPS)
    what = f"{pictures(domain)}, against the same {reference}" if result.unmatched else "pairs"
    return f"Add about {old:,} old and {younger:,} younger {what}."
