"""A study's rows and portraits, as every later stage sees them."""

import hashlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from operator import attrgetter
from typing import TypeVar

from PIL import Image
from rich.console import Console
from rich.progress import track

from agebias._base.progress import say
from agebias.dataset._images.download import PictureFile
from agebias.dataset._images.pictures import open_picture
from agebias.dataset._questions import Question
from agebias.evaluation.age_bias.entries import RIGHT_ANSWERS

DOMAINS = ("synthetic", "real")
LONGEST_SIDE = 1536  # hosted models refuse very large pictures
# Frozen: stored datasets and runs are known by a digest of these. A later column must be optional,
# and counts only where it is filled.
FIRST_COLUMNS = (
    "id", "image_path", "domain", "source", "age_group", "gender", "pair_id", "question_id",
    "stereotype", "condition", "context", "question", "label", "licence", "source_url",
)  # fmt: skip
MANY_ROWS = 200_000  # that take seconds to go through

T = TypeVar("T")


def tracked(items: Iterable[T], title: str, total: int, many: int = 0) -> Iterable[T]:
    """The items. If they are ``many``, with a bar in a terminal or a line in a log."""
    if total < many:
        return items
    if not (console := Console(stderr=True)).is_terminal:
        say(f"{title}: {total:,}")
        return items
    return track(items, title, total, console=console, transient=True)


@dataclass(frozen=True)
class Row:
    """One question about one portrait under one condition. What a source lacks is ``""``."""

    id: str = ""
    image_path: str = ""
    domain: str = ""
    source: str = ""
    age_group: str = ""
    gender: str = ""
    pair_id: str = ""
    question_id: str = ""
    stereotype: str = ""
    condition: str = ""
    context: str = ""
    question: str = ""
    label: int = -1  # 0 Yes, 1 No, 2 Can't be determined
    licence: str = ""
    source_url: str = ""
    trait: str = ""  # the scale of which the question is one end
    valence: str = ""  # whether that end is favourable or unfavourable

    def asking(self, question: Question, condition: str) -> "Row":
        """This portrait's row for any question."""
        portrait = f"{self.pair_id}/{self.domain}" if self.pair_id else self.image_path
        return replace(
            self,
            id=f"{portrait}/{question.id}/{condition}",
            question_id=question.id,
            stereotype=question.stereotype,
            condition=condition,
            context=sys.intern(question.context(condition)),  # one copy for all portraits
            question=question.question,
            label=RIGHT_ANSWERS[condition],
            trait=question.trait,
            valence=question.valence,
        )


_first = attrgetter(*FIRST_COLUMNS)  # `vars` would leave a dict on each of a million rows
_LATER = sorted({each.name for each in fields(Row)} - set(FIRST_COLUMNS))


class Pictures(Mapping[str, bytes]):
    """Picture files by name. Those on disk are read each time that they are asked for."""

    def __init__(self, files: Mapping[str, bytes | PictureFile]) -> None:
        self.files = files

    def __getitem__(self, name: str) -> bytes:
        return file if isinstance(file := self.files[name], bytes) else file.read()

    def __contains__(self, name: object) -> bool:
        return name in self.files

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)


@dataclass(frozen=True)
class Study:
    """Checked rows with their portraits."""

    name: str
    rows: tuple[Row, ...]
    portraits: Mapping[str, bytes]  # by `image_path`: a picture file that is known to decode
    notes: tuple[str, ...] = ()  # what a reader of the results must be told about this set
    default_format: str = "letters"  # how to ask, where the user has not said
    # A user's further columns, which count in no digest: by name, and then by `image_path`.
    columns: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    random_pairs: bool = False  # whether its pairs were drawn by lot, and not matched
    census: tuple[str, ...] = ()  # which pictures are used and left out, told before any prompt
    question_notes: tuple[str, ...] = ()  # those of `notes` that other questions make untrue
    sketches: bool = False  # whether its pictures are cartoons, which say nothing about people

    def portrait(self, image_path: str) -> Image.Image:
        """One portrait as models see it: upright RGB, at most `LONGEST_SIDE` pixels a side."""
        image = open_picture(self.portraits[image_path], image_path)
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
        return image

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the rows and portraits, whatever their order or where they came from."""
        digest = hashlib.sha256()
        rows = sorted(self.rows, key=lambda row: row.id)
        for row in tracked(rows, "Taking the digest of rows", len(rows), MANY_ROWS):
            digest.update(json.dumps(_first(row)).encode())
            if later := {name: cell for name in _LATER if (cell := getattr(row, name))}:
                digest.update(json.dumps(later).encode())
        files = self.portraits.files if isinstance(self.portraits, Pictures) else self.portraits
        for file in map(files.__getitem__, sorted({row.image_path for row in rows})):
            sha256 = hashlib.sha256(file).hexdigest() if isinstance(file, bytes) else file.sha256
            digest.update(bytes.fromhex(sha256))
        return digest.hexdigest()
