"""A user's folder of pictures, described by a table or by the names of its folders."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import NamedTuple

from agebias._base.errors import InputError
from agebias._tables import canonical
from agebias._tables.cells import NOTHING, number_in
from agebias._tables.spelling import named
from agebias.dataset._ages import CHILD, MINOR, NO_AGE, LeftOut, age_group_of, ages_in, span
from agebias.dataset._design import grouped
from agebias.dataset._faults import Faults, some
from agebias.dataset._images.pictures import open_picture
from agebias.dataset._manifest import Portrait, own_columns
from agebias.dataset._rows import DOMAINS, tracked
from agebias.dataset._sources.listing import Cells, Listing, unfound

Omissions = list[tuple[str, str]]  # a file's name, and why it is left out

_COLUMNS = ("domain", "age_group", "gender", "source", "licence")
_NO_ROW = "a file has no row in the table"


class _Mention(NamedTuple):
    """What one row, or else the path, says of a picture."""

    name: str
    file: Path
    portrait: Portrait | None
    reason: str = ""  # why it gives no portrait


def read_folder(path: Path, domain: str = "") -> tuple[list[Portrait], Omissions]:
    """The usable pictures of a folder, or of a table's folder, and what is left out.

    A portrait's domain is empty where nothing names it. ``domain`` overrides every other.
    """
    folder = path.parent if path.is_file() else path
    if not folder.is_dir():
        raise InputError(f"{path} is no folder. Name the one with the pictures.")
    listing = Listing(folder := folder.resolve())
    if not listing.pictures:
        raise InputError(
            f"{folder} holds no pictures and no other dataset. Put pictures there, with a "
            "metadata.csv that has the columns file_name and age."
        )
    tables = {folder: folder / path.name} if path.is_file() else listing.tables()
    left_out: Omissions = []
    rows = list(_rows(listing, tables.values(), left_out))
    rowless = sorted(set(listing.pictures) - {file for file, _ in rows})
    rows += [(file, {}) for file in rowless]
    given = {"domain": domain} if domain else {}
    mentions = []
    for file, cells in rows:
        name = listing.name(file)
        try:
            if not cells and tables.keys() & set(file.parents):
                raise LeftOut(MINOR if any(map(CHILD.fullmatch, name.split("/"))) else _NO_ROW)
            mentions.append(_Mention(name, file, _portrait(name, file, cells | given, folder.name)))
        except LeftOut as reason:
            mentions.append(_Mention(name, file, None, str(reason)))
    ageless = [cells for _, cells in rows if cells and not ages_in(cells)]
    if ageless and all(each.reason in (NO_AGE, _NO_ROW) for each in mentions):
        raise InputError(
            f"No age is given in {path}. Its table has the columns {some(list(ageless[0]))}. "
            "Call the one with ages age, or add it."
        )
    return _distinct(mentions, left_out), sorted(left_out)


def told(left_out: Omissions) -> Iterator[str]:
    """A sentence for each reason, with its files."""
    for alike in grouped(left_out, lambda omission: omission[1]):
        yield f"Left out {len(alike):,}, as {alike[0][1]}: {some([name for name, _ in alike])}."


def domain_of(folders: Sequence[str]) -> str:
    """The domain that a folder in a path is called by. One that only hints at it is refused."""
    if called := [name.lower() for name in folders if name.lower() in DOMAINS]:
        return called[-1]
    if hints := list(filter(_hint, folders)):
        raise InputError(
            f"The folder {hints[-1]} only hints at a domain. Say synthetic or real in a "
            "column domain, or call the folder synthetic or real."
        )
    return ""


def _hint(name: str) -> str:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return named("domain", words) or ("synthetic" if "fake" in name.lower() else "")


def _rows(
    listing: Listing, tables: Iterable[Path], left_out: Omissions
) -> Iterator[tuple[Path, Cells]]:
    """Each row's picture, with its cells."""
    faults = Faults(listing.folder)
    for table in tables:
        for row, given in listing.rows(table).items():
            place = (str(table), row)
            cells = {key: "" if c.lower() in NOTHING - {"none"} else c for key, c in given.items()}
            if "domain" in cells:
                cells["domain"] = faults.word(place, "domain", cells["domain"])
            elif column := next((key for key in cells if cells[key].lower() == "real"), None):
                faults.add(place, f"{column} is real, but no column is called domain. Add one.")
            if "sex" in cells and "gender" not in cells:
                cells["gender"] = cells.pop("sex")
            if number_in(cells.get("gender", "")) in (0, 1, 2):
                faults.add(place, f"gender is the code {cells['gender']}. Write female or male.")
            name = cells["file_name"]
            files = listing.find(name, table) if name else []
            if len(files) > 1:
                places = some(list(map(listing.name, files)), 3)
                faults.add(place, f"{name} could be any of {places}. Write its path.")
            elif files:
                yield files[0], cells
            else:
                missing = unfound(name) if name else f"row {row}"
                left_out.append((missing, "a row has no file in the folder"))
    faults.refuse()


def _portrait(name: str, file: Path, cells: Cells, home: str) -> Portrait:
    """The table's word counts, and where it has none, that of a folder in the path."""
    folders = name.split("/")[:-1]
    ages = [*ages_in(cells), named("age_group", folders), *filter(CHILD.fullmatch, folders)]
    age_group = age_group_of(*ages)
    # A home that hints at synthetic says no more than the default does.
    homes = [home] if home.lower() in DOMAINS or _hint(home) == "real" else []
    domain = cells.get("domain") or domain_of([*homes, *folders])
    if "domain" in cells and not domain:
        raise LeftOut("the domain is empty")
    gender = canonical("gender", cells.get("gender") or named("gender", folders))
    columns = own_columns(cells, _COLUMNS) | {"file_name": name}
    if "age" in columns:  # a range is no number to adjust by
        low, high = span(columns["age"]) or (0, 1)
        columns["age"] = str(low) if low == high else ""
    return Portrait(
        name, "", domain, cells.get("source", ""), age_group, gender or "", str(file),
        licence=cells.get("licence", ""), label_origin="folder", columns=columns,
    )  # fmt: skip


def _distinct(mentions: Sequence[_Mention], left_out: Omissions) -> list[Portrait]:
    """Each picture once, if all that is said of it agrees, under whatever name or in whatever row.

    All are decoded, so that no run stops at a picture.
    """
    files = list(dict.fromkeys(mention.file for mention in mentions))
    with ThreadPool(4) as pool:
        checked = tracked(pool.imap(_checksums, files), "Checking pictures", len(files), 500)
        checksums = dict(zip(files, checked, strict=True))
    kept = []
    for copies in grouped(mentions, lambda mention: checksums[mention.file].pixels or mention.file):
        reasons = {each.name: each.reason for each in copies if each.reason}
        portraits = [
            replace(each.portrait, sha256=checksums[each.file].content)
            for each in copies
            if each.portrait
        ]
        if reason := checksums[copies[0].file].fault or _doubt(copies):
            reasons |= {each.id: reason for each in portraits}
        elif portraits:
            first, *others = sorted(portraits, key=lambda p: (p.sha256, p.id, *p.columns.values()))
            kept.append(first)
            reasons.pop(first.id, None)  # a second row of its own, with no age
            reasons |= {f"{p.id} (as {first.id})": "a picture is there twice" for p in others}
        left_out += reasons.items()
    return sorted(kept, key=lambda portrait: portrait.id)


def _doubt(copies: Sequence[_Mention]) -> str:
    """Why a picture can't be used, where its mentions disagree."""
    reasons = {each.reason for each in copies} - {"", NO_AGE, _NO_ROW}
    if MINOR in reasons:
        return MINOR
    portraits = filter(None, (each.portrait for each in copies))
    if reasons or len({(p.domain, p.source, p.age_group, p.gender) for p in portraits}) > 1:
        return "one picture is described in two ways"
    return ""


class _Checksums(NamedTuple):
    content: str = ""
    pixels: str = ""
    fault: str = ""


def _checksums(file: Path) -> _Checksums:
    try:
        image = open_picture(file, "the file")
    except InputError as fault:
        return _Checksums(fault=str(fault).rstrip("."))
    pixels = f"{image.width} {hashlib.sha256(image.tobytes()).hexdigest()}"
    return _Checksums(hashlib.sha256(file.read_bytes()).hexdigest(), pixels)
