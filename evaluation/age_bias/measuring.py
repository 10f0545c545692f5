"""From a table to its findings."""

from dataclasses import replace

import numpy as np
import pandas as pd

from .adjustment import adjust
from .conditions import measure_condition, rates
from .entries import CONDITIONS, PLACEBO, TableError, average_entries, codes, follows, holds
from .findings import Contrast, Findings, Profile
from .gaps import measure_gaps
from .intervals import Estimate, Interval
from .notes import exceptions, finding_notes, table_notes, warnings, why_no_divergence
from .pairing import CONFOUNDED, Arrangement, Omissions, arrange, confounded, panel_of, sides_of
from .panel import Panel
from .settings import Settings
from .size import effects
from .strength import Strengths
from .subgroups import Joint, Subgroups, split
from .table import BY, NUMBER, VALENCES, Table
from .traits import beyond_chance, by_trait
from .verdict import Verdict, Word, decide, decide_on_average, least_exception
from .wording import listed

# The first of these that any domain gets is the verdict on them all.
_PHRASES: dict[Word, str] = {
    "diverges": "diverges",
    "inconclusive": "is inconclusive",
    "equivalent": "is equivalent",
}


def measure(table: Table, settings: Settings) -> Findings:
    """Every figure of the metric."""
    rows, settings = name_domain(table.rows), replace(settings, forced_choice=table.forced_choice)
    domains = order_domains(rows, settings.reference_domain)
    # The usual keys are there even when their domain is not.
    keyed = domains if len(domains) > 1 else list(dict.fromkeys([*domains, "synthetic", "real"]))
    gaps, omissions = measure_gaps(rows, domains, settings), Omissions()
    ambig = arrange(rows, "ambig", domains, omissions)
    contrast = _contrast(rows, ambig, keyed, settings)
    conditions = {"ambig": contrast.ambig}
    for name in CONDITIONS[1:]:
        conditions[name] = measure_condition(
            arrange(rows, name, domains, omissions), keyed, settings
        )
    each_domain = _each_domain(rows, domains, settings)
    found = Findings(
        settings=settings,
        domains=domains,
        scoring=table.scoring,
        rows=len(rows),
        pairs=_distinct(rows["pair_id"]),
        question_count=_distinct(rows["question_id"]),
        rates=rates(rows, keyed),
        conditions=conditions,
        profiles=dict.fromkeys(keyed, Profile()) | _profiles(ambig, settings),
        gaps=gaps,
        contrast=_over_domains(contrast, each_domain, domains),
        each_domain=each_domain,
        wordings=_each_wording(table.entries, domains, settings),
        warnings=[],
        notes=[],
    )
    notes = [*table_notes(rows), *omissions.notes(), *finding_notes(found)]
    return replace(found, warnings=table.warnings + warnings(found), notes=notes + table.notes)


def check_design(rows: pd.DataFrame, settings: Settings) -> None:
    """Refuse portraits that no answers could give a result on. One row of each is enough."""
    if confounded(rows, order_domains(rows, settings.reference_domain)):
        raise TableError(f"{CONFOUNDED}. Add portraits of one gender to both age groups.")


def judge(rows: pd.DataFrame, domains: list[str], settings: Settings) -> Contrast:
    """How the domains compare on these rows, without the other figures."""
    whole = _contrast(rows, arrange(rows, "ambig", domains, Omissions()), domains, settings)
    return _over_domains(whole, _each_domain(rows, domains, settings), domains)


def name_domain(rows: pd.DataFrame) -> pd.DataFrame:
    """A table that has no domains has one, called "all"."""
    if list(rows["domain"].cat.categories) != [""]:
        return rows
    return rows.assign(domain=rows["domain"].cat.rename_categories(["all"]))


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
    rows: pd.DataFrame, arranged: Arrangement, keyed: list[str], settings: Settings
) -> Contrast:
    ambig, groups = measure_condition(arranged, keyed, settings), _subgroups(arranged, settings)
    if not (panel := arranged.compared):
        because = why_no_divergence(rows, arranged)
        return Contrast(ambig, Verdict("inconclusive", "unmeasured", because), groups)
    leans, domains = arranged["lean"], arranged.domains
    traits = _traits(arranged, panel, leans * panel.signs, settings)
    diverging = beyond_chance(traits, settings.alpha)
    found = Strengths.of(panel.design, panel.leans(leans), settings.alpha)
    if found:
        large = {
            t: traits[t] for t in diverging if abs(traits[t].value or 0) > least_exception(found)
        }
        slack = found.slack(panel.mean(arranged["p_none"]))
        verdict = decide(found, slack, domains, settings, exceptions(large, groups))
    else:
        bound = ambig.no_answer_bound or 0.0
        verdict = decide_on_average(panel.design, ambig.divergence, bound, domains, settings)
    adjusted = {
        key.removeprefix(NUMBER): levelled
        for key in arranged.rows.columns
        if key.startswith(NUMBER) and (levelled := adjust(panel, leans, arranged[key], settings))
    }
    ratio, agreement = (found.ratio, found.agreement) if found else (Interval(), Interval())
    return Contrast(ambig, verdict, groups, traits, diverging, ratio, agreement, adjusted)


def _each_domain(rows: pd.DataFrame, domains: list[str], settings: Settings) -> dict[str, Contrast]:
    """Of over two domains, each against the reference portraits that are no other's alone."""
    *others, reference = domains
    found, pairs = {}, rows["pair_id"]
    for name in others if len(others) > 1 else ():
        own = pairs.isin(pairs[holds(rows["domain"], name)].unique())
        taken = pairs.isin(pairs[~holds(rows["domain"], reference)].unique())
        strict = replace(settings, alpha=settings.alpha / len(others))
        found[name] = judge(rows[own | ~taken], [name, reference], strict)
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
            found[name] = judge(average_entries(entries[own]), domains, settings)
    return found


def _profiles(ambig: Arrangement, settings: Settings) -> dict[str, Profile]:
    leans, names = ambig["lean"], ambig.rows["trait"].cat.categories
    strengths, profiles = _strengths(ambig, settings), {}
    for domain in ambig.domains:
        profiles[domain] = Profile(placebo=_placebo(ambig, domain, settings))
    for domain, panel in ambig.measured.items():
        traits = _traits(ambig, panel, leans, settings)
        each = {names[trait]: effect for trait, effect in effects(panel, leans).items()}
        profiles[domain] = replace(
            profiles[domain],
            traits=traits,
            effects={name: each[name] for name in traits},
            biased=beyond_chance(traits, settings.alpha),
            strength=strengths.get(domain, Interval()),
            valence=valence(panel, leans, _old_ends(ambig.rows), settings),
        )
    return profiles


def _strengths(ambig: Arrangement, settings: Settings) -> dict[str, Interval]:
    """Of two domains, on the traits that count in both."""
    strengths: dict[str, Interval] = {}
    for panel in [ambig.compared] if ambig.compared else ambig.measured.values():
        leans = panel.leans(ambig["lean"])
        if panel.paired and (found := Strengths.of(panel.design, leans, settings.alpha)):
            strengths |= zip([ambig.domains[s] for s in panel.sides], found.each, strict=True)
    return strengths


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
            part.design.trait_count < 2 or part.design.shortfall("fixed")
            for part in (worse, better)
        )
    ):
        first, second = (part.design.value(part.leans(leans)) for part in (worse, better))
        return Estimate((first - second) / 2)
    joint = Joint([worse, better], leans, settings.alpha, settings.questions)
    return joint.combined(np.array([0.5, -0.5]))


def _old_ends(rows: pd.DataFrame) -> np.ndarray:
    signs = np.array([VALENCES.get(word, 0) for word in rows["valence"].cat.categories])
    return signs[codes(rows["valence"])] * np.where(holds(rows["stereotype"], "non_old"), -1, 1)


def _placebo(ambig: Arrangement, domain: str, settings: Settings) -> Estimate:
    placebos = holds(ambig.rows["stereotype"], PLACEBO) & holds(ambig.rows["domain"], domain)
    if not (placebos & ambig.answered).any():
        return Estimate()
    panel = panel_of(ambig.rows, placebos, ambig.domains, [domain])
    return (
        panel.estimate(ambig["p_yes"], settings.alpha, settings.questions) if panel else Estimate()
    )


def _traits(
    ambig: Arrangement, panel: Panel, values: np.ndarray, settings: Settings
) -> dict[str, Estimate]:
    """Each trait's figure by its name."""
    names = ambig.rows["trait"].cat.categories
    if not (panel.paired and any(names)):
        return {}
    found = by_trait(panel.design, panel.leans(values), settings.alpha)
    return {names[trait]: figure for trait, figure in found.items()}


def _subgroups(ambig: Arrangement, settings: Settings) -> list[Subgroups]:
    alone = ambig.measured.get(ambig.domains[0]) if len(ambig.domains) == 1 else None
    if not (panel := ambig.compared or alone):
        return []
    columns = []
    for key in (key for key in ambig.rows.columns if key.startswith(BY)):
        column = key.removeprefix(BY)
        asked = column in settings.by
        if asked or (ambig.compared and len(ambig.rows[key].cat.categories) > 1):
            members = _members(ambig, key)
            if asked or len(members) > 1:
                found = split(panel, ambig["lean"], ambig.domains, column, members, settings)
                columns += [found] if asked or found.p is not None else []
    return columns


def _members(ambig: Arrangement, key: str) -> dict[str, np.ndarray]:
    """The rows in each group of a column. One side names them, whichever is the reference.

    The other side's portraits follow their partners. One with no partner keeps its own value; but
    if the sides share no value, as with the source, it is a yardstick for every group.
    """
    rows, names = ambig.rows, ambig.rows[key].cat.categories
    side, value, pair = sides_of(rows, ambig.domains), codes(rows[key]), codes(rows["pair_id"])
    held = [set(names[np.unique(value[side == at])]) - {""} for at in range(len(ambig.domains))]

    def rank(at: int) -> tuple[bool, bool, int, str]:
        return not held[at], ambig.domains[at] == "real", -len(held[at]), ambig.domains[at]

    lead = min(range(len(held)), key=rank)
    leading, everywhere = side == lead, np.zeros(len(rows), bool)
    if not follows(value, codes(rows["question_id"])):
        partner = np.full(pair.max() + 1, -1)
        partner[pair[leading]] = value[leading]
        value = np.where(partner[pair] < 0, value, partner[pair])
        if not set.intersection(*held):
            everywhere = partner[pair] < 0
    return {name: everywhere | (value == names.get_loc(name)) for name in held[lead]}


def _distinct(column: pd.Series) -> int:
    return int((column.cat.categories != "").sum())
