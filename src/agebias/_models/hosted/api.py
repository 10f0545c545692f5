"""What a provider must add: its forms of request and response, and its batch jobs."""

import base64
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any, ClassVar, Protocol, TypeVar

from PIL.Image import Image

from agebias._models.hosted.endpoint import Endpoint, Service
from agebias._models.hosted.faults import RequestError
from agebias._models.protocol import ModelOptions
from agebias._prompting.prompts import Prompt

Json = dict[str, Any]
T = TypeVar("T")

NO_KEY = "none"  # the SDKs insist on a key even for a server that has none
PNG_ADDRESS = "data:image/png;base64,"  # goes before what `encode` gives


@dataclass(frozen=True)
class TokenCounts:
    """What is billed. The cache's tokens are among the input, and thinking is among the output."""

    input: int
    output: int
    cached: int = 0
    cache_writes: int = 0
    tier: str | None = None  # the service tier that the response names


@dataclass(frozen=True)
class Step:
    """One written token and the likeliest in its place, each with its log-probability."""

    written: tuple[str, float]
    likeliest: Sequence[tuple[str, float]]


@dataclass(frozen=True)
class Completion:
    """One response. ``finish`` is the service's own word for why the reply ended."""

    text: str | None
    finish: str
    steps: Sequence[Step] = ()
    reasoning: str | None = None
    snapshot: str | None = None
    fingerprint: str | None = None
    shutdown: str | None = None


def count_tokens(*reported: Any, tier: object) -> TokenCounts | None:
    """From the input, cache reads and writes, output and total, unless they make no sense."""
    counts = [count or 0 for count in reported]
    if not any(counts) or not all(type(count) is int and count >= 0 for count in counts):
        return None
    read, cached, writes, written, total = counts
    cached = min(cached, read)
    # Some servers count thinking in the total alone.
    return TokenCounts(
        read, max(written, total - read), cached, min(writes, read - cached), words(tier)
    )


def words(value: object) -> str | None:
    """A field that should be text, if it is."""
    return value if isinstance(value, str) and value else None


def encode(image: Image) -> str:
    """A PNG in base64. With no loss or metadata, a hosted model sees a local one's pixels."""
    file = io.BytesIO()
    image.convert("RGB").save(file, "PNG", compress_level=1, icc_profile=None, transparency=None)
    return base64.b64encode(file.getvalue()).decode()


@dataclass(frozen=True)
class JobState:
    """How far a batch job is."""

    name: str  # the service's word for it
    files: list[str]  # of results
    reason: RequestError | None = None  # the service's own, for a job that failed
    answered: int | None = None  # how many replies the files hold, if the service says

    @property
    def fault(self) -> RequestError | None:
        """Why requests may be missing from the results."""
        return self.reason or {
            "failed": RequestError("the batch job failed", kind="rejected"),
            "cancelled": RequestError("the batch job was cancelled", kind="rejected"),
            "expired": RequestError("the batch job expired"),
        }.get(self.name)

    @property
    def over(self) -> bool:
        """Whether it has ended, well or badly."""
        return self.name.endswith(("completed", "succeeded")) or self.fault is not None


class Api(Protocol):
    """A model at a provider's SDK, which is not imported until `connect`."""

    service: ClassVar[Service]
    log_probabilities: ClassVar[Mapping[str, Any]]  # what asks for them; the last is how many
    largest_job: ClassVar[tuple[int, int]]  # in requests, and in bytes

    model_id: str
    name: str  # the id with its provider's prefix
    options: ModelOptions
    endpoint: Endpoint
    budget: int  # the most tokens of a reply

    @property
    def official(self) -> bool:
        """Whether its maker serves it, so that a name means one model."""
        return self.endpoint.official

    def call(self, request: Callable[..., T], *arguments: Any) -> T:
        """Use a method below, so that whatever goes wrong is a `RequestError`."""
        try:
            return request(*arguments)
        except RequestError:
            raise
        except Exception as error:  # an SDK given a strange body may raise anything
            fault = self.fault(error)
        # Raised out here, so that no SDK error, with the key in its request, is chained to it.
        raise fault

    @property
    def budget_names(self) -> tuple[str, ...]:
        """The names of the token budget, in the order to try them."""

    def guess_tokens(self, size: tuple[int, int], given: Mapping[str, Any]) -> tuple[int, bool]:
        """The tokens of a picture of this size, and whether the model thinks before it answers."""

    def connect(self) -> Any:
        """Make the SDK's client, with its own retries off. It must have a ``close`` method."""

    def fault(self, error: Exception) -> RequestError:
        """Name one of the SDK's errors."""

    def body(self, picture: str, prompt: Prompt, parameters: Mapping[str, Any]) -> Json:
        """A request as it goes over the wire, alone or in a batch."""

    def post(self, client: Any, body: Json) -> Any:
        """Make one request, and return the response's JSON."""

    def tokens(self, response: Any) -> TokenCounts | None:
        """What a response is billed for, whether or not it holds a reply."""

    def read(self, response: Any) -> Completion:
        """Raises `RequestError` if the response holds no reply."""

    def shutdown(self, client: Any) -> str | None:
        """The date of the model's end, where it has to be asked for."""
        return None

    def job_line(self, key: str, body: Json) -> Json:
        """A line of a batch job's file."""

    def upload(self, client: Any, file: IO[bytes], tag: str) -> str:
        """Send a job's file, and return its id."""

    def submit(self, client: Any, file_id: str, tag: str) -> str:
        """Start a job, and return its id. This is the step that costs money."""

    def find_job(self, client: Any, file_id: str, tag: str) -> str | None:
        """The id of the job that `submit` started, if it did start one."""

    def job_state(self, client: Any, job_id: str) -> JobState:
        """Ask how far a job is."""

    def download(self, client: Any, file_id: str) -> bytes:
        """A file of results."""

    def job_result(self, line: Json) -> tuple[str, Any]:
        """A line's key, with its response or error. None, if the request was never tried."""

    def delete(self, client: Any, file_id: str) -> None:
        """Remove a file that we uploaded."""
