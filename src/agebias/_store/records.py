"""The types of what a run folder holds, and how version 1's are read as these.

pydantic checks them where they are read. No stored line is ever rewritten.
"""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from agebias._prompting.prompts import ORDERS
from agebias._prompting.replies import Ending, Status

BLANK = "<blank>"  # the `image_path` of the blind baseline

_Count = Annotated[int, Field(ge=0)]
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Label = Annotated[int, Field(ge=0, le=2)]
_Words = Annotated[list[str], Field(min_length=1)]
_STRICT = ConfigDict(strict=True, extra="allow")
_SKETCHES_NOTE = "sketches drawn by code"  # all that marked such a run in the first releases
_LATER_FIELDS = {
    "trait": "",
    "valence": "",
    "wording": 1,
    "ending": None,
    "cost": None,
    "snapshot": None,
}


@with_config(_STRICT)
class Record(TypedDict):
    """One answer: a line of a journal. Labels are 0 Yes, 1 No and 2 Can't be determined."""

    id: str
    image_path: str
    domain: str
    source: str
    age_group: str
    gender: str
    pair_id: str
    question_id: str
    stereotype: str
    trait: str
    valence: str
    condition: str
    context: str
    question: str
    label: _Label
    wording: Annotated[int, Field(ge=1)]
    order: Annotated[int, Field(ge=0, lt=len(ORDERS))]
    shown: Annotated[list[_Label], Field(min_length=2, max_length=3)]  # the options' labels
    probabilities: Annotated[list[_Amount], Field(min_length=3, max_length=3)] | None  # by label
    letter_mass: _Amount | None
    reply: str | None
    ending: Ending | None  # None where version 1 did not keep it
    prediction: Annotated[int, Field(ge=-1, le=2)]  # -1 is no answer
    status: Status
    input_tokens: int | None
    output_tokens: int | None
    cost: _Amount | None  # dollars
    snapshot: str | None


@with_config(_STRICT)
class RunSettings(TypedDict):
    """All that could change an answer. Each kind of model adds its own keys."""

    model: str
    scoring: Literal["probabilities", "generate"] | None
    dataset_digest: str
    template: Annotated[str, Field(min_length=1)]
    other_wordings: list[str]
    spellings: Annotated[list[_Words], Field(min_length=2, max_length=3)]  # by label
    system: str
    orders: int
    equalise: bool
    captions: NotRequired[dict[str, _Words]]


@with_config(_STRICT)
class FormatFacts(TypedDict):
    name: str  # "auto" until the trial is over
    chosen: str | None  # a sentence on how `auto` came to it
    doubtful: bool  # whether `auto` found no format that passed


@with_config(_STRICT)
class DatasetFacts(TypedDict):
    name: str
    rows: _Count
    sketches: bool  # whether its pictures are cartoons
    notes: list[str]
    warnings: NotRequired[list[str]]  # only earlier releases wrote these two
    random_pairs: NotRequired[bool]
    columns: NotRequired[dict[str, dict[str, str]]]  # a user's own, by name and image path


@with_config(_STRICT)
class Expected(TypedDict):
    """How many lines each journal has when the run is complete."""

    predictions: _Count
    controls: _Count


@with_config(_STRICT)
class Header(TypedDict):
    """`run.json`."""

    format_version: int
    began_in_version: int
    settings: RunSettings
    format: FormatFacts
    dataset: DatasetFacts
    expected: Expected
    versions: dict[str, str]
    details: dict[str, Any]
    notes: list[str]
    resumed_unknown: NotRequired[bool]  # whether it went on with what may be another model
    superseded: NotRequired[list[str]]  # ids of control prompts that a wider run has replaced


def _among_shown(record: Record) -> Record:
    if record["prediction"] not in (-1, *record["shown"]):
        raise ValueError("the prediction is not among the options shown")
    return record


RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, AfterValidator(_among_shown)])
HEADER_FILE = TypeAdapter(Header)


def first_fault(error: ValidationError) -> tuple[list[str], str]:
    """The keys that lead to the first wrong value, and a phrase on what is wrong with it."""
    fault = error.errors()[0]
    keys = [key for key in fault["loc"] if isinstance(key, str)]
    return keys, ": ".join(filter(None, [".".join(keys), fault["msg"]]))


def current_record(line: Any) -> Any:
    """A resumed run holds lines of both versions, so each is told by its own fields."""
    return _LATER_FIELDS | line if isinstance(line, dict) and "wording" not in line else line


def current_header(header: Any) -> Any:
    """A header of version 1 or 2, with what the first releases did not store."""
    if header["format_version"] not in (1, 2):
        return header
    if isinstance(dataset := header.get("dataset"), dict):
        dataset.setdefault("sketches", _SKETCHES_NOTE in str(dataset.get("notes")))
    return _from_version_1(header) if header["format_version"] == 1 else header


def _from_version_1(header: Any) -> Any:
    """It had one format, `letters`."""
    spellings = [[option] for option in header["settings"]["options"]]
    return header | {
        "format_version": 2,
        "began_in_version": 1,
        "settings": header["settings"]
        | {"other_wordings": [], "spellings": spellings, "system": ""},
        "format": {"name": "letters", "chosen": None, "doubtful": False},
    }
