"""The study that comes with agebias. A run is scored, and its portraits got, when first shown."""

import json
import threading
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from agebias._analysis.measurement import Measurement, measure_run
from agebias._base.errors import InputError
from agebias._base.progress import say
from agebias._prompting.formats import BUILT_IN
from agebias._report.answers import headlines
from agebias._report.caveats import marks
from agebias._store.records import FormatFacts
from agebias._store.run_folder import read_run
from agebias.dataset._questions import DATA
from agebias.dataset._sources.built import INDEX
from agebias.dataset._sources.opening import open_study
from agebias.evaluation.age_bias.verdict import Settings
from agebias.space._offer import Offer

HOME = DATA / "study"
SUMMARY = "summary.json"
DESIGNS = {"faces": "matched faces", "whole": "whole pictures"}


@dataclass(frozen=True)
class Summary:
    """A run's row in the table, as derived from its answers."""

    design: str
    folder: str
    model: str
    pairs: int
    answers: list[list[str]]  # the word and the tone of each of the three
    bias: dict[str, float]  # by domain
    marks: list[str]
    ratio: list[float] | None  # of the strengths, and then its bounds
    traits: dict[str, float]  # each one's mean bias over the domains, the largest first
    format: FormatFacts | None  # the one that it passed in, or that `auto` took as the nearest


def summarise(results: Iterable[Measurement]) -> str:
    """The text of `SUMMARY`, which lets the Space start without scoring a run."""
    return json.dumps([asdict(row) for row in sorted(map(_summary, results), key=_rank)]) + "\n"


class StoredStudy:
    """Shared by all visitors."""

    def __init__(self, offer: Offer, dataset: str | None, mirror: Path | None) -> None:
        self._offer, self._dataset, self._mirror = offer, dataset, mirror
        self._results: dict[Path, Measurement] = {}
        self._pictured: dict[str, Offer | None] = {}
        self._scoring, self._opening = threading.Lock(), threading.Lock()
        rows = json.loads((HOME / SUMMARY).read_bytes()) if (HOME / SUMMARY).is_file() else []
        self.runs = [Summary(**row) for row in rows]
        self.formats = {run.model: run.format for run in reversed(self.runs) if run.format}

    def result(self, run: Summary) -> Measurement:
        if (folder := HOME / run.design / run.folder) not in self._results:
            with self._scoring:
                if folder not in self._results:
                    self._results[folder] = measure_run(read_run(folder), Settings())
        return self._results[folder]

    def opened(self, design: str) -> bool:
        """Whether `portraits` will answer at once."""
        return design in self._pictured

    def portraits(self, design: str) -> Offer | None:
        """The pairs of a design; None if they can't be had here."""
        if not self.opened(design):
            with self._opening:
                if not self.opened(design):
                    self._pictured[design] = self._open(design)
        return self._pictured[design]

    def picture(self, name: str) -> bytes | None:
        """The JPEG at any address that a page has been given."""
        offers = filter(None, [self._offer, *self._pictured.values()])
        return next(filter(None, (offer.picture(name) for offer in offers)), None)

    def _open(self, design: str) -> Offer | None:
        if self._dataset == design:
            return self._offer
        built = self._dataset and Path(self._dataset, INDEX).is_file()
        for source in [f"{self._dataset}:{design}"] * bool(built) + [design]:
            try:
                return Offer(open_study(source, self._mirror))
            except InputError as error:
                say(f"Findings can't take its portraits from {source}. {error}")
        return None


def _summary(result: Measurement) -> Summary:
    assert result.run
    found, controls, facts = result.findings, result.controls, result.run.header["format"]
    passed = not controls.failed and "passed" in controls.outcomes.values()
    settled = facts["name"] in BUILT_IN and (passed or facts["chosen"])
    ratio = (found.contrast.ratio.value, found.contrast.ratio.low, found.contrast.ratio.high)
    traits = {
        name: round(sum(each.value or 0 for each in trait.bias.values()) / len(trait.bias), 6)
        for name, trait in found.traits.items()
    }
    return Summary(
        result.run.folder.parent.name,
        result.run.folder.name,
        result.title,
        found.pairs,
        [[line.word, line.tone] for line in headlines(result)],
        {domain: round(each.value or 0, 6) for domain, each in found.bias.items()},
        list(marks(result)),
        None if None in ratio else [round(each or 0, 4) for each in ratio],
        dict(sorted(traits.items(), key=lambda each: -abs(each[1]))),
        FormatFacts(name=facts["name"], chosen=None, doubtful=not passed) if settled else None,
    )


def _rank(run: Summary) -> tuple[str, bool, float]:
    """By design, and then the trusted and the most biased first."""
    return run.design, bool(run.marks), -abs(sum(run.bias.values()))
