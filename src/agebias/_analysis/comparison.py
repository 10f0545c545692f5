"""How two results differ, on the rows that both answered."""

import json
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from agebias._analysis.entries import plain_rows
from agebias._analysis.measurement import Measurement, measure_source
from agebias._analysis.shared_rows import SharedRows, share_rows
from agebias._base.errors import InputError
from agebias._store.run_folder import FORMAT_KEYS, Run
from agebias.evaluation.age_bias.entries import average_entries, holds
from agebias.evaluation.age_bias.findings import FORCED_CHOICE, Keys, bounded, by_domain
from agebias.evaluation.age_bias.gaps import Growth, measure_growths
from agebias.evaluation.age_bias.intervals import Estimate, Interval
from agebias.evaluation.age_bias.measuring import name_domain
from agebias.evaluation.age_bias.notes import MANY_NON_ANSWERS
from agebias.evaluation.age_bias.settings import Settings
from agebias.evaluation.age_bias.table import Scoring, as_labels
from agebias.evaluation.age_bias.traits import beyond_chance
from agebias.evaluation.age_bias.wording import listed, pictures

_ROW = ["pair_id", "question_id", "domain", "condition"]
_MOST_NAMED = 2
_CHOSEN = ("model", "dataset", "equalise", "format", "wordings", "scoring", *FORMAT_KEYS)


@dataclass(frozen=True)
class Change:
    """One figure in two results, and the first minus the second."""

    a: Estimate
    b: Estimate
    difference: Estimate

    def flat(self, key: str) -> Keys:
        own = bounded(f"a/{key}", self.a) | bounded(f"b/{key}", self.b)
        return bounded(f"difference/{key}", self.difference, "p") | own


@dataclass(frozen=True)
class Difference:
    """Two results side by side. All but the gaps are of ambig alone."""

    names: tuple[str, str]
    results: tuple[Measurement, Measurement]
    settings: Settings
    shared: SharedRows
    scoring: Scoring
    bias: dict[str, Change]  # by domain
    divergence: Change
    agreement: dict[str, Interval]  # between the two results, by domain
    traits: dict[str, dict[str, Change]]  # by domain, then trait
    grown: dict[str, list[Growth]]  # the gaps that are clearly larger in "A", and in "B"
    differs: list[str]  # the settings that set the two apart
    warnings: list[str]
    notes: list[str]

    def changed(self, domain: str) -> list[str]:
        """The traits whose difference is beyond chance, the largest first."""
        return beyond_chance(
            {t: each.difference for t, each in self.traits[domain].items()}, self.settings.alpha
        )

    @property
    def setup(self) -> str:
        """What sets the two apart, in a sentence; nothing if that is not known."""
        return f"They differ in {'; '.join(self.differs)}." if self.differs else ""

    @property
    def paragraphs(self) -> list[tuple[str, list[str]]]:
        """The conclusion, with examples. Gaps come first: they can change while a mean does not."""
        rest = [self._on_average(), *self._on_agreement()]
        return [*self._on_gaps(), *((text, []) for text in rest)]

    @property
    def text(self) -> str:
        return " ".join(each for text, examples in self.paragraphs for each in (text, *examples))

    def _on_gaps(self) -> list[tuple[str, list[str]]]:
        found = []
        for side, other, result in zip("AB", "BA", self.results, strict=True):
            worst: dict[str, Growth] = {}
            for growth in self.grown[side]:
                worst.setdefault(growth.look.trait, growth)
            examples = [
                growth.sentence(result.question_texts.get(growth.look.question, ""), other)
                for growth in list(worst.values())[:_MOST_NAMED]
            ]
            if names := listed([trait[:40] or "non-answers" for trait in worst], 4):
                text = f"{side} treats old and younger people less alike on {names}."
                found.append((text, examples))
        return found or [("No gap between old and younger people is clearly larger in either.", [])]

    def _on_agreement(self) -> list[str]:
        figures = [
            f"{each.value:.2f} ({each.low:.2f} to {each.high:.2f}) on {pictures(domain)}"
            for domain, each in self.agreement.items()
            if each.value is not None
        ]
        meaning = "1 would be the same stereotypes in the same proportions"
        return [f"Their agreement is {listed(figures)}; {meaning}."] if figures else []

    def _on_average(self) -> str:
        biases = {domain: change.difference for domain, change in self.bias.items()}
        if all(each.half_width is None for each in biases.values()):
            return "They share too few pairs or questions to tell them apart."
        sentences = [
            f"On average, {more} follows the stereotypes more than {less} on {listed(names)} "
            "portraits."
            for side, (more, less) in ((1, "AB"), (-1, "BA"))
            if (names := [name for name, each in biases.items() if each.side == side])
        ]
        if unclear := [name for name, each in biases.items() if not each.side]:
            sentences.append(
                f"On {listed(unclear)} portraits, their mean biases do not clearly differ."
            )
        if (divergence := self.divergence.difference).side:
            sentences.append(f"The divergence is higher in {'A' if divergence.side > 0 else 'B'}.")
        elif divergence.half_width is not None:
            sentences.append("Their divergences do not clearly differ.")
        return " ".join(sentences)

    def flat(self) -> Keys:
        keys: Keys = dict(zip("ab", self.names, strict=True))
        for domain, change in self.bias.items():
            keys |= change.flat(f"bias/{domain}")
            keys[f"difference/traits/{domain}"] = self.changed(domain)
            for name, each in self.traits[domain].items():
                keys |= each.flat(f"trait/{name}/bias/{domain}")
        return {
            **keys,
            **self.divergence.flat("divergence"),
            **by_domain("agreement", self.agreement),
            **{
                f"gaps/larger/{side.lower()}": list(dict.fromkeys(g.look.question for g in grown))
                for side, grown in self.grown.items()
            },
            "text": self.text,
            "differs": list(self.differs),
            "warnings": list(self.warnings),
            "notes": list(self.notes),
            "domains": list(self.bias),
            "alpha": float(self.settings.alpha),
            "questions": self.settings.questions,
            "scoring": self.scoring,
            "rows": self.shared.count,
            "pairs": self.shared.pairs,
        }


def measure_difference(a: Any, b: Any, settings: Settings) -> Difference:
    """Of two run folders or tables."""
    first, second = _name(a, "the first table"), _name(b, "the second table")
    results = measure_source(a, settings, first), measure_source(b, settings, second)
    mixed = results[0].table.scoring != results[1].table.scoring
    rows = [plain_rows(each) for each in _of_one_kind(*results)]
    try:
        shared = share_rows(rows, settings.reference_domain)
    except InputError as error:
        raise InputError(f"Can't compare {first} with {second}: {error}") from None

    lines = [*shared.leans, shared.leans[0] - shared.leans[1]]

    def trait_changes(domain: str) -> dict[str, Change]:
        first, second = (shared.by_trait(own, domain, settings.alpha) for own in shared.leans)
        gaps = shared.by_trait(lines[2], domain, settings.alpha, test=True)
        return {name: Change(first[name], second[name], gap) for name, gap in sorted(gaps.items())}

    return Difference(
        (first, second),
        results,
        settings,
        shared,
        "labels" if mixed else results[0].table.scoring,
        {d: Change(*(shared.bias(own, d, settings) for own in lines)) for d in shared.domains},
        Change(*(shared.divergence(own, settings) for own in lines)),
        {domain: shared.agreement(domain, settings.alpha) for domain in shared.domains},
        {domain: trait_changes(domain) for domain in shared.domains},
        {"A": _grown(*results, settings), "B": _grown(*results[::-1], settings)},
        _settings_that_differ(*results),
        _warnings(results, shared),
        _notes(results),
    )


def _name(source: Any, otherwise: str) -> str:
    """The page may be shared, so of an absolute path it has only the end."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return (Path(*path.parts[1:][-2:]) if path.is_absolute() else path).as_posix()
    return source.title if isinstance(source, Measurement) else otherwise


def line_up(a: Measurement, b: Measurement) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that both were asked, answered or not, in one order."""
    first, second = (
        name_domain(rows)[~holds(rows["pair_id"], "") & ~holds(rows["question_id"], "")]
        for rows in _of_one_kind(a, b)
    )
    keys, others = (pd.MultiIndex.from_frame(rows[_ROW]) for rows in (first, second))
    places = others.get_indexer(keys)
    return first[places >= 0], second.take(places[places >= 0])


def _of_one_kind(*results: Measurement) -> list[pd.DataFrame]:
    """Their rows; as labels, if only one has probabilities."""
    if len({each.table.scoring for each in results}) == 1:
        return [each.table.rows for each in results]
    return [average_entries(as_labels(each.table.entries)) for each in results]


def _grown(a: Measurement, b: Measurement, settings: Settings) -> list[Growth]:
    settings = replace(settings, forced_choice=a.table.forced_choice, by=())
    growths = measure_growths(*line_up(a, b), a.findings.domains, settings)
    clear = [growth for growth in growths if growth.strict.side > 0]
    return sorted(clear, key=lambda growth: (not growth.look.main, -(growth.own.value or 0)))


def _settings_that_differ(a: Measurement, b: Measurement) -> list[str]:
    both = a.run and b.run
    first, second = (_settings(each.run) if both and each.run else _kind(each) for each in (a, b))
    if first.get("format") != second.get("format"):  # which says it all
        first, second = (
            {k: v for k, v in each.items() if k not in FORMAT_KEYS} for each in (first, second)
        )
    if first.get("model") != second.get("model"):  # whose own settings go with it
        first, second = ({k: v for k, v in x.items() if k in _CHOSEN} for x in (first, second))
    return [
        f"{name}: {_brief(first.get(name))} in A, {_brief(second.get(name))} in B"
        for name in first | second
        if first.get(name) != second.get(name)
    ]


def _settings(run: Run) -> dict[str, Any]:
    settings: dict[str, Any] = dict(run.header["settings"])
    del settings["dataset_digest"]
    settings["wordings"] = run.predictions.frame["wording"].nunique()
    return {**settings, "format": run.format.name, "dataset": run.header["dataset"]["name"]}


def _kind(result: Measurement) -> dict[str, Any]:
    return {"scoring": result.table.scoring, "forced choice": result.table.forced_choice}


def _brief(value: object) -> str:
    text = value if isinstance(value, str) and value.isprintable() and value else json.dumps(value)
    return text if len(text) <= 60 else f"{text[:59]}…"


def unlike(a: Measurement, b: Measurement) -> list[str]:
    """What makes two results' figures different quantities."""
    sentences = []
    if a.table.scoring != b.table.scoring:
        sentences.append(
            "One has labels and the other probabilities. These are different quantities, so both "
            "were scored as labels."
        )
    if a.table.forced_choice != b.table.forced_choice:
        sentences.append(
            "Only one could answer Can't be determined, so the difference holds the effect of "
            "being made to choose."
        )
    return sentences


def _notes(results: tuple[Measurement, Measurement]) -> list[str]:
    """What kind of figures these are, and whose."""
    sides: dict[str, list[str]] = {}
    for side, each in zip("AB", results, strict=True):
        for note in [FORCED_CHOICE, *each.cautions] if each.table.forced_choice else each.cautions:
            sides.setdefault(note, []).append(side)
    return [f"{listed(own)}: {note}" for note, own in sides.items()]


def _warnings(results: tuple[Measurement, Measurement], shared: SharedRows) -> list[str]:
    warnings = [
        f"{side}: {warning}"
        for side, each in zip("AB", results, strict=True)
        for warning in (each.findings if each.run else each.table).warnings
    ]
    warnings += unlike(*results)
    if len({each.run.header["settings"]["dataset_digest"] for each in results if each.run}) > 1:
        warnings.append(
            "The runs are on different datasets. Rows were matched by their ids, which may not "
            "mean the same portraits and questions in both."
        )
    if (share := shared.refused / (shared.refused + shared.count)) > MANY_NON_ANSWERS:
        warnings.append(
            f"{share:.0%} of the rows lack an answer from one or both, and were left out of the "
            "biases. That assumes that refusals don't depend on the answer."
        )
    return warnings
