"""Put a plan to one model for a visitor, who is told of a failure in the words that stand here."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import gradio as gr

from agebias._base.errors import Incomplete, InputError
from agebias._base.progress import say
from agebias._models.protocol import Model
from agebias._run.driver import drive
from agebias._run.model_run import ModelRun
from agebias._run.plan import Plan
from agebias._store.records import Record
from agebias.space._work import PULSE, Job, in_background

PATIENCE = 45.0  # seconds for which a hosted model may say nothing
_INVALID = "rejects this request as invalid, so another try won't help. The Space's log says more."
_TROUBLES = {
    "key": "refused the key. Check it, and try again.",
    "quota": "has used up that key's quota. Try later, or with another key.",
    "limited": "has reached that key's rate limit. Try again in a minute.",
    "model": "is not available. Try another model.",
    **dict.fromkeys(("rejected", "parameter", "budget"), _INVALID),
}
_PASSING = "is not replying. Try again later."


def ask(job: Job, model: Model, plan: Plan) -> ModelRun:
    """The finished run. Raises `InputError` if any answer is missing."""
    heard, ended = time.monotonic(), threading.Event()

    @contextmanager
    def watch(run: ModelRun) -> Iterator[Callable[[Record], None]]:
        doing = "Finding a format for" if run.plan.undecided else "Asking"
        total, done = len(run.pending), 0

        def show() -> None:
            job.tell(f"{doing} {model.name}: {done:,} of {total:,}", done / total, model.name)

        def told(_: Record) -> None:
            nonlocal done, heard
            done, heard = done + 1, time.monotonic()
            show()

        show()
        yield told
        show()  # a model that was cancelled just falls silent
        if done < total:
            raise Incomplete(run.complaint())

    def hang_up() -> None:
        while not ended.wait(PULSE):
            if job.cancelled.is_set() or time.monotonic() - heard > PATIENCE:
                model.close()
                return

    if model.hosted:
        in_background(hang_up)
    try:
        return drive([model], plan, lambda _: None, watch)[0]
    except gr.Error as error:  # ZeroGPU's, on a visitor's quota, and written for them
        raise InputError(f"{model.name} could not have a GPU. {error.message!s}") from None
    except (InputError, Incomplete) as error:
        if not model.hosted:
            raise InputError(str(error)) from None
        say(str(error))  # it has the owner's address and flags
        kind = getattr(error, "kind", None) or getattr(model, "trouble", None)
        raise InputError(f"{model.name} {_TROUBLES.get(str(kind), _PASSING)}") from None
    finally:
        ended.set()
        job.steps.pop(model.name, None)
