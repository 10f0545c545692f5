"""One model's run: skip what is answered, ask the rest, append, score."""

import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import cast

from agebias._analysis.measurement import Measurement, measure_run
from agebias._base import VERSION
from agebias._base.errors import InputError
from agebias._base.progress import say
from agebias._models.protocol import Failure, Hosted, Model, Resumable
from agebias._report.page import write_report
from agebias._run.asking import Request, ask
from agebias._run.plan import Plan
from agebias._store import run_folder as folders
from agebias._store.journal import Journal
from agebias._store.records import Header, Record, RunSettings
from agebias.dataset._design import grouped
from agebias.evaluation.age_bias.verdict import listed

_PACKAGES = ("torch", "transformers", "openai", "google-genai", "pillow", "numpy")
_LISTED = 8  # reasons for failure

# Entered for each round of asking, and gives what is told of each stored answer. To cancel, raise.
Watch = Callable[["ModelRun"], AbstractContextManager[Callable[[Record], None]]]


class ModelRun:
    """One model, and the run folder that it is to bring up to a plan."""

    def __init__(self, model: Model, plan: Plan, folder: Path) -> None:
        self.model, self.plan, self.folder = model, plan, folder
        self._recall()
        self.journals: dict[str, Journal] = {}
        self.pending: dict[Request, Journal] = {}  # each with the file that is to hold its answer
        self.lines: dict[str, int] = {}  # that count in each journal once these are answered
        self.failures: list[tuple[Request, Failure]] = []
        self.result: Measurement | None = None  # None while there is no answer to score

    def _recall(self) -> None:
        """Read the header of the run to go on with, whose settings are the model's defaults."""
        self.earlier = folders.earlier_header(self.folder)
        self.superseded = self.earlier.get("superseded", []) if self.earlier else []
        if self.earlier and isinstance(self.model, Resumable):
            self.model.resume(self.earlier["settings"])

    @property
    def spent(self) -> float:
        """The dollars that all of the folder's answers have cost."""
        return sum(journal.spent for journal in self.journals.values())

    def take(self, plan: Plan) -> None:
        """Check that the folder's answers belong to this plan, and find those that it lacks."""
        self._recall()  # another run may have written here before this one had the lock
        if self.earlier:
            folders.check_resumable(self.folder, self.earlier, plan.settings(self.model))
        self.journals = self.journals or {n: Journal(self.folder / n) for n in folders.JOURNALS}
        self.plan, self.pending, self.lines = plan, {}, {}
        for name, requests in plan.requests(self.model, self.earlier).items():
            journal, places = self.journals[name], {request.place for request in requests}
            others = journal.stored - places
            if name == folders.PREDICTIONS and others:
                raise InputError(
                    f"{self.folder} holds rows that this run leaves out. Widen --limit, "
                    "--condition or --wordings, or pass another --out."
                )
            if name == folders.CONTROLS and requests:
                # A narrower run drew its own sample, which the same run made at once would lack.
                belonging = {row.id for row in plan.all_controls(self.earlier)}
                self.superseded = sorted({id for id, *_ in others} - belonging)
            self.pending |= {r: journal for r in requests if r.place not in journal.stored}
            self.lines[name] = len(places) + sum(id not in self.superseded for id, *_ in others)

    def answer(self, watch: Watch) -> None:
        """Ask what is pending, and store each answer as it arrives."""
        model, folder, header = self.model, self.folder, self._header()
        folders.write_json(folder / folders.HEADER, header)
        if not self.pending:
            if not self.plan.undecided:
                say(self._reused())
            return
        for derived in (folders.METRICS, folders.REPORT):
            (folder / derived).unlink(missing_ok=True)
        unseen = {
            r.row.image_path for r in self.pending if r.row.pair_id and not self.plan.undecided
        }
        if isinstance(model, Hosted):
            kept = self.journals.values()
            unpriced = sum(j.unpriced_in for j in kept), sum(j.unpriced_out for j in kept)
            model.keep_account(folder, self.spent, unpriced, sum(len(j.stored) for j in kept))
        try:
            with watch(self) as told, closing(ask(model, self.plan.study, self.pending)) as answers:
                for request, answer in answers:
                    if isinstance(answer, Failure):
                        self.failures.append((request, answer))
                    else:
                        self.pending[request].append(answer)
                        if (path := answer["image_path"]) in unseen:
                            unseen.remove(path)
                            folders.store_thumbnail(folder, path, self.plan.study.portrait(path))
                        told(answer)
        finally:
            for journal in self.journals.values():
                journal.close()
            header["details"] = {**header["details"], **model.details}
            header["notes"] = list(dict.fromkeys([*header["notes"], *model.notes]))
            # On a full disk, the reason that the run stopped is the one to give.
            with suppress(InputError):
                folders.write_json(folder / folders.HEADER, header)

    def _reused(self) -> str:
        journal = self.journals[folders.PREDICTIONS]
        snapshots = f", by {listed(sorted(journal.snapshots))}" if journal.snapshots else ""
        return (
            f"Nothing was asked of {self.model.name}: {self.folder} holds every answer, the last "
            f"given on {journal.last_written}{snapshots}. If the model has changed since, pass a "
            "new --revision and another --out."
        )

    def score(self) -> None:
        """Derive the metrics and the report from what the folder holds."""
        if (stored := folders.read_run(self.folder)).predictions:
            self.result = measure_run(stored, self.plan.request.settings)
            folders.write_json(self.folder / folders.METRICS, self.result.flat())
            write_report([self.result], self.folder / folders.REPORT)

    def complaint(self) -> str:
        """How many requests got no answer for each reason."""
        reasons = sorted(grouped(self.failures, lambda f: f[1].reason), key=len, reverse=True)
        lines = [f"{len(f):,} × {f[0][1].reason} (first: {f[0][0].row.id})" for f in reasons]
        more = [f"and {len(lines) - _LISTED:,} other reasons"] if len(lines) > _LISTED else []
        heading = (
            f"{len(self.failures):,} requests for {self.folder} failed. "
            "Run the same command to ask only those again."
        )
        return "\n  ".join([heading, *lines[:_LISTED], *more])

    def _header(self) -> Header:
        earlier, plan = self.earlier, self.plan
        settled = earlier and earlier["format"]["name"] == plan.format_facts["name"]
        return {
            "format_version": folders.FORMAT_VERSION,
            "began_in_version": earlier["began_in_version"] if earlier else folders.FORMAT_VERSION,
            "settings": cast(RunSettings, plan.settings(self.model)),
            "format": earlier["format"] if earlier and settled else plan.format_facts,
            "dataset": {
                "name": plan.study.name,
                "rows": len(plan.study.rows),
                "notes": list(dict.fromkeys([*plan.study.census, *plan.study.notes])),
                "warnings": list(plan.warnings),
                "sketches": plan.study.sketches,
                "random_pairs": plan.study.random_pairs,
                "columns": {name: dict(values) for name, values in plan.study.columns.items()},
            },
            "expected": {
                "predictions": self.lines.get(folders.PREDICTIONS, 0),
                "controls": self.lines.get(folders.CONTROLS, 0),
            },
            "versions": {
                "agebias": VERSION,
                "python": platform.python_version(),
                **{name: found for name in _PACKAGES if (found := _version(name))},
            },
            "details": earlier["details"] if earlier else {},
            "notes": earlier["notes"] if earlier else [],
            "superseded": self.superseded,
        }


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
