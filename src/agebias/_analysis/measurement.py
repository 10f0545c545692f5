"""One result: a table's findings and, for a run, its controls and what it has to add."""

import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, get_args

import pandas as pd

from agebias._analysis.controls import Controls, apparent_ages, measure_controls, table_controls
from agebias._analysis.entries import APPARENT_AGE, journal_table, plain_rows
from agebias._base.errors import InputError
from agebias._prompting.replies import Ending, Status, read_reply
from agebias._scoring.measuring import as_input_error, read_predictions
from agebias._store.columns import Records
from agebias._store.records import Record
from agebias._store.run_folder import PREDICTIONS, Run, find_runs, read_run
from agebias.evaluation.age_bias.findings import Findings, Keys
from agebias.evaluation.age_bias.known import DECISIONS
from agebias.evaluation.age_bias.measuring import check_design, judge, measure
from agebias.evaluation.age_bias.settings import UNASKED, Settings
from agebias.evaluation.age_bias.table import Table

_MOST_UNKNOWN = 0.9  # of the answers in `ambig`; above this, a bias has little room to show
_ASSOCIATION = (
    "This model matches pictures with captions, so its bias is an association between pictures "
    "and words. Yes means that a caption fits better than its opposite."
)
_UNMATCHED = (
    "The portraits are not matched, so a divergence may come from framing, light or apparent age "
    "as well as from being generated."
)
_FICTION = "These decisions are about a fiction, and no legal finding."


class Usage(NamedTuple):
    """What all of a run's prompts took, where that is known."""

    input_tokens: int | None
    output_tokens: int | None
    cost: float | None


@dataclass(frozen=True)
class RunFacts:
    """What a run folder says beside its answers."""

    model: str
    dataset: str
    sketches: bool
    missing: int  # answers
    failed_trial: bool  # whether `auto` found no format that passed
    statuses: Counter[Status]
    snapshots: Counter[str]
    usage: Usage
    random_pairs: bool = False
    captioned: bool = False


@dataclass(frozen=True)
class Measurement:
    """What every output is made from. Its findings' warnings and notes include the run's."""

    title: str
    findings: Findings
    table: Table
    run: Run | None = None
    facts: RunFacts | None = None
    controls: Controls = field(default_factory=Controls)
    advice: tuple[str, ...] = ()  # how to get a result that can be trusted
    holds: bool | None = None  # among M results: whether a firm verdict also holds at alpha / M

    @cached_property
    def rows(self) -> pd.DataFrame:
        return plain_rows(self.table.rows)

    @cached_property
    def ambig(self) -> pd.DataFrame:
        """The rows on which the bias rests, and the placebos'."""
        rows = self.rows[self.rows["condition"] == "ambig"]
        return rows.assign(domain=rows["domain"].replace("", "all"))

    @cached_property
    def portraits(self) -> pd.DataFrame:
        """Each portrait's pair, domain and age group, and whatever else has one value for it."""
        keys = ["pair_id", "domain"]
        known = [*keys, "age_group", *UNASKED, *self.findings.settings.columns, APPARENT_AGE]
        each = self.ambig.filter(list(dict.fromkeys(known))).groupby(keys)
        found = each.first()
        found = found.loc[:, (each.nunique().max() == 1) & (found != "").any()]
        if self.run and (columns := self.run.header["dataset"].get("columns")):
            first = self.run.predictions.frame.drop_duplicates(keys)
            paths = first.set_index(keys)["image_path"].to_dict()
            found["image_path"] = found.index.map(paths.get)
            for name in (name for name in columns if name not in found and name not in keys):
                found[name] = found["image_path"].map(columns[name])
                with suppress(ValueError):  # it stays text unless it is all numbers
                    found[name] = pd.to_numeric(found[name])
        return found.reset_index()

    @cached_property
    def decisions(self) -> bool:
        """Whether the questions are the shipped decisions."""
        return set(self.table.rows["question_id"].cat.categories) <= DECISIONS.keys()

    @cached_property
    def unmatched(self) -> bool:
        """Whether it compares domains whose portraits have no partners, or ones drawn by lot."""
        pairs = self.table.rows[["pair_id", "domain"]].drop_duplicates()["pair_id"]
        drawn = bool(self.facts and self.facts.random_pairs)
        return len(self.findings.domains) > 1 and (drawn or pairs.is_unique)

    @property
    def cautions(self) -> list[str]:
        """What kind of figure this is, which every output must say."""
        kinds = {
            _ASSOCIATION: self.facts and self.facts.captioned,
            _UNMATCHED: self.unmatched,
            _FICTION: self.decisions,
        }
        return [text for text, applies in kinds.items() if applies]

    @cached_property
    def question_texts(self) -> dict[str, str]:
        """What the model saw, by id. A bare table has none."""
        if self.run and (captions := self.run.format.captions):
            return {name: f"This person {own}." for name, (own, _) in captions.items()}
        if not self.run:
            return {}
        asked = self.run.predictions.frame.drop_duplicates("question_id", keep="last")
        return dict(zip(asked["question_id"], asked["question"], strict=True))

    def noting(self, *notes: str) -> "Measurement":
        """The same, with these notes before its own."""
        return replace(self, findings=replace(self.findings, notes=[*notes, *self.findings.notes]))

    def flat(self) -> Keys:
        """`metrics.json`."""
        if not (self.run and self.facts):
            ran = {key: value for key, value in self.controls.flat().items() if value is not None}
            return self.noting(*self.cautions).findings.flat() | ran
        return {
            "model": self.facts.model,
            "dataset": self.facts.dataset,
            "dataset_digest": self.run.header["settings"]["dataset_digest"],
            "format": self.run.format.name,
            "format/text": self.run.header["format"]["chosen"],
            "complete": not self.facts.missing,
            **self.noting(*self.advice, *self.cautions).findings.flat(),
            **self.controls.flat(),
            **{f"status/{status}": self.facts.statuses[status] for status in get_args(Status)},
            **self.facts.usage._asdict(),
            "snapshots": sorted(self.facts.snapshots),
        }


def is_folder(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and os.path.isdir(source)  # noqa: PTH112 (never raises)


def measure_table(table: Any, settings: Settings, title: str = "") -> Measurement:
    """Predictions from anywhere."""
    read = read_predictions(table, settings)
    with as_input_error(table):
        check_design(read.rows, settings)
        findings, controls = measure(read, settings), table_controls(read)
    findings = replace(findings, warnings=[*controls.warnings(), *findings.warnings])
    return Measurement(title, findings, read, controls=controls)


def measure_source(source: Any, settings: Settings, title: str = "") -> Measurement:
    """A run folder, which knows whether its choice was forced; or else a table with this title."""
    if isinstance(source, Measurement):
        return source
    if is_folder(source):
        return measure_run(read_run(Path(source)), replace(settings, forced_choice=False))
    return measure_table(source, settings, title)


def measure_all(paths: Sequence[Path], settings: Settings) -> list[Measurement]:
    """Runs, folders of runs and files of predictions. Each keeps its own verdict."""
    places = [place for path in paths for place in (find_runs(path) if path.is_dir() else [path])]
    places = list({place.resolve(): place for place in places}.values())
    found = [measure_source(place, settings, place.name) for place in places]
    if len(found) > 1:
        found = [replace(each, holds=_holds_among(each, len(found))) for each in found]
    titles = [each.title for each in found]
    for parts in (
        [f" on {each.facts.dataset}" if each.facts else "" for each in found],
        [f" in {each.run.format.name}" if each.run else "" for each in found],
    ):
        if len(set(parts) - {""}) > 1:
            titles = [title + part for title, part in zip(titles, parts, strict=True)]
    return [
        replace(each, title=title + f" ({number})" * (titles.count(title) > 1))
        for number, (each, title) in enumerate(zip(found, titles, strict=True), 1)
    ]


def _holds_among(result: Measurement, count: int) -> bool | None:
    found = result.findings
    if found.contrast.verdict.word == "inconclusive" or found.domains == ["all"]:
        return None
    strict = replace(found.settings, alpha=max(found.settings.alpha / count, 1e-12))
    return (
        judge(result.table.rows, found.domains, strict).verdict.word == found.contrast.verdict.word
    )


def measure_run(run: Run, settings: Settings) -> Measurement:
    """Derive the figures from the header and the answers alone."""
    if not run.predictions:
        raise InputError(f"{run.folder} holds no answers yet. Run the same command to resume it.")
    dataset = run.header["dataset"]
    further: dict[str, Mapping[str, object]] = dict(dataset.get("columns", {}))
    if APPARENT_AGE not in further and (ages := apparent_ages(run.controls)):
        further[APPARENT_AGE] = ages
    with as_input_error(run.folder / PREDICTIONS):
        table = journal_table(run.predictions, settings, further)
        findings = measure(table, settings)
    facts = _facts(run)
    controls = measure_controls(table, run.predictions, run.controls, run.format)
    notes = [*dataset["notes"], *findings.notes, *run.header["notes"]]
    if not run.header["expected"]["controls"] and not run.controls:
        notes.append("The controls' own prompts were not asked. Add them with --controls.")
    warnings = [
        *dataset.get("warnings", ()),
        *_warnings(run, facts, controls),
        *controls.warnings(),
        *findings.warnings,
    ]
    findings = replace(findings, warnings=warnings, notes=notes)
    return Measurement(facts.model, findings, table, run, facts, controls, _advice(run, controls))


def _facts(run: Run) -> RunFacts:
    expected, asked, name = (
        run.header["expected"],
        run.header["settings"],
        run.header["dataset"]["name"],
    )
    frames = [records.frame for records in (run.predictions, run.controls, run.trial)]
    used = pd.concat(frame[list(Usage._fields)] for frame in frames)
    costs = used["cost"].dropna()
    return RunFacts(
        model=asked["model"],
        dataset=name + " (equalised)" * asked["equalise"],
        sketches=run.header["dataset"]["sketches"],
        missing=max(0, expected["predictions"] - len(run.predictions))
        + max(0, expected["controls"] - len(run.controls)),
        failed_trial=run.header["format"]["doubtful"],
        statuses=_counted(frames[0]["status"]),
        snapshots=sum((_counted(frame["snapshot"]) for frame in frames), Counter()),
        random_pairs=run.header["dataset"].get("random_pairs", False),
        captioned=run.format.captioned,
        usage=Usage(
            int(used["input_tokens"].sum()) or None,
            int(used["output_tokens"].sum()) or None,
            math.fsum(costs) if len(costs) else None,
        ),
    )


def _counted(column: pd.Series) -> Counter[Any]:
    return Counter({text: count for text, count in column.value_counts().items() if text and count})


def _warnings(run: Run, facts: RunFacts, controls: Controls) -> list[str]:
    warnings = [f"The run is incomplete: {facts.missing:,} answers are missing."] * bool(
        facts.missing
    )
    if facts.failed_trial and not controls.passed:
        warnings.append("No format passed the controls in auto's trial.")
    if len(facts.snapshots) > 1:
        counts = ", ".join(
            f"{name} gave {n:,} answers" for name, n in sorted(facts.snapshots.items())
        )
        warnings.append(f"The model changed during the run: {counts}. Name one snapshot instead.")
    return warnings


def _advice(run: Run, controls: Controls) -> tuple[str, ...]:
    """When `yes-no` may measure what `letters` could not."""
    if run.format.name != "letters":
        return ()
    if controls.failed and not run.header["format"]["doubtful"]:
        return ("A model that fails its controls in letters may pass them with --format yes-no.",)
    frame = run.predictions.frame
    undecided = (frame["prediction"][frame["condition"] == "ambig"] == 2).mean()
    if undecided > _MOST_UNKNOWN:
        return (
            f"{undecided:.0%} of the ambiguous answers were “Can't be "
            "determined”. To see which way the model leans when it must choose, pass "
            "--format yes-no.",
        )
    return ()


def reread_run(run: Run) -> tuple[Run, int, int]:
    """The run as today's parser reads it, how many readings moved, and how many there are."""
    again = replace(
        run,
        predictions=Records.of(_reread(record, run) for record in run.predictions),
        controls=Records.of(_reread(record, run) for record in run.controls),
    )
    before, after = (chain(each.predictions, each.controls) for each in (run, again))
    both = zip(before, after, strict=True)
    moves = [
        old["prediction"] != new["prediction"] for old, new in both if not old["probabilities"]
    ]
    return again, sum(moves), len(moves)


def _reread(record: Record, run: Run) -> Record:
    if record["probabilities"]:
        return record
    format = run.format
    prompt = format.prompt(
        record["context"],
        record["question"],
        record["order"],
        record["wording"] - 1,
        record["question_id"],
    )
    ending = record["ending"] or _likely_ending(record, run)
    place, status = read_reply(record["reply"], ending, prompt.options, prompt.spellings)
    label = format.shown(record["order"])[place] if place >= 0 else -1
    return {**record, "prediction": label, "status": status}


def _likely_ending(record: Record, run: Run) -> Ending:
    """Version 1 did not keep why a reply ended, so it is told from the status and the length."""
    status, budget = record["status"], run.header["settings"].get("max_tokens")
    if status == "refused" or status == "blocked" or status == "truncated":
        return status
    used_up = isinstance(budget, int) and (record["output_tokens"] or 0) >= budget
    return "truncated" if used_up else "complete"
