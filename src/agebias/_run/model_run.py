"""One model's run: skip what is answered, ask the rest, append, score."""

import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import cast

from PIL.Image import Image

from agebias._analysis.measurement import Measurement, measure_run
from agebias._base import VERSION
from agebias._base.errors import Incomplete, InputError
from agebias._base.progress import say
from agebias._models.protocol import Failure, Hosted, Model, Resumable
from agebias._prompting.formats import AUTO
from agebias._report.page import write_report
from agebias._run.asking import Request, ask
from agebias._run.plan import Plan
from agebias._store import run_folder as folders
from agebias._store.journal import Journal
from agebias._store.records import BLANK, Header, Record, RunSettings
from agebias.dataset._design import grouped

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
        self.pending: list[Request] = []
        self.lines: dict[str, int] = {}  # that count in each journal once these are answered
        self.failures: list[tuple[Request, Failure]] = []
        self.result: Measurement | None = None  # None while there is no answer to score

    def _recall(self) -> None:
        """Read the header of the run to go on with, whose settings are the model's defaults."""
        self.earlier = folders.earlier_header(self.folder)
        self.superseded = self.earlier.get("superseded", []) if self.earlier else []
        # Whether it ever went on with what may be another model.
        self.resumed_unknown = bool(self.earlier and self.earlier.get("resumed_unknown"))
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
        if not self.journals:
            self.journals = {name: Journal(self.folder / name) for name in folders.JOURNALS}
            if self.earlier and not self._is_known(self.earlier, plan):
                self._refuse_if_finished(self.earlier)
                self.resumed_unknown = True
        self.plan, self.pending, self.lines = plan, [], {}
        for name, requests in plan.requests(self.model, self.earlier).items():
            stored = self.journals[name].stored
            others = stored.difference(request.place for request in requests)
            if name == folders.PREDICTIONS and others:
                raise InputError(
                    f"{self.folder} holds rows that this run leaves out. Widen --limit, "
                    "--condition or --wordings, or pass another --out."
                )
            if name == folders.CONTROLS and requests:
                # A narrower run drew its own sample, which the same run made at once would lack.
                belonging = {row.id for row in plan.all_controls(self.earlier)}
                self.superseded = sorted({id for id, *_ in others} - belonging)
            self.pending += [request for request in requests if request.place not in stored]
            self.lines[name] = len(requests) + self._counting(others)

    def _counting(self, places: set[tuple[str, int, int]]) -> int:
        superseded = set(self.superseded)
        return sum(id not in superseded for id, *_ in places)

    def _is_known(self, earlier: Header, plan: Plan) -> bool:
        """Whether settings that match show this to be the model that gave the stored answers."""
        settings = plan.settings(self.model)
        if folders.SOURCE in settings and folders.SOURCE not in earlier["settings"]:
            return False
        official = isinstance(self.model, Hosted) and self.model.official
        return official or bool(settings.get("revision"))

    def _refuse_if_finished(self, earlier: Header) -> None:
        expected = earlier["expected"]
        if (
            earlier["format"]["name"] != AUTO
            and len(self.journals[folders.PREDICTIONS].stored) >= expected["predictions"]
            and self._counting(self.journals[folders.CONTROLS].stored) >= expected["controls"]
        ):
            raise InputError(
                f"{self.folder} holds a finished run, and nothing shows that {self.model.name} is "
                "still the model that gave it. To ask again, pass another --out; add --revision "
                "NAME, and that run can be reused or widened. To see the stored result, run: "
                f"agebias score {self.folder}"
            )

    def answer(self, watch: Watch) -> None:
        """Ask what is pending, and store each answer as it arrives."""
        model, folder, header = self.model, self.folder, self._header()
        folders.write_json(folder / folders.HEADER, header)
        if not self.pending:
            if not self.plan.undecided:
                say(
                    f"Nothing was asked of {model.name}: {folder} holds every answer, the last "
                    f"given on {self.journals[folders.PREDICTIONS].last_written}. To ask again, "
                    "pass another --out."
                )
            return
        for derived in (folders.METRICS, folders.REPORT):
            (folder / derived).unlink(missing_ok=True)
        # A dual encoder may never open a picture, so its report asks for the few that it shows.
        kept_now = not (self.plan.undecided or self.plan.formats[0].captioned)
        unseen = {r.row.image_path for r in self.pending if kept_now} - {BLANK}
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
                        self.journals[request.journal].append(answer)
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
            with suppress(InputError, Incomplete):
                folders.write_json(folder / folders.HEADER, header)

    def close(self) -> None:
        """Give back the memory that asking took, as scoring will need it."""
        self.model.close()
        self.pending = []
        for journal in self.journals.values():
            journal.stored.clear()

    def score(self) -> None:
        """Derive the metrics and the report from what the folder holds."""
        if (stored := folders.read_run(self.folder)).predictions:
            stored = replace(stored, portrait=self._portrait_at_hand)
            self.result = measure_run(stored, self.plan.request.settings)
            folders.write_json(self.folder / folders.METRICS, self.result.flat())
            write_report([self.result], self.folder / folders.REPORT)

    def _portrait_at_hand(self, image_path: str) -> Image | None:
        study = self.plan.study
        return study.portrait(image_path) if study.at_hand(image_path) else None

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
                "sketches": plan.study.sketches,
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
            "resumed_unknown": self.resumed_unknown,
        }


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
