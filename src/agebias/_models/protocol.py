"""What the runner asks of a model: pictures and their prompts in, replies out."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

from agebias._base.flags import flag
from agebias._prompting.prompts import Prompt
from agebias._prompting.replies import Ending

if TYPE_CHECKING:  # `agebias --help` reads this module
    from PIL.Image import Image

Scoring = Literal["probabilities", "generate"]
HOSTED, LOCAL = "Hosted models", "Local models"  # panels of the help


@dataclass(frozen=True)
class ModelOptions:
    """How to run a model. Each provider reads the fields that concern it."""

    scoring: Scoring | None = flag(
        None,
        "probabilities of the answers, or generate to read replies.",
        show_default="probabilities if local, generate if hosted",
    )
    max_tokens: int | None = flag(None, "The longest reply to generate.")
    revision: str | None = flag(
        None,
        "A local model's branch, tag or commit. For your own code or server, your name for "
        "its version, without which a finished run is never reused.",
    )
    base_url: str | None = flag(None, "The address of your own server.", rich_help_panel=HOSTED)
    concurrency: int = flag(8, "Requests at once.", rich_help_panel=HOSTED)
    timeout: float = flag(60.0, "Seconds to wait for one reply.", rich_help_panel=HOSTED)
    max_cost: float | None = flag(
        None,
        "Stop once a model's run has spent this much. A run of over $5 needs it.",
        metavar="USD",
        rich_help_panel=HOSTED,
    )
    batch: bool = flag(
        False, "Use the provider's batch service, at half the price.", rich_help_panel=HOSTED
    )
    device: str | None = flag(
        None, "cpu, cuda:N, mps, or auto for all the GPUs.", rich_help_panel=LOCAL
    )
    dtype: str | None = flag(None, "float32, mixed, bfloat16 or float16.", rich_help_panel=LOCAL)
    fresh: bool = flag(
        False, "Encode every picture, and use no stored vector.", rich_help_panel=LOCAL
    )
    api_key: str | None = field(default=None, repr=False)  # None: from the environment
    params: Mapping[str, Any] = field(default_factory=dict)  # sent with each request
    dry_run: bool = False  # whether its requests will only be counted


@dataclass(frozen=True)
class Batch:
    """One picture and its prompts, each under a key that comes back with its reply.

    A prompt has the same key in every run of one folder. The prompts may be of several formats.
    """

    picture: "Image | Callable[[], Image]"
    prompts: Mapping[str, Prompt]
    checksum: str = ""  # of the picture's file, by which a model may know it without opening it

    @cached_property
    def image(self) -> "Image":
        """The picture, which is opened, and if need be downloaded, only now."""
        return self.picture() if callable(self.picture) else self.picture


@dataclass(frozen=True)
class Reply:
    """What a model said: text, or the probabilities of the options as they were shown."""

    text: str | None = None
    ending: Ending = "complete"
    probabilities: Sequence[float] | None = None
    letter_mass: float | None = None  # the share of all probability that fell on the answers
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None  # dollars
    snapshot: str | None = None  # the version of the model that answered


@dataclass(frozen=True)
class Failure:
    """A request that got no reply. It is not stored, so the next run asks again."""

    reason: str


Replies = Generator[tuple[str, Reply | Failure], None, None]


class Model(Protocol):
    """A provider's adapter. Making one is cheap: weights load and requests start in `ask`."""

    name: str  # such as "openai:gpt-4o"
    hosted: bool  # whether each prompt is a request that may cost money
    notes: list[str]  # what a reader should know of how it ran, added to while it answers

    @property
    def scoring(self) -> Scoring | None:
        """The kind of answer that it gives; None if a user's own code decides."""

    @property
    def details(self) -> dict[str, Any]:
        """How it ran, for the record. Unlike the settings, these may differ on resuming."""

    def check(self) -> None:
        """Raise `InputError` if the model can't run here. Called for all models before any asks."""

    def settings(self) -> dict[str, Any]:
        """All that could change an answer, as JSON values and without secrets."""

    def ask(self, batches: Iterable[Batch]) -> Replies:
        """Yield each prompt's key and reply as it arrives, in any order.

        Raises `InputError` when no request can succeed, after yielding the replies in hand.
        """

    def close(self) -> None:
        """Give back the memory that it took."""


@dataclass(frozen=True)
class Estimate:
    """What requests would cost, in US dollars."""

    likely: float = 0.0
    most: float = 0.0  # if every reply were as long as it may be
    assumption: str = ""


@runtime_checkable
class Hosted(Protocol):
    """What a model adds if its requests may cost money."""

    remote: bool  # whether they go to another machine
    official: bool  # whether that is the maker's own service, where a name stands for one model

    def keep_account(
        self, folder: Path, spent: float, unpriced: tuple[int, int] = (0, 0), stored: int = 0
    ) -> None:
        """Take the run folder, and the dollars that its ``stored`` answers cost, before `ask`.

        ``unpriced`` are the tokens in and out of the stored answers that have no cost.
        """

    def estimate(self, batches: Iterable[Batch]) -> Estimate | None:
        """What these would cost, or None if they are unpriced."""


@runtime_checkable
class Limited(Protocol):
    """What a model adds if it can be asked in one format alone."""

    only_format: str  # "captions", whose options are the two captions; or "bare"


@runtime_checkable
class Resumable(Protocol):
    """What a model adds if its defaults depend on the machine."""

    def resume(self, stored: Mapping[str, Any]) -> None:
        """Go on under a stored run's settings, where the user has not chosen others."""


def keeps_vectors(model: Model) -> bool:
    """Whether it is a dual encoder, which opens only the pictures that it has no vector for."""
    return isinstance(model, Limited) and model.only_format == "captions"
