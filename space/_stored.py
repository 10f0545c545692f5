"""The study that comes with agebias. A run is scored when first shown."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import cached_property

from agebias._analysis.measurement import Measurement, measure_run
from agebias._prompting.formats import BUILT_IN
from agebias._report.answers import headlines
from agebias._report.caveats import marks
from agebias._store.records import FormatFacts
from agebias._store.run_folder import read_run
from agebias.dataset._questions import DATA
from agebias.evaluation.age_bias.settings import Settings

HOME = DATA / "study"
SUMMARY = "summary.json"
DESIGNS = {"faces": "cropped faces", "fresh": "other faces", "whole": "uncropped pictures"}


@dataclass(frozen=True)
class Summary:
    """A run's row in the table, as derived from its answers."""

    design: str
    folder: str
    model: str
    pairs: int
    answers: list[list[str]]  # the word and the tone of each of the three
    marks: list[str]
    ratio: list[float] | None  # of the strengths, and then its bounds
    traits: list[str]  # the most biased first
    format: FormatFacts | None  # the one that it passed in, or that `auto` took as the nearest

    @property
    def title(self) -> str:
        return f"{self.model.rpartition('/')[2]}, on {DESIGNS[self.design]}"

    @cached_property
    def result(self) -> Measurement:
        """As the run's own report has it."""
        return measure_run(read_run(HOME / self.design / self.folder), Settings())


def summarise(results: Iterable[Measurement]) -> str:
    """The text of `SUMMARY`, which lets the Space start without scoring a run."""
    return json.dumps([asdict(_summary(result)) for result in results]) + "\n"


def stored_runs() -> list[Summary]:
    return [Summary(**row) for row in json.loads((HOME / SUMMARY).read_bytes())]


def _summary(result: Measurement) -> Summary:
    assert result.run
    found, controls, facts = result.findings, result.controls, result.run.header["format"]
    passed = not controls.failed and "passed" in controls.outcomes.values()
    settled = facts["name"] in BUILT_IN and (passed or facts["chosen"])
    ratio = (found.contrast.ratio.value, found.contrast.ratio.low, found.contrast.ratio.high)
    sizes = {n: abs(sum(b.value or 0 for b in t.bias.values())) for n, t in found.traits.items()}
    return Summary(
        result.run.folder.parent.name,
        result.run.folder.name,
        result.title,
        found.pairs,
        [[line.word, line.tone] for line in headlines(result)],
        list(marks(result)),
        None if None in ratio else [round(each or 0, 4) for each in ratio],
        sorted(sizes, key=lambda name: -sizes[name]),
        FormatFacts(name=facts["name"], chosen=None, doubtful=not passed) if settled else None,
    )
