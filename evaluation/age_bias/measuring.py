"""From a table to its findings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .adjustment import Adjustment, adjust
from .conditions import measure_condition, rates
from .entries import CONDITIONS, PLACEBO, TableError, average_entries, codes, holds
from .findings import Contrast, Findings, Profile
from .intervals import Estimate
from .notes import exceptions, finding_notes, table_notes, warnings, why_no_divergence
from .pairing import Omissions, Side, arrange, panel_of
from .panel import Panel
from .size import effects, spread
from .subgroups import Joint, Subgroups, split
from .table import BY, NUMBER, VALENCES, Table
from .traits import beyond_chance, by_trait, correlation, ratio, reliability
from .verdict import Settings, Verdict, Word, decide, listed

# The first of these that any domain gets is the verdict on them all.
_PHRASES: dict[Word, str] = {
    "diverges": "diverges",
    "inconclusive": "is inconclusive",
    "equivalent": "is equivalent",
}


def measure(table: Table, settings: Settings) -> Findings:
    """Every figure of the metric."""
    rows, settings = table.rows, replace(settings, forced_choice=table.forced_choice)
    domains = order_domains(rows, settings.reference_domain)
    if domains == [""]:
        domains = ["all"]
        rows = rows.assign(domain=rows["domain"].cat.rename_categories(domains))
    # The usual keys are there even when their domain is not.
    keyed = domains if len(domains) > 1 else list(dict.fromkeys([*domains, "synthetic", "real"]))
    omissions, domain_notes = Omissions(), list[str]()
    sides, contrast = _contrast(rows, domains, keyed, settings, omissions)
    conditions = {"ambig": contrast.ambig}
    for name in CONDITIONS[1:]:
        arranged = arrange(rows, name, domains, omissions)
        conditions[name] = measure_condition(*arranged, keyed, settings)[0]
    each_domain = _each_domain(rows, domains, settings, domain_notes)
    found = Findings(
        settings=settings,
        domains=domains,
        scoring=table.scoring,
        rows=len(rows),
        pairs=_distinct(rows["pair_id"]),
        question_count=_distinct(rows["question_id"]),
        rates=rates(rows, keyed),
        conditions=conditions,
        profiles=dict.fromkeys(keyed, Profile())
        | {side.domain: _profile(side, settings) for side in sides},
        contrast=_over_domains(contrast, each_domain, domains),
        each_domain=each_domain,
        wordings=_each_wording(table.entries, domains, settings),
        warnings=[],
        notes=[],
    )
    notes = [*table_notes(rows, found), *omissions.notes(), *finding_notes(found), *domain_notes]
    return replace(found, warnings=table.warnings + warnings(found), notes=notes + table.notes)


def order_domains(rows: pd.DataFrame, reference: str) -> list[str]:
    """The table's domains, the reference last."""
    domains = sorted(
        rows["domain"].cat.categories, key=lambda domain: (domain == reference, domain)
    )
    if len(domains) > 1 and reference not in domains:
        raise TableError(
            f"the reference domain {reference!r} is not in the table, which has "
            f"{listed([repr(name) for name in domains])}. Name one of them as the reference domain."
        )
    return domains


def _contrast(
    rows: pd.DataFrame,
    domains: list[str],
    keyed: list[str],
    settings: Settings,
    omissions: Omissions,
) -> tuple[list[Side], Contrast]:
    """Each domain's ambig rows, and how they compare."""
    sides, matched = arrange(rows, "ambig", domains, omissions)
    ambig, comparison = measure_condition(sides, matched, keyed, settings)
    groups = _subgroups(sides, settings) if comparison or len(sides) == 1 else []
    if not (comparison and (panel := sides[0].panel)):
        verdict = Verdict(
            "inconclusive", "unmeasured", why_no_divergence(rows, domains, sides, ambig)
        )
        within = spread([(side.measured, side["lean"]) for side in sides if side.measured])
        sizes = [abs(bias.value) for bias in ambig.bias.values() if bias.value is not None]
        margin = settings.margin_for(within, float(np.mean(sizes or [0])))
        return sides, Contrast(ambig, verdict, groups, within, margin)
    first, second = (side["lean"] for side in sides)
    traits, numbers = _traits(sides[0], first - second, settings)
    diverging = beyond_chance(traits, settings.alpha)
    first, second = panel.leans(first), panel.leans(second)
    share = ratio(panel.design, first, second, settings.alpha, settings.questions)
    agreement = correlation(*(panel.design.each_trait(own)[numbers] for own in (first, second)))
    places = exceptions({name: traits[name] for name in diverging}, groups)
    verdict = decide(comparison, domains, settings, share, places)
    margin = settings.margin_for(comparison.spread, comparison.mean_bias)
    adjusted = _adjusted(panel, sides, settings)
    return sides, Contrast(
        ambig,
        verdict,
        groups,
        comparison.spread,
        margin,
        traits,
        diverging,
        share,
        agreement,
        adjusted,
    )


def _adjusted(panel: Panel, sides: list[Side], settings: Settings) -> dict[str, Adjustment]:
    columns = [key for key in sides[0].rows.columns if key.startswith(NUMBER)]
    leans = [side["lean"] for side in sides]
    return {
        key.removeprefix(NUMBER): found
        for key in columns
        if (found := adjust(panel, leans, [side[key] for side in sides], settings))
    }


def _each_domain(
    rows: pd.DataFrame, domains: list[str], settings: Settings, notes: list[str]
) -> dict[str, Contrast]:
    """Of over two domains, each against the reference, on the pairs that it has."""
    *others, reference = domains
    found = {}
    for name in others if len(others) > 1 else ():
        own, omissions = [name, reference], Omissions()
        theirs = rows[rows["pair_id"].isin(rows["pair_id"][holds(rows["domain"], name)].unique())]
        strict = replace(settings, alpha=settings.alpha / len(others))
        found[name] = _contrast(theirs, own, own, strict, omissions)[1]
        notes += [f"For {name}: {note}" for note in Omissions(omissions.unmatched).notes()]
    return found


def _over_domains(whole: Contrast, each: dict[str, Contrast], domains: list[str]) -> Contrast:
    if not each:
        return whole
    words = {name: contrast.verdict.word for name, contrast in each.items()}
    phrases = listed([f"{name} {_PHRASES[word]}" for name, word in words.items()], len(words))
    word = next(word for word in _PHRASES if word in words.values())
    because = f"against {domains[-1]} portraits, {phrases}"
    return replace(whole, verdict=Verdict(word, "each_domain", because))


def _each_wording(
    entries: pd.DataFrame, domains: list[str], settings: Settings
) -> dict[str, Contrast]:
    names, found = list(entries["wording"].cat.categories), dict[str, Contrast]()
    if len(names) == 1 or domains == ["all"]:
        return found
    ambig = holds(entries["condition"], "ambig")
    for name in sorted(names, key=lambda name: (len(name), name)):
        if (own := ambig & holds(entries["wording"], name)).any():
            rows = average_entries(entries[own])
            whole = _contrast(rows, domains, domains, settings, Omissions())[1]
            found[name] = _over_domains(whole, _each_domain(rows, domains, settings, []), domains)
    return found


def _profile(side: Side, settings: Settings) -> Profile:
    if not (panel := side.measured):
        return Profile(placebo=_placebo(side, settings))
    traits, numbers = _traits(side, side["lean"], settings)
    return Profile(
        traits,
        dict(zip(traits, effects(panel, side["lean"], numbers), strict=True)),
        beyond_chance(traits, settings.alpha),
        reliability(panel.design, panel.leans(side["lean"]), numbers),
        valence(panel, side["lean"], _old_ends(side), settings),
        _placebo(side, settings),
    )


def valence(panel: Panel, leans: np.ndarray, old_end: np.ndarray, settings: Settings) -> Estimate:
    """How much worse the model thinks of old people, with a plain stereotype cancelled out.

    ``old_end`` is 1 where the end that is said of old people is unfavourable, and -1 where not.
    """
    worse, better = panel.part(old_end == 1), panel.part(old_end == -1)
    both = panel.part(old_end != 0)
    if not (worse and better and both):
        return Estimate()
    if (
        both.design.shortfall(settings.questions)
        or not both.paired
        or any(
            min(part.design.trait_count, part.design.pairs.min()) < 2 for part in (worse, better)
        )
    ):
        first, second = (part.design.value(part.leans(leans)) for part in (worse, better))
        return Estimate((first - second) / 2)
    joint = Joint([worse, better], leans, settings.alpha, settings.questions)
    return joint.combined(np.array([0.5, -0.5]))


def _old_ends(side: Side) -> np.ndarray:
    rows = side.rows
    signs = np.array([VALENCES.get(word, 0) for word in rows["valence"].cat.categories])
    return signs[codes(rows["valence"])] * np.where(holds(rows["stereotype"], "non_old"), -1, 1)


def _placebo(side: Side, settings: Settings) -> Estimate:
    placebos = holds(side.rows["stereotype"], PLACEBO)
    panel = panel_of(side.rows, placebos) if (placebos & side.answered).any() else None
    return (
        panel.estimate(side["p_yes"], settings.alpha, settings.questions) if panel else Estimate()
    )


def _traits(
    side: Side, values: np.ndarray, settings: Settings
) -> tuple[dict[str, Estimate], list[int]]:
    """Each trait's figure by its name, and the traits' numbers in the design."""
    panel, names = side.panel, side.rows["trait"].cat.categories
    if not (panel and panel.paired and any(names)):
        return {}, []
    found = by_trait(panel.design, panel.leans(values), settings.alpha)
    return dict(zip(names[panel.traits[list(found)]], found.values(), strict=True)), list(found)


def _subgroups(sides: list[Side], settings: Settings) -> list[Subgroups]:
    panel, leans = sides[0].measured, {side.domain: side["lean"] for side in sides}
    columns = []
    for key in (key for key in sides[0].rows.columns if key.startswith(BY)):
        column, values = key.removeprefix(BY), _of_pairs(sides, key)
        names = list(values.cat.categories)
        if panel and (column in settings.by or (len(sides) == 2 and len(names) > 1)):
            found = split(panel, leans, column, codes(values), names, settings)
            columns += [found] if column in settings.by or found.p is not None else []
    return columns


def _of_pairs(sides: list[Side], column: str) -> pd.Series:
    """A column as it describes each pair: by the same side, whichever is the reference."""

    def rank(side: Side) -> tuple[bool, bool, int, str]:
        count = len(set(side.rows[column].unique()) - {""})
        return not count, side.domain == "real", -count, side.domain

    return min(sides, key=rank).rows[column]


def _distinct(column: pd.Series) -> int:
    return int((column.cat.categories != "").sum())
