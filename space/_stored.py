"""The study that comes with agebias, read without a model or a portrait."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from agebias._analysis.controls import NAMED
from agebias._models import DEFAULT_MODEL
from agebias._prompting.formats import BUILT_IN
from agebias._report.doubts import doubts
from agebias._report.subject import Subject, read_subjects
from agebias._scoring.measuring import row_table
from agebias._store.records import FormatFacts
from agebias._store.run_folder import HEADER, PREDICTIONS, read_answers, read_header
from agebias.dataset._manifest import read_manifest
from agebias.dataset._questions import DATA
from agebias.dataset._sources.opening import MANIFESTS
from agebias.space._offer import Offer

HOME = DATA / "study"
_DESIGNS = ("faces", "traits")  # the larger first


@dataclass(frozen=True)
class Finding:
    """One model's result, and the run whose pairs illustrate it."""

    subject: Subject
    examples: Path
    pictured: bool  # whether that run's pairs are the ones on offer

    @property
    def rows(self) -> pd.DataFrame:
        """The answers in `ambig` of the illustrating run."""
        own = self.subject.run and self.subject.run.folder == self.examples
        rows = self.subject.rows if own else _rows(self.examples)
        return rows[rows["condition"] == "ambig"]


def read_findings(offer: Offer) -> list[Finding]:
    """Each model on the largest design that it has run, the trusted and the default first."""
    largest: dict[str, Path] = {}
    pictured: dict[str, Path] = {}  # perhaps of the smaller design, which asks the same questions
    for design in _DESIGNS:
        runs = dict(_runs(design))
        largest = runs | largest
        if runs and _is_on_offer(design, offer):
            pictured = runs | pictured
    if not largest:
        return []
    subjects = read_subjects(list(largest.values()))
    findings = [
        Finding(subject, pictured.get(model, folder), model in pictured)
        for (model, folder), subject in zip(largest.items(), subjects, strict=True)
    ]
    return sorted(findings, key=_rank)


def _rank(finding: Finding) -> tuple[int, bool]:
    metrics = finding.subject.metrics
    return len(doubts(metrics)), metrics["model"] != DEFAULT_MODEL


def known_formats(findings: Iterable[Finding]) -> dict[str, FormatFacts]:
    """For each model, the format that it passed in, or that `auto` took as the nearest."""
    known: dict[str, FormatFacts] = {}
    for finding in findings:
        metrics = finding.subject.metrics
        controls = [metrics.get(f"control/{name}") for name in NAMED]
        passed = "failed" not in controls and any(controls)
        if metrics["format"] in BUILT_IN and (passed or metrics["format/text"]):
            facts = FormatFacts(name=metrics["format"], chosen=None, doubtful=not passed)
            known.setdefault(metrics["model"], facts)
    return known


def _runs(design: str) -> Iterator[tuple[str, Path]]:
    for header in sorted((HOME / design).glob(f"*/{HEADER}")):
        yield read_header(header.parent)["settings"]["model"], header.parent


def _is_on_offer(design: str, offer: Offer) -> bool:
    """Every set numbers its pairs alike, so the portraits' own addresses have to agree."""
    offered = {(s.pair_id, s.source_url) for pair in offer.pairs.values() for s in pair.sides}
    return offered == {(each.pair_id, each.url) for each in read_manifest(MANIFESTS[design])}


@cache
def _rows(folder: Path) -> pd.DataFrame:
    answers = read_answers(folder / PREDICTIONS)
    return row_table([record for record in answers if record["condition"] == "ambig"])
