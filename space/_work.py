"""What the working tabs share: a form, a button that starts a job, its progress and its result."""

import base64
import logging
import os
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextvars import copy_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import gradio as gr

from agebias._base.errors import InputError
from agebias.space._views import html, render

T = TypeVar("T")
# The components whose values a job is given, and the events that start it beside its button.
Form = tuple[Sequence[Any], Sequence[Callable[..., Any]]]
QUIET: dict[str, Any] = {"show_progress": "hidden", "trigger_mode": "always_last"}
QUICK: dict[str, Any] = {**QUIET, "queue": False}
AT_ONCE = 4  # jobs of each tab
PULSE = 0.3  # seconds between reports of progress
_LARGEST_RESULT = 2**24
_NOT_SENT = "Your request was not sent. The Space may be busy, so try again in a minute."


class Cancelled(Exception):
    """The visitor pressed Cancel, or left the page."""


class Job:
    """One press of a button."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder  # deleted when the work ends
        self.cancelled = threading.Event()
        self.steps: dict[str, tuple[str, float | None]] = {}

    def tell(self, doing: str, share: float | None = None, who: str = "") -> None:
        """Show how far the work has come. This is also where cancelled work ends."""
        if self.cancelled.is_set():
            raise Cancelled
        self.steps[who] = (doing, share)


def in_background(work: Callable[[], T]) -> Future[T]:
    """Start a thread in the request's context, from which ZeroGPU learns whose quota to spend."""
    future: Future[T] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=[settle], daemon=True).start()
    return future


def workbench(name: str, verb: str, form: Callable[[], Form], work: Callable[..., str]) -> None:
    """Lay out a form beside its result. ``work`` takes a `Job` and the form's values."""
    with gr.Row():
        with gr.Column(scale=2, min_width=290):
            inputs, triggers = form()
            with gr.Row():
                go = gr.Button(verb, variant="primary", scale=2, min_width=120)
                cancel = gr.Button("Cancel", interactive=False, min_width=80)
            progress, status = html(elem_classes="progress"), html(elem_classes="status")
        with gr.Column(scale=3, min_width=290):
            result = html(empty := render(name, "empty"), elem_classes="result")
            forget = gr.Button("Forget this result", size="sm", visible=False)
    # The browser keeps the result, so the server need not. A fixed secret outlasts a restart.
    kept = gr.BrowserState("", storage_key=f"agebias-{name}", secret="agebias")
    controls, begun = [go, cancel, progress], gr.State(False)

    def run(*values: Any) -> Iterator[dict[Any, Any]]:
        scratch = TemporaryDirectory()
        job = Job(Path(scratch.name).resolve())
        future = in_background(lambda: work(job, *values))
        future.add_done_callback(lambda _: scratch.cleanup())
        try:
            while not wait([future], PULSE).done:
                yield {
                    progress: render("pieces", "progress", list(job.steps.values())),
                    begun: True,
                }
        finally:
            job.cancelled.set()
        if error := future.exception():
            yield {status: render("pieces", "problem", _explained(error, job))}
        else:
            yield {kept: _pack(future.result())}

    def show(packed: str) -> tuple[str, gr.Button]:
        made = _unpack(packed)
        return made or empty, gr.Button(visible=bool(made))

    def waiting() -> tuple[Any, ...]:
        return *_controls(busy=True), "", False

    def stopped(had_begun: bool) -> tuple[Any, ...]:
        why = "Cancelled." if had_begun else _NOT_SENT
        return *_controls(busy=False), render("pieces", "problem", why)

    queued, runs = {**QUIET, "concurrency_id": name, "concurrency_limit": AT_ONCE}, []
    for trigger in (go.click, *triggers):
        started = trigger(waiting, None, [*controls, status, begun], **QUICK)
        runs.append(started.success(run, inputs, [status, progress, kept, begun], **queued))
        runs[-1].success(lambda: _controls(busy=False), None, controls, **QUICK)
        runs[-1].failure(stopped, begun, [*controls, status], **QUICK)
    cancel.click(stopped, begun, [*controls, status], cancels=runs, **QUICK)
    forget.click(lambda: _pack(""), None, kept, **QUICK)
    kept.change(show, kept, [result, forget], **QUICK)


def _controls(*, busy: bool) -> tuple[gr.Button, gr.Button, gr.HTML]:
    """Progress is hidden when idle, since a last report of it may arrive after a cancel."""
    progress = gr.HTML(render("pieces", "progress", []), visible=busy)
    return gr.Button(interactive=not busy), gr.Button(interactive=busy), progress


def _explained(error: BaseException, job: Job) -> str:
    if isinstance(error, InputError):
        return str(error).replace(f"{job.folder}{os.sep}", "")
    logging.getLogger(__name__).error("A request failed", exc_info=error)
    return "Something went wrong in the Space. Its log says what."


def _pack(page: str) -> str:
    """A browser gives a site about 5 MB."""
    return base64.b64encode(zlib.compress(page.encode())).decode()


def _unpack(packed: str) -> str:
    try:
        return zlib.decompressobj().decompress(base64.b64decode(packed), _LARGEST_RESULT).decode()
    except (ValueError, TypeError, zlib.error):
        return ""
