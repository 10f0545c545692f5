"""Asking through batch jobs: submit what no job holds, wait, collect, and ask again for the rest.

Every turn of the loop starts from the ledger, so a command that was killed is just another turn.
"""

import hashlib
import json
import math
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel, ValidationError

from agebias._base.errors import Incomplete, InputError
from agebias._base.files import write_atomically
from agebias._base.progress import say
from agebias._base.text import read_text
from agebias._models.hosted.api import JobState, TokenCounts, encode
from agebias._models.hosted.asker import Asker
from agebias._models.hosted.dispatch import patiently
from agebias._models.hosted.faults import Hopeless, RequestError
from agebias._models.protocol import Batch, Failure, Replies
from agebias._prompting.prompts import Prompt

FILE = "batches.json"
LONGEST_PAUSE = 60.0  # seconds between looks at the jobs; the first pauses are shorter
LISTED_WITHIN = 30.0  # seconds that a service gets to list a job whose id never reached us
TRIES = 3  # jobs that one prompt may be in, and downloads of one job's results


class Job(BaseModel):
    """A batch job, written down before it is submitted, so that a kill can't lose it."""

    tag: str  # our own name for it, which the service keeps
    file: str
    time: float
    id: str | None = None
    sent: list[str]  # the default parameters that its requests hold
    requests: dict[str, str]  # each key, with a digest of all that was asked under it


class _Stored(BaseModel):
    format_version: int = 1
    jobs: list[Job]


class Ledger:
    """`batches.json`, which exists only while it has a job. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.file = folder / FILE if folder else None
        self.jobs: list[Job] = []
        if self.file is None or not self.file.exists():
            return
        try:
            stored = _Stored.model_validate_json(read_text(self.file))
        except ValidationError as error:
            raise InputError(
                f"{self.file} can't be read ({error.errors()[0]['msg']}). Correct it, or delete "
                "it to submit its batch jobs, and pay for them, again."
            ) from error
        if stored.format_version != 1:
            raise InputError(f"{self.file} is of a later release. Upgrade agebias to open it.")
        self.jobs = stored.jobs

    def holding(self, keys: Collection[str]) -> list[Job]:
        """The jobs that hold any of these requests."""
        return [job for job in self.jobs if any(key in job.requests for key in keys)]

    def save(self) -> None:
        """Store the jobs that still have requests."""
        self.jobs = [job for job in self.jobs if job.requests]
        if self.file and self.jobs:
            write_atomically(self.file, _Stored(jobs=self.jobs).model_dump_json())
        elif self.file:
            self.file.unlink(missing_ok=True)


@dataclass(frozen=True)
class _Request:
    prompt: Prompt
    picture: tuple[int, int]  # its start and length in the spool
    digest: str
    most: float  # dollars


class Jobs:
    """One pass over some requests."""

    def __init__(
        self, asker: Asker, client: Any, ledger: Ledger, settings: Mapping[str, Any]
    ) -> None:
        self._asker, self._api, self._client = asker, asker.api, client
        self._ledger, self._settings = ledger, {**settings, "scoring": asker.api.options.scoring}
        self._wanted: dict[str, _Request] = {}
        self._tries: Counter[str] = Counter()  # by a prompt's key or a job's tag
        self._room = float("inf")  # requests that the service lets us have waiting
        self._pause = LONGEST_PAUSE / 64
        self._announced: set[str] = set()

    def run(self, batches: Iterable[Batch]) -> Replies:
        """Yield each request's outcome as its job ends."""
        # Pictures wait on disk, since a prompt may have to be sent again and a study may be large.
        with closing(self._client), tempfile.TemporaryFile() as spool:
            self._take_in(batches, spool)
            while self._wanted:
                for job in self._ledger.holding(self._wanted):
                    if self._confirm(job) and (state := self._state(job)).over:
                        yield from self._collect(job, state)
                if keys := self._next_job():
                    self._submit(keys, spool)
                elif self._ledger.holding(self._wanted):
                    self._wait()
                elif self._wanted:
                    raise self._asker.account.capped()

    def _wait(self, asked: float = 0.0) -> None:
        time.sleep(asked + self._pause)
        self._pause = min(2 * self._pause, LONGEST_PAUSE)

    def _take_in(self, batches: Iterable[Batch], spool: IO[bytes]) -> None:
        account, budget = self._asker.account, self._api.budget
        price = cache(lambda tokens: account.price(tokens) or 0.0)
        for batch in batches:
            place = spool.tell(), spool.write(encode(batch.image).encode())
            pixels = hashlib.sha256(batch.image.tobytes()).hexdigest()
            for key, prompt in batch.prompts.items():
                asked = json.dumps([self._settings, pixels, prompt.system, prompt.text])
                # A job can't be stopped at the cap, so the worst is assumed. The input is a guess.
                read = 2 * account.guess(batch.image.size, prompt).input
                worst = price(TokenCounts(read, budget))
                digest = hashlib.sha256(asked.encode()).hexdigest()[:12]
                self._wanted[key] = _Request(prompt, place, digest, worst)
        for job in self._ledger.jobs:
            if any(self._wanted[key].digest != job.requests[key] for key in self._share(job)):
                raise InputError(
                    f"{self._ledger.file} holds a batch job with other prompts or settings. Run "
                    "the command that submitted it, pass another --out, or delete that file."
                )

    def _share(self, job: Job) -> list[str]:
        """Its other requests are stored already, or wait for a command that asks for them."""
        return [key for key in job.requests if key in self._wanted]

    def _next_job(self) -> list[str]:
        """The requests that no job holds, as far as the queue and the cap leave room."""
        held = {key for job in self._ledger.jobs for key in self._share(job)}
        account = self._asker.account
        left = account.left - sum(max(self._wanted[key].most, account.dearest) for key in held)
        trial = left > 0 and not held and not account.dearest  # one request shows what they cost
        most = min(self._api.largest_job[0], self._room - len(held))
        keys: list[str] = []
        for key, request in self._wanted.items():
            if key not in held and len(keys) < most:
                left -= max(request.most, account.dearest)
                if left < 0 and (keys or not trial):
                    self._asker.note(
                        "is sent only what fits --max-cost if each reply takes all of "
                        "--max-tokens. A higher cap takes fewer rounds of batch jobs."
                    )
                    break
                keys.append(key)
        return keys

    def _submit(self, keys: list[str], spool: IO[bytes]) -> None:
        sent, tag = self._asker.parameters.defaults, f"agebias-{uuid.uuid4().hex}"
        requests: dict[str, str] = {}
        with tempfile.TemporaryFile() as file:
            for key in keys:
                request = self._wanted[key]
                spool.seek(request.picture[0])
                picture = spool.read(request.picture[1]).decode()
                line = self._api.job_line(key, self._asker.body(picture, request.prompt, sent))
                content = f"{json.dumps(line)}\n".encode()
                if requests and file.tell() + len(content) > self._api.largest_job[1]:
                    break
                file.write(content)
                requests[key] = request.digest
            file_id = self._call(self._api.upload, file, tag)
        job = Job(tag=tag, file=file_id, time=time.time(), sent=list(sent), requests=requests)
        self._ledger.jobs.append(job)
        self._ledger.save()
        try:
            retrying = patiently(again=lambda fault: fault.file_unready)
            job.id = retrying(self._api.call, self._api.submit, self._client, file_id, tag)
        except RequestError as fault:
            if fault.queue_full:
                self._make_room(job, fault)
            elif not fault.may_pass:
                self._release(job, requests)
                raise self._stop(fault) from None
            # Otherwise it may have started all the same, which `_confirm` finds out.
            elif self._tries[keys[0]] >= TRIES:
                raise self._stop(fault) from None
            else:
                self._tries[keys[0]] += 1
        self._ledger.save()

    def _confirm(self, job: Job) -> bool:
        """Whether the job exists. One that never started gives up its requests."""
        if job.id is None:
            overdue = not 0 <= time.time() - job.time < LISTED_WITHIN
            job.id = self._call(self._api.find_job, job.file, job.tag)
            if job.id is None and overdue:
                self._release(job, job.requests)
            self._ledger.save()
        return job.id is not None

    def _state(self, job: Job) -> JobState:
        state: JobState = self._call(self._api.job_state, job.id, job=job)
        if state.over or job.tag not in self._announced:
            quote = self._api.endpoint.quote
            said = f"{self._api.name}: batch job {quote(str(job.id))}"
            say(f"{said}, of {len(job.requests):,} requests: {quote(state.name)}.")
            if not state.over and not self._announced:
                say("A job may take a day. You can stop waiting; the same command picks it up.")
            self._announced.add(job.tag)
        return state

    def _collect(self, job: Job, state: JobState) -> Replies:
        if state.fault and state.fault.queue_full and not state.files:
            self._make_room(job, state.fault)
            return
        results: dict[str, Any] = {}
        for file_id in state.files:
            for line in self._call(self._api.download, file_id, job=job).splitlines():
                with suppress(ValueError, RequestError):  # part of a page, or half a line
                    results.update([self._api.call(self._api.job_result, json.loads(line))])
        replies = sum(not isinstance(result, RequestError | None) for result in results.values())
        # A request that a download lacks may be paid for, so it stays with this job until found.
        whole = replies >= state.answered if state.answered else state.fault and not state.files
        keys, hopeless = [key for key in self._share(job) if whole or key in results], None
        missing = state.fault or RequestError("the batch job's results lack this request")
        for key in keys:
            result, prompt = results.get(key), self._wanted[key].prompt
            try:
                reply = self._asker.settle(result or missing, prompt, job.sent, result and key)
            except InputError as error:
                hopeless = hopeless or error
            except RequestError as fault:
                self._tries[key] += 1
                if not fault.may_pass or self._tries[key] >= TRIES:
                    del self._wanted[key]
                    yield key, Failure(str(fault))
            else:
                if reply:
                    del self._wanted[key]
                    yield key, reply
        self._release(job, keys)  # only now, when all that was yielded is stored
        self._tries[job.tag] += 1
        if hopeless:
            raise hopeless
        if not (unread := self._share(job)):
            self._room += math.ceil(len(keys) / 2)  # the queue may have been full of others' jobs
        elif self._tries[job.tag] >= TRIES:
            raise Incomplete(
                f"The download of a batch job of {self._api.name} lacks {len(unread):,} results. "
                f"The job is kept: run the same command later. Only if they never come, delete "
                f"{self._ledger.file} to pay for its requests again."
            )

    def _make_room(self, job: Job, fault: RequestError) -> None:
        """Let half as many wait. OpenAI says so only after it has accepted the job."""
        self._room = sum(len(self._share(other)) for other in self._ledger.jobs) // 2
        self._release(job, job.requests)
        if not self._room:
            raise Hopeless(
                "quota",
                f"{self._api.name} has no room for a batch job "
                f"({self._api.endpoint.quote(str(fault))}). Run the same command later.",
            )
        say(f"{self._api.name}: the queue is full, so {self._room:,} requests wait at a time.")
        self._wait(fault.wait)

    def _release(self, job: Job, keys: Iterable[str]) -> None:
        for key in list(keys):
            del job.requests[key]
        self._ledger.save()
        if not job.requests:
            with suppress(RequestError):  # the portraits need not stay there, but they may
                self._api.call(self._api.delete, self._client, job.file)

    def _call(self, request: Callable[..., Any], *arguments: Any, job: Job | None = None) -> Any:
        """A step that is safe to repeat."""
        try:
            return patiently()(self._api.call, request, self._client, *arguments)
        except RequestError as fault:
            raise self._stop(fault, job) from None

    def _stop(self, fault: RequestError, job: Job | None = None) -> Exception:
        endpoint, name = self._api.endpoint, self._api.name
        said = f"{endpoint.url} ({endpoint.quote(str(fault))})"
        if fault.may_pass and fault.status != 501:
            return Incomplete(
                f"{name} got no answer from {said}. Run the same command to go on; it picks up "
                "the batch jobs that have started."
            )
        if fault.kind in ("key", "quota") and (hopeless := self._asker.hopeless(fault)):
            return hopeless
        if job:
            return InputError(
                f"A batch job of {name} can't be had from {said}. Use the key that submitted it, "
                f"or delete {self._ledger.file} to submit it again."
            )
        return InputError(
            f"{name} takes no batch job at {said}. Check the model's id, or leave out --batch."
        )
