"""The shipped datasets. Their checksums come with them, so no portrait is needed to open one."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from agebias.dataset._design import design_study, grouped
from agebias.dataset._images.download import PictureFile, shipped_facts
from agebias.dataset._images.pictures import cut, open_picture
from agebias.dataset._manifest import Portrait, load_manifest, read_manifest
from agebias.dataset._questions import DATA
from agebias.dataset._rows import Cutout, Study
from agebias.dataset._sources.pool import read_pools
from agebias.dataset._sources.unpaired import picture_files, unpaired_study

_PORTRAITS = DATA / "portraits"
_QUICK_LOOK = (
    "The core set is a quick look and can detect only a large divergence. "
    "For a result to report, run --dataset faces."
)


class Config(NamedTuple):
    """A shipped dataset."""

    manifest: Path
    uncut: bool = False  # each picture as its source gives it
    original: bool = False  # the original study's design, in place of the questions of `traits`
    paired: bool = True

    def portraits(self) -> list[Portrait]:
        """The lines of its manifest."""
        return read_manifest(self.manifest) if self.paired else read_pools([self.manifest])


CONFIGS = {
    "faces": Config(_PORTRAITS / "faces" / "manifest.csv"),
    "whole": Config(_PORTRAITS / "whole" / "manifest.csv", uncut=True),
    "traits": Config(_PORTRAITS / "core" / "manifest.csv"),
    "core": Config(_PORTRAITS / "core" / "manifest.csv", original=True),
    "people": Config(_PORTRAITS / "people" / "pool.csv", paired=False),
}


def open_config(name: str, mirror: Path | None) -> Study:
    """Its portraits are fetched and cut out when they are first asked for."""
    config = CONFIGS[name]
    portraits = config.portraits()
    if not config.paired:
        return unpaired_study(name, portraits, mirror)
    known = shipped_facts()["rendered"]
    if all(recipe(each, config.uncut) in known for each in portraits):
        pictures = _cutouts(portraits, mirror, config.uncut)
    else:
        pictures = load_manifest(config.manifest, mirror, config.uncut)[1]  # type: ignore[assignment]
    study = design_study(name, portraits, pictures, original=config.original)
    notes = (_QUICK_LOOK,) if config.original else ()
    return replace(study, notes=notes, question_notes=notes)


def recipe(portrait: Portrait, uncut: bool) -> str:
    """A name for all that decides a portrait's pixels."""
    framing = [portrait.frame, portrait.size, portrait.resolution, portrait.blur]
    steps = [portrait.sha256, portrait.crop, None if uncut else framing]
    return hashlib.sha256(json.dumps(steps).encode()).hexdigest()[:16]


def _cutouts(portraits: Sequence[Portrait], mirror: Path | None, uncut: bool) -> dict[str, Cutout]:
    files, known = picture_files(portraits, mirror), shipped_facts()["rendered"]
    sharing = {tiles[0].url: tiles for tiles in grouped(portraits, lambda each: each.url)}

    @cache
    def tiles_of(file: PictureFile) -> dict[str, bytes]:
        """A large figure is decoded once for all of its portraits."""
        figure = open_picture(file.read(), file.url)
        return {p.id: p.jpeg(cut(figure, p.crop, p.url), uncut) for p in sharing[file.url]}

    def read(id: str) -> bytes:
        return tiles_of(files[id])[id]

    return {
        p.id: Cutout(files[p.id], known[recipe(p, uncut)], partial(read, p.id)) for p in portraits
    }
