"""Pictures with no partners as a study: a user's folder, and our reference photographs."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from agebias._base.errors import InputError
from agebias._base.files import write_atomically
from agebias.dataset._design import design_study
from agebias.dataset._images.download import PictureFile, choose_mirror, is_address
from agebias.dataset._images.pictures import sheet_of
from agebias.dataset._manifest import Portrait
from agebias.dataset._questions import DATA
from agebias.dataset._rows import Study
from agebias.dataset._sources.folders import read_folder, told
from agebias.dataset._sources.pool import read_pools
from agebias.evaluation.age_bias.entries import AGE_GROUPS

REFERENCE = DATA / "portraits" / "reference" / "pool.csv"
SHEET_PICTURES = 400  # the most that a contact sheet shows
_REFERENCE_NOTE = (
    "The folder has no usable photograph, so the real side is our reference photographs: "
    "FairFace's, of head and shoulders at 448 pixels, aged 70 and over or 20 to 39."
)


def open_pictures(path: Path, mirror: Path | None) -> Study:
    """The questions of `traits`, on every usable picture of a folder as it is."""
    found, left_out = read_folder(path)
    portraits, notes = both_domains(found)
    census = (*_census(portraits), *told(left_out))
    if problem := _problem(portraits):
        raise InputError("\n  ".join([f"{path} {problem}", *census]))
    name = (path.parent if path.is_file() else path).resolve().name
    return replace(unpaired_study(name, portraits, mirror), notes=notes, census=census)


def unpaired_study(name: str, portraits: Sequence[Portrait], mirror: Path | None) -> Study:
    """Each portrait is a pair of its own, called by its checksum and so by no name or order."""
    alone = [replace(each, id=each.sha256, pair_id=f"p{each.sha256[:12]}") for each in portraits]
    return design_study(name, alone, picture_files(alone, mirror))


def both_domains(found: Sequence[Portrait]) -> tuple[list[Portrait], tuple[str, ...]]:
    """Give every picture a domain, and add photographs if there are none. Notes say which."""
    notes = []
    if unnamed := sum(not each.domain for each in found):
        notes.append(f"Pictures taken as synthetic, since nothing names their domain: {unnamed:,}.")
    portraits = [replace(each, domain=each.domain or "synthetic") for each in found]
    portraits = [replace(each, source=each.source or each.domain) for each in portraits]
    if {each.domain for each in portraits} == {"synthetic"}:
        gendered = any(each.gender for each in portraits)
        portraits += [p if gendered else replace(p, gender="") for p in read_pools([REFERENCE])]
        notes.append(_REFERENCE_NOTE)
    return portraits, tuple(notes)


def picture_files(portraits: Sequence[Portrait], mirror: Path | None) -> dict[str, PictureFile]:
    """Each portrait's file by id. None is read or downloaded yet."""
    mirror = choose_mirror(mirror) if any(is_address(each.url) for each in portraits) else None
    return {each.id: PictureFile(each.url, each.sha256, mirror) for each in portraits}


def contact_sheet(study: Study, path: Path) -> None:
    """Write a JPEG of a folder's pictures as a model will see them: all, or an even sample."""
    names = study.columns["file_name"]
    rows = list({row.image_path: row for row in study.rows if row.image_path in names}.values())
    rows.sort(key=lambda row: (row.domain, row.age_group, row.gender))
    shown = rows[:: math.ceil(len(rows) / SHEET_PICTURES)]
    tiles = (
        (
            f"{row.domain} {row.age_group} {row.gender}",
            [(names[row.image_path], study.portrait(row.image_path))],
        )
        for row in shown
    )
    write_atomically(path, sheet_of(tiles, len(shown), len(rows), sides=1))


def _census(portraits: Sequence[Portrait]) -> list[str]:
    def count(some: Sequence[Portrait]) -> str:
        ages = Counter(each.age_group for each in some)
        return f"{ages['old']:,} old and {ages['non_old']:,} non-old"

    own = [each for each in portraits if not is_address(each.url)]
    parts = [
        f"{count([each for each in own if each.domain == domain])} {domain} ones"
        for domain in sorted({each.domain for each in own}, reverse=True)
    ]
    if reference := [each for each in portraits if is_address(each.url)]:
        parts.append(f"against {count(reference)} reference photographs")
    return [f"Of the folder's pictures, {len(own):,} are used: {', '.join(parts)}."] if own else []


def _problem(portraits: Sequence[Portrait]) -> str:
    """What would leave the answers without a bias to measure."""
    if not portraits:
        return "has no usable picture."
    cells = {(each.domain, each.age_group) for each in portraits}
    for domain in sorted({domain for domain, _ in cells}):
        for age_group in AGE_GROUPS:
            if (domain, age_group) not in cells:
                return f"has no usable {age_group} {domain} picture, and a bias needs both groups."
    return ""
