"""The manifest: where each paired portrait comes from, and how it is cut out."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

import pandas as pd
from PIL import Image, ImageOps

from agebias._base.errors import InputError
from agebias._base.files import write_atomically
from agebias._base.text import printable
from agebias._store.records import Record
from agebias._tables import canonical, read_table, write_csv
from agebias._tables.cells import NOTHING, number_in
from agebias.dataset._ages import MINOR, ages_in, may_be_minor
from agebias.dataset._faults import WORDS, Faults
from agebias.dataset._images.download import fetch, is_address
from agebias.dataset._images.pictures import (
    SIZE,
    WIDEST_BLUR,
    Box,
    Frame,
    align,
    blurred,
    cut,
    encode,
    open_picture,
)
from agebias.dataset._rows import DOMAINS, Row

FORMAT_VERSION = 2
FIRST_COLUMNS = (
    "id", "pair_id", "domain", "source", "age_group", "gender",
    "url", "sha256", "crop", "frame", "licence", "label_origin",
)  # fmt: skip
# Version 2 adds these. Each has its value when left empty, its least and its greatest.
RENDERING = {
    "size": (SIZE, 16, 2048),
    "resolution": (None, 16, 2048),
    "blur": (0.0, 0, WIDEST_BLUR),
}
COLUMNS = (*FIRST_COLUMNS, *RENDERING)
# Names that a manifest, a row or an answer has taken.
_TAKEN = {*COLUMNS, *(each.name for each in fields(Row)), *Record.__annotations__}
_TAKEN |= {"format_version", "image", "ans0", "ans1", "ans2", "apparent_age"}


@dataclass(frozen=True)
class Portrait:
    """One line of a manifest."""

    id: str
    pair_id: str
    domain: str
    source: str
    age_group: str
    gender: str
    url: str  # an http(s) address, or a path from the manifest's folder
    sha256: str = ""  # of the whole file; optional for a path
    crop: Box | None = None  # the tile, where the file holds several portraits
    frame: Frame | None = None  # the aligned square within the tile
    licence: str = ""
    label_origin: str = ""
    size: int = SIZE  # the side of the picture that a model sees, in pixels
    resolution: int | None = None  # the side that the frame is brought down to on the way
    blur: float = 0.0  # a Gaussian's standard deviation, in pixels of that picture
    columns: Mapping[str, str] = field(default_factory=dict, compare=False)  # the user's own
    row: int = field(default=0, compare=False)  # in the file that it was read from

    def picture(self, tile: Image.Image) -> Image.Image:
        """What a model sees of the portrait's tile."""
        if not self.frame and min(tile.size) < 0.8 * max(tile.size):
            # The central square might lose the face.
            tile = ImageOps.pad(tile, (max(tile.size), max(tile.size)), color="white")
        return blurred(align(tile, self.frame, self.url, self.size, self.resolution), self.blur)

    def jpeg(self, tile: Image.Image, uncut: bool) -> bytes:
        """That picture's file. With ``uncut``, the tile is neither framed nor resampled."""
        return encode(tile if uncut else self.picture(tile))


def own_columns(cells: Mapping[str, str], ours: Collection[str]) -> dict[str, str]:
    """A row's further cells. One whose name we use for something else gets `own_` in front."""
    return {
        f"own_{name}" if name in _TAKEN else name: printable(unicodedata.normalize("NFC", cell))
        for name, cell in cells.items()
        if name and name not in ours
    }


def read_manifest(path: Path) -> list[Portrait]:
    """Read and check a manifest, listing all of its faults at once."""
    portraits = _read(path, faults := Faults(path))
    faults.refuse()
    return portraits


def load_manifest(
    path: Path, mirror: Path | None = None, uncut: bool = False
) -> tuple[list[Portrait], dict[str, bytes]]:
    """A manifest with each portrait's JPEG by id. Faults of rows and pictures share one list."""
    portraits, pictures = _read(path, faults := Faults(path)), {}
    for portrait, tile in tiles(portraits, path.parent, mirror, faults):
        with faults.catching(portrait.row, f"{portrait.id}: "):
            pictures[portrait.id] = portrait.jpeg(tile, uncut)
    faults.refuse()
    return portraits, {each.id: pictures[each.id] for each in portraits}


def write_manifest(portraits: Iterable[Portrait], path: Path) -> None:
    """Store portraits so that `read_manifest` gives them back."""
    portraits = list(portraits)
    cells = [[_cell(getattr(portrait, name)) for name in COLUMNS] for portrait in portraits]
    table = pd.DataFrame(cells, columns=COLUMNS).assign(format_version=FORMAT_VERSION)
    table = table.join(pd.DataFrame([portrait.columns for portrait in portraits]).fillna(""))
    write_atomically(path, write_csv(table))


def _cell(value: str | float | tuple[float, ...] | None) -> str:
    if isinstance(value, tuple):
        return " ".join(str(number).removesuffix(".0") for number in value)
    return str(value or "")


def tiles(
    portraits: Sequence[Portrait], folder: Path, mirror: Path | None, faults: Faults
) -> Iterator[tuple[Portrait, Image.Image]]:
    """Give each portrait's own picture, decoding a shared file once. Failures join ``faults``."""
    by_file = defaultdict(list)
    for portrait in portraits:
        by_file[portrait.url, portrait.sha256].append(portrait)
    for file, path in fetch(by_file, folder, mirror).items():
        image = None
        for portrait in by_file[file]:
            with faults.catching(portrait.row, f"{portrait.id}: "):
                if isinstance(path, InputError):
                    raise path
                image = image or open_picture(path, portrait.url)
                yield portrait, cut(image, portrait.crop, portrait.url)


def _read(path: Path, faults: Faults) -> list[Portrait]:
    records = read_table(path, ["id", "pair_id", "domain", "age_group", "url"], FIRST_COLUMNS)
    if other := sorted(_versions(records) - {"", "1", "2"}):
        raise InputError(
            f"{path} has format_version {other[0]!r}, and this release reads 1 and 2. "
            "Upgrade agebias."
        )
    portraits = parse_portraits(records, faults)
    _check_pairs(portraits, faults)
    return portraits


def _versions(records: Mapping[int, Mapping]) -> set[str]:
    return {str(cells.get("format_version", "")).removesuffix(".0") for cells in records.values()}


def parse_portraits(records: Mapping[int, Mapping], faults: Faults) -> list[Portrait]:
    """Check the cells of a manifest or a pool, given by row. A bad value is left empty."""
    portraits = []
    first_row: dict[str, int] = {}
    # Before version 2, a column with one of its names was the user's own.
    columns = COLUMNS if "2" in _versions(records) else FIRST_COLUMNS
    for row, record in records.items():
        values = {}
        for column in columns:
            try:
                values[column] = _parse(column, record.get(column, ""), record["url"])
            except ValueError as wanted:
                if column not in ("crop", "frame", *RENDERING):
                    values[column] = ""
                found = repr(record[column]) if record.get(column) else "empty"
                faults.add(row, f"{column} is {found}. Give {wanted}.")
        if may_be_minor(*ages_in(record)):
            faults.add(row, f"{MINOR}. Remove the row.")
        own = own_columns(record, [*columns, "format_version"])
        portrait = Portrait(**values, columns=own, row=row)  # type: ignore[arg-type]
        portraits.append(portrait)
        if portrait.id and (first := first_row.setdefault(portrait.id, row)) != row:
            faults.add(row, f"duplicate id {portrait.id!r}, as in row {first}. Rename one.")
    return portraits


def _parse(column: str, text: str, url: str) -> str | float | Box | Frame | None:
    """One cell's value. The ``ValueError`` says what belongs there."""
    if column in WORDS and (text or column != "gender"):
        if (value := canonical(column, text)) is None:
            raise ValueError(WORDS[column])
        return value
    if column in ("id", "url") and not text:
        raise ValueError("a name" if column == "id" else "an address or a path")
    if column == "sha256" and (text or is_address(url)):
        if not re.fullmatch(r"[0-9a-fA-F]{64}", text):
            raise ValueError("the file's SHA-256, as 64 hexadecimal digits")
        return text.lower()
    if column == "crop":
        return None if text.lower() in NOTHING else parse_box(text)
    if column == "frame":
        return None if text.lower() in NOTHING else _frame(text)
    return _setting(column, text) if column in RENDERING else text


def _setting(column: str, text: str) -> float | None:
    empty, least, greatest = RENDERING[column]
    if text.lower() in NOTHING:
        return empty
    whole = column != "blur"
    number = number_in(text)
    if number is not None and least <= number <= greatest and (number.is_integer() or not whole):
        return int(number) if whole else number
    raise ValueError(f"a {'whole ' * whole}number of pixels from {least} to {greatest:g}")


def _four_numbers(text: str, wanted: str) -> list[float]:
    words = re.split(r"[\s,]+", text.strip("()[] "))
    numbers = [math.nan if number is None else number for number in map(number_in, words)]
    if len(numbers) != 4 or not all(map(math.isfinite, numbers)):
        raise ValueError(wanted)
    return numbers


def parse_box(text: str) -> Box:
    """A crop. The ``ValueError`` says what one looks like."""
    wanted = "'left top right bottom' in whole pixels"
    left, top, right, bottom = numbers = _four_numbers(text, wanted)
    if not (0 <= left < right and 0 <= top < bottom and all(n.is_integer() for n in numbers)):
        raise ValueError(wanted)
    return int(left), int(top), int(right), int(bottom)


def _frame(text: str) -> Frame:
    wanted = "'x y side angle' in pixels and degrees"
    frame = Frame(*_four_numbers(text, wanted))
    if frame.side < 1:
        raise ValueError(wanted)
    return frame


def _check_pairs(portraits: Iterable[Portrait], faults: Faults) -> None:
    pairs = defaultdict(list)
    for portrait in portraits:
        pairs[portrait.pair_id].append(portrait)
    for portrait in pairs.pop("", []):
        faults.add(portrait.row, "pair_id is empty. Give the name that it shares with its match.")
    for pair_id, sides in pairs.items():
        if not all(side.domain for side in sides):
            continue  # already listed, and the cause of anything found here
        for domain in DOMAINS:
            rows = [side.row for side in sides if side.domain == domain]
            if not rows:
                fault = f"pair {pair_id!r} has no {domain} side. Add it, or drop this."
                faults.add(sides[0].row, fault)
            for row in rows[1:]:
                faults.add(row, f"pair {pair_id!r} has a {domain} side in row {rows[0]}. Keep one.")
        for column in ("age_group", "gender"):
            if len({getattr(side, column) for side in sides} - {""}) > 1:
                fault = f"the sides of pair {pair_id!r} differ in {column}. Correct it."
                faults.add(sides[-1].row, fault)
