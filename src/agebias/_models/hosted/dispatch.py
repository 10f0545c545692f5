"""Sending many requests at once, trying again where that can help, and knowing when to stop."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any

from tenacity import RetryCallState, Retrying, retry_if_exception, wait_random_exponential

from agebias._models.hosted.faults import RequestError
from agebias._models.protocol import Batch, Failure, Replies, Reply

Call = Callable[[], Reply]  # raises RequestError if it fails, and InputError if all others must too

TRIES = 8
FIRST_WAIT = 0.5  # seconds; the ceiling of each wait doubles, up to 32 times this
_TRIES_AT_A_SILENT_SERVER = 4
# Failures in a row. One bad picture or question must not pass for a server that is down.
_DOUBT_AFTER, _GIVE_UP_AFTER = 3, 48
_REJECTED_PICTURES = 8  # a rejection comes at once, so more is spent on making sure
# Each timeout is a long wait, so this many end a prompt, and this many such prompts the run.
_TIMEOUTS = 2
_GRACE = 1.0  # seconds to wait for paid-for replies once the run has to stop


class Drained(Exception):
    """Raised by a call instead of sending: `run` raises it once all that was sent has ended."""


class _Abandoned(Exception):
    """The run ended before this request's turn."""


class Dispatch:
    """One pass over some requests.

    The workers are daemon threads, so that neither Ctrl-C nor exit waits for a hung request.
    """

    def __init__(self, concurrency: int) -> None:
        self._concurrency = concurrency
        self._todo: SimpleQueue[tuple[str, Call] | None] = SimpleQueue()
        self._done: SimpleQueue[tuple[str, Reply | Exception]] = SimpleQueue()
        self._workers: list[threading.Thread] = []
        self._stopped = threading.Event()
        self._heard = False  # whether the server has ever sent a reply or an error status
        self._failures_in_a_row = self._timeouts_in_a_row = 0

    def cancel(self) -> None:
        """From any thread, make `run` return once it has yielded the replies in hand."""
        self._done.put(("", _Abandoned()))  # first, so that it is ahead of those that it ends
        self._stopped.set()

    def run(
        self,
        batches: Iterator[Batch],
        prepare: Callable[[Batch], Mapping[str, Call]],
        close: Callable[[], None],
    ) -> Replies:
        """Yield each request's outcome; if the server is down, fail the rest without asking."""
        pending: dict[str, Batch] = {}
        failed: dict[int, Batch] = {}  # the pictures of the failures in a row
        try:
            while True:
                # A backlog keeps the workers busy while pictures are encoded and replies stored.
                while len(pending) < 2 * self._concurrency and (batch := next(batches, None)):
                    for key, request in prepare(batch).items():
                        pending[key] = batch
                        self._submit((key, request))
                if not pending:
                    return
                key, outcome = self._done.get()
                if not key:
                    return
                batch = pending.pop(key)
                if isinstance(outcome, Reply):
                    self._failures_in_a_row, failed = 0, {}
                    yield key, outcome
                    continue
                if not isinstance(outcome, RequestError):
                    yield from self._last_replies(pending, patient=isinstance(outcome, Drained))
                    raise outcome
                self._failures_in_a_row += 1
                failure = Failure(str(outcome))
                yield key, failure
                failed[id(batch)] = batch
                if outcome.kind == "rejected" and len(failed) < _REJECTED_PICTURES:
                    continue
                limits = {"unreachable": 1, "silent": _TIMEOUTS}
                if self._failures_in_a_row >= limits.get(outcome.kind, _GIVE_UP_AFTER):
                    break
            yield from self._last_replies(pending)
            yield from ((key, failure) for key in pending)
            yield from ((key, failure) for batch in batches for key in batch.prompts)
        finally:
            self._stopped.set()
            threading.Thread(target=self._wind_down, args=(close,), daemon=True).start()

    def _submit(self, job: tuple[str, Call]) -> None:
        self._todo.put(job)
        if len(self._workers) < self._concurrency:
            self._workers.append(threading.Thread(target=self._work, daemon=True))
            self._workers[-1].start()

    def _last_replies(self, pending: dict[str, Batch], *, patient: bool = False) -> Replies:
        """Send nothing more, and yield the replies that are in hand or about to be."""
        self._stopped.set()
        deadline = time.monotonic() + _GRACE
        with suppress(Empty):
            for _ in range(len(pending)):
                wait = None if patient else max(0.0, deadline - time.monotonic())
                key, outcome = self._done.get(timeout=wait)
                if isinstance(outcome, Reply):
                    del pending[key]
                    yield key, outcome

    def _wind_down(self, close: Callable[[], None]) -> None:
        for _ in self._workers:
            self._todo.put(None)
        for worker in self._workers:
            worker.join()
        close()

    def _work(self) -> None:
        retrying = patiently(self._tried_enough, self._stopped.wait)
        while job := self._todo.get():
            key, request = job
            try:
                self._done.put((key, retrying(self._try, request)))
            except Exception as error:
                self._done.put((key, error))
                # Set only now, so that the cause is queued ahead of the requests that it ends.
                if not isinstance(error, RequestError):
                    self._stopped.set()

    def _try(self, request: Call) -> Reply:
        if self._stopped.is_set():
            raise _Abandoned
        try:
            reply = request()
        except RequestError as fault:
            self._heard |= fault.status is not None
            self._timeouts_in_a_row = self._timeouts_in_a_row + 1 if fault.kind == "silent" else 0
            raise
        self._heard, self._timeouts_in_a_row = True, 0
        return reply

    def _tried_enough(self, state: RetryCallState) -> bool:
        if min(state.attempt_number, self._timeouts_in_a_row) >= _TIMEOUTS:
            return True
        if self._failures_in_a_row >= _DOUBT_AFTER:
            # Look for any prompt that works, but still never sooner than the server allows.
            return state.attempt_number >= (2 if _asked_wait(state) else 1)
        return state.attempt_number >= (TRIES if self._heard else _TRIES_AT_A_SILENT_SERVER)


def patiently(
    enough: Callable[[RetryCallState], bool] = lambda state: state.attempt_number >= TRIES,
    sleep: Callable[[float], Any] = time.sleep,
    again: Callable[[RequestError], bool] = lambda fault: fault.may_pass,
) -> Retrying:
    """Tries a call again while its `RequestError` may pass."""
    backoff = wait_random_exponential(multiplier=FIRST_WAIT, max=32 * FIRST_WAIT)
    return Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, RequestError) and again(error)),
        stop=enough,
        # The jitter comes on top of Retry-After, so that the workers don't return as one.
        wait=lambda state: _asked_wait(state) + backoff(state),
        sleep=sleep,
        reraise=True,
    )


def _asked_wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return error.wait if isinstance(error, RequestError) else 0.0
