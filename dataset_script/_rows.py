"""A study's rows and portraits, as every later stage sees them."""

import hashlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache, cached_property
from operator import attrgetter
from typing import NamedTuple, TypeVar

from PIL import Image
from rich.console import Console
from rich.progress import track

from agebias._base.progress import say
from agebias.dataset._images.download import PictureFile, fetch_all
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


@dataclass(frozen=True, slots=True)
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
        # `dataclasses.replace` would take three times as long, and a study may have a million.
        return Row(
            id=f"{portrait}/{question.id}/{condition}",
            image_path=self.image_path,
            domain=self.domain,
            source=self.source,
            age_group=self.age_group,
            gender=self.gender,
            pair_id=self.pair_id,
            question_id=question.id,
            stereotype=question.stereotype,
            condition=condition,
            context=sys.intern(question.context(condition)),  # one copy for all portraits
            question=question.question,
            label=RIGHT_ANSWERS[condition],
            licence=self.licence,
            source_url=self.source_url,
            trait=question.trait,
            valence=question.valence,
        )


_LATER = sorted({each.name for each in fields(Row)} - set(FIRST_COLUMNS))


class Cutout(NamedTuple):
    """A shipped portrait, which is cut out of its file when it is first read."""

    source: PictureFile
    sha256: str  # as it was rendered for the release; another Pillow may encode other bytes
    read: Callable[[], bytes]


Picture = bytes | PictureFile | Cutout


class Pictures(Mapping[str, bytes]):
    """Picture files by name. Those that are not in memory are read when they are asked for."""

    def __init__(self, files: Mapping[str, Picture]) -> None:
        self.files = files
        self.sources = {
            name: file.source if isinstance(file, Cutout) else file
            for name, file in files.items()
            if not isinstance(file, bytes)
        }

    def __getitem__(self, name: str) -> bytes:
        if isinstance(file := self.files[name], bytes):
            return file
        if not self.sources[name].path.is_file():
            fetch_all(self.sources.values())  # together, which is quicker
        return file.read()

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
    census: tuple[str, ...] = ()  # which pictures are used and left out, told before any prompt
    question_notes: tuple[str, ...] = ()  # those of `notes` that other questions make untrue
    sketches: bool = False  # whether its pictures are cartoons, which say nothing about people

    @cached_property
    def _pictures(self) -> Pictures:
        return self.portraits if isinstance(self.portraits, Pictures) else Pictures(self.portraits)

    def checksum(self, image_path: str) -> str:
        """The SHA-256 by which a picture is known. Nothing is downloaded or rendered for it."""
        file = self._pictures.files[image_path]
        return hashlib.sha256(file).hexdigest() if isinstance(file, bytes) else file.sha256

    def at_hand(self, image_path: str) -> bool:
        """Whether a picture can be shown with no download."""
        source = self._pictures.sources.get(image_path)
        return source is None or source.path.is_file()

    def fetch(self) -> None:
        """Download whatever is not at hand now, so that nothing later stops for want of it."""
        fetch_all(self._pictures.sources.values())

    def showing(self, pictures: Mapping[str, bytes]) -> "Study":
        """This study with further pictures, or with others in place of its own."""
        return replace(self, portraits=Pictures({**self._pictures.files, **pictures}))

    def portrait(self, image_path: str) -> Image.Image:
        """One portrait as models see it: upright RGB, at most `LONGEST_SIDE` pixels a side."""
        image = open_picture(self.portraits[image_path], image_path)
        image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
        return image

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the rows and portraits, whatever their order or where they came from."""
        digest = hashlib.sha256()
        rows = sorted(self.rows, key=attrgetter("id"))
        # Each row as JSON. All but its id repeats, so each cell is encoded once.
        first, later = attrgetter(*FIRST_COLUMNS[1:]), attrgetter(*_LATER)
        as_json, later_as_json = cache(json.dumps), cache(_later_as_json)
        for row in tracked(rows, "Taking the digest of rows", len(rows), MANY_ROWS):
            cells = ", ".join(map(as_json, first(row)))
            digest.update(f"[{json.dumps(row.id)}, {cells}]{later_as_json(later(row))}".encode())
        for image_path in sorted({row.image_path for row in rows}):
            digest.update(bytes.fromhex(self.checksum(image_path)))
        return digest.hexdigest()


def _later_as_json(cells: tuple[str, ...]) -> str:
    filled = {name: cell for name, cell in zip(_LATER, cells, strict=True) if cell}
    return json.dumps(filled) if filled else ""
