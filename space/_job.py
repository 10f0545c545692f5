"""One visitor's request. Each model is asked in a thread of its own, so that none can hold up a
cancel or another model, and a visitor is told of a failure only in the words that stand here."""

import logging
import threading
import time
from collections import ChainMap
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import gradio as gr

from agebias._base.errors import Incomplete, InputError
from agebias._base.progress import say
from agebias._models.protocol import Model
from agebias._prompting.formats import AUTO, BUILT_IN, Format
from agebias._run.driver import drive
from agebias._run.model_run import ModelRun
from agebias._run.plan import Plan, make_plan
from agebias._run.request import RunRequest
from agebias._store.records import Record
from agebias._store.run_folder import PREDICTIONS, Run, read_answers, read_run
from agebias.dataset._rows import Study
from agebias.space._panel import Form, Update
from agebias.space._serving import Borrowed, Models
from agebias.space._workspace import Workspace, spawn

PATIENCE = 45.0  # seconds for which a hosted model may say nothing
_PULSE = 0.5  # seconds between reports of progress
_PROBLEMS = {
    "no key": "needs your API key. Enter it under the list of models.",
    "key": "refused the key. Check it, and try again.",
    "quota": "has used up that key's quota. Try later, or with another key.",
    "limited": "has reached that key's rate limit. Try again in a minute.",
    "model": "is not available. Try another model.",
    "loading": "can't be loaded here. The Space's log says why.",
    "silent": "is not replying. Try again later.",
    "no context": "reads no context, so it needs the one that leaves the question open.",
    "no captions": "compares captions, and only the traits have them. Choose a trait.",
    "partly": "could not answer everything. Try again.",
    "other": "could not answer. Try again later.",
}


@dataclass(frozen=True)
class Lineup:
    """Which models to ask, and how."""

    names: Sequence[str]
    format: str = AUTO
    keys: Mapping[str, str] = field(default_factory=dict, repr=False)
    controls: bool = False

    @classmethod
    def read(cls, form: Form, models: Models) -> "Lineup":
        """From the fields of the `chooser` macro."""
        return cls(
            form.several("models", models.names),
            form.one("format", (AUTO, *BUILT_IN)),
            {provider: form.text(f"key_{provider}") for provider in models.providers},
        )


@dataclass
class Attempt:
    """How far one model has come."""

    name: str
    doing: str = "starting"
    done: int = 0
    total: int = 0  # 0 while there is nothing to count
    format: Format | None = None
    doubtful: bool = False  # whether it passes its controls in no format
    records: list[Record] = field(default_factory=list)
    run: Run | None = None  # once every prompt has been put, though some may have failed
    problem: str = ""

    @property
    def complete(self) -> bool:
        return self.run is not None and not self.problem

    @property
    def ended(self) -> bool:
        return self.complete or bool(self.problem)


def run_job(
    models: Models, lineup: Lineup, study: Study, workspace: Workspace
) -> Generator[list[Attempt], None, None]:
    """The state of each model's attempt, at each pulse until all have ended or been cancelled."""
    if not lineup.names:
        raise InputError("Choose at least one model.")
    workers = [_Worker(models, name, lineup, study, workspace.folder) for name in lineup.names]
    try:
        workspace.threads += [spawn(worker.work) for worker in workers]
        while True:
            last = workspace.cancelled.is_set()
            attempts = [worker.look() for worker in workers]
            yield attempts
            if last or all(attempt.ended for attempt in attempts):
                return
            busy = next(w for w, a in zip(workers, attempts, strict=True) if not a.ended)
            busy.ended.wait(_PULSE)
    finally:
        for worker in workers:
            worker.stop()


def foresee(models: Models, lineup: Lineup, study: Study) -> str:
    """How many requests each model will get, by the plan that it will follow."""
    lines = []
    for name in lineup.names:
        try:
            model = models.adapter(name)
            plan = _plan(models, lineup, study, name, model)
        except (_Stop, InputError) as stop:
            lines.append(f"{name} {_PROBLEMS[str(stop) if type(stop) is _Stop else 'loading']}")
            continue
        counts = sorted(
            sum(map(len, replace(plan, formats=(format,)).requests(model).values()))
            for format in plan.formats
        )
        line = f"{name} will get {' or '.join(f'{count:,}' for count in counts)} requests"
        if plan.undecided:
            line += f", after {sum(map(len, plan.requests(model).values()))} to find its format"
        lines.append(f"{line}.")
    return "\n".join(lines)


def progress(attempts: Sequence[Attempt], html: str = "") -> Update:
    """A line for each model that is still at work, and the share done if all can be counted."""
    lines = [
        f"{a.name}: {a.doing}" + (f", {a.done:,} of {a.total:,} prompts" if a.total else "…")
        for a in attempts
        if not a.ended
    ]
    shares = [1 if a.ended else a.done / a.total for a in attempts if a.ended or a.total]
    counted = len(shares) == len(attempts) and any(shares)
    return Update(html, "\n".join(lines), sum(shares) / len(shares) if counted else None)


def problems(attempts: Sequence[Attempt], *, over: bool) -> list[str]:
    """What stopped any model. Once the job is ``over``, that may be a cancel."""
    return [
        attempt.problem or f"{attempt.name} was cancelled before it had finished."
        for attempt in attempts
        if attempt.problem or (over and not attempt.ended)
    ]


def ending(attempts: Sequence[Attempt], html: str) -> Update:
    """The last word on a job."""
    if all(attempt.complete for attempt in attempts):
        return Update(html, "Done.", whole=True)
    ended = all(attempt.ended for attempt in attempts)
    return Update(html, "Some answers are missing." if ended else "Cancelled.")


class _Stop(Exception):
    """The attempt is over. Any argument is a key of `_PROBLEMS`."""


def _plan(
    models: Models, lineup: Lineup, study: Study, name: str, model: Model, out: Path | None = None
) -> Plan:
    # The trial of formats is on the pairs on offer, whatever pictures the visitor has brought.
    study = replace(study, portraits=ChainMap(study.portraits, models.study.portraits))  # type: ignore[arg-type]
    request = RunRequest(dataset=study, out=out, format=lineup.format, controls=lineup.controls)
    plan = replace(make_plan(request), trial=models.trial_rows)
    if known := models.formats.get(name):
        plan = plan.decided(known) if plan.undecided else replace(plan, doubtful=known["doubtful"])
    try:
        return plan.suiting(model)
    except InputError as error:
        open_ended = any(row.condition == "ambig" for row in study.rows)
        raise _Stop("no captions" if open_ended else "no context") from error


class _Worker:
    def __init__(self, models: Models, name: str, lineup: Lineup, study: Study, out: Path) -> None:
        self._models, self._lineup, self._study, self._out = models, lineup, study, out
        self._attempt = Attempt(name)
        self._hosted: Model | None = None
        self._heard = time.monotonic()
        self.ended = threading.Event()

    def look(self) -> Attempt:
        """A copy that the thread won't change."""
        if self._hosted and time.monotonic() - self._heard > PATIENCE:
            self._fail(self._trouble("silent"))
        return replace(self._attempt, records=list(self._attempt.records))

    def stop(self) -> None:
        self.ended.set()
        if self._hosted:
            self._hosted.close()

    def work(self) -> None:
        name = self._attempt.name
        try:
            model = self._open()
            plan = _plan(self._models, self._lineup, self._study, name, model, self._out)
            drive([model], plan, self._finish, self._watch)
        except _Stop as stop:
            self._fail(_PROBLEMS[str(stop) or "other"])
        except gr.Error as error:  # ZeroGPU's, on a visitor's quota, and written for them
            self._fail(f"could not have a GPU. {error.message!s}")
        except (InputError, Incomplete) as error:
            say(str(error))
            self._fail(_PROBLEMS.get(getattr(error, "kind", "")) or self._trouble("other"))
        except Exception:
            logging.getLogger(__name__).exception("Asking %s failed", name)
            self._fail(_PROBLEMS["other"])
        finally:
            self.ended.set()

    def _open(self) -> Model:
        name = self._attempt.name
        if name not in self._models.local:
            self._hosted = self._models.hosted(name, self._lineup.keys)
            if self._hosted is None:
                raise _Stop("no key")
            return self._hosted
        self._attempt.doing = "loading, which may take some minutes the first time"
        if not self._models.load(name):
            raise _Stop("loading")
        return Borrowed(name, self._models.turn, self.ended)

    @contextmanager
    def _watch(self, run: ModelRun) -> Iterator[Callable[[Record], None]]:
        attempt, trying = self._attempt, run.plan.undecided

        def told(record: Record) -> None:
            self._go_on()
            attempt.done, self._heard = attempt.done + 1, time.monotonic()
            if not trying:
                attempt.records.append(record)

        self._go_on()
        attempt.doing = "trying the formats" if trying else "answering"
        attempt.total = sum(run.lines.values())
        attempt.done = attempt.total - len(run.pending)
        if not trying:
            attempt.records = read_answers(run.folder / PREDICTIONS)  # from an earlier try
            self._remember_format(run)
        yield told
        self._go_on()  # a model that was stopped just falls silent

    def _remember_format(self, run: ModelRun) -> None:
        trial = read_run(run.folder).trial
        # What a service blocks may depend on the key, and so says nothing to the next visitor.
        if trial and not (run.plan.doubtful and any(r["status"] == "blocked" for r in trial)):
            self._models.formats[self._attempt.name] = run.plan.format_facts

    def _finish(self, run: ModelRun) -> None:
        attempt, stored = self._attempt, read_run(run.folder)
        if not stored.predictions:
            raise Incomplete(run.complaint())
        problem = ""
        if run.failures:
            say(run.complaint())
            problem = (
                f"{attempt.name} {self._trouble('partly')} Of its {attempt.total:,} requests, "
                f"only the {len(run.failures):,} that failed will be sent again."
            )
        self._attempt = replace(
            attempt,
            format=run.plan.formats[0],
            doubtful=run.plan.doubtful,
            records=stored.predictions,
            run=stored,
            problem=problem,
        )

    def _trouble(self, otherwise: str) -> str:
        limited = getattr(self._hosted, "trouble", None) == "limited"
        return _PROBLEMS["limited" if limited else otherwise]

    def _go_on(self) -> None:
        if self.ended.is_set():
            raise _Stop

    def _fail(self, words: str) -> None:
        if not self.ended.is_set():
            self._attempt.problem = f"{self._attempt.name} {words}"
            self.stop()
