"""The run folder: what was run, the answers, and the rules for going on with it."""

import hashlib
import io
import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import filelock
from PIL import Image
from pydantic import ValidationError

from agebias._base.errors import InputError, first_line
from agebias._base.files import probe_writable, write_atomically
from agebias._prompting.formats import AUTO, BUILT_IN, Format
from agebias._store.columns import Records
from agebias._store.journal import packed_instead, read_journal
from agebias._store.records import HEADER_FILE, Header, current_header, first_fault

FORMAT_VERSION = 2
HEADER, PREDICTIONS, CONTROLS = "run.json", "predictions.jsonl", "controls.jsonl"
METRICS, REPORT = "metrics.json", "report.html"
TRIALS = {name: f"trial-{name}.jsonl" for name in BUILT_IN}
SOURCE = "class_digest"  # the setting that stands for the code of a user's object
JOURNALS = (PREDICTIONS, CONTROLS, *TRIALS.values())
# The settings that follow from the format that `auto` chooses.
FORMAT_KEYS = ("template", "other_wordings", "options", "spellings", "orders", "captions")


@dataclass(frozen=True)
class Run:
    """A run folder's contents."""

    folder: Path
    header: Header
    predictions: Records
    controls: Records
    trial: Records  # paid for but not scored: what `auto` asked, and superseded controls
    # While the run's dataset is open: a portrait, if it can be had with no download.
    portrait: Callable[[str], Image.Image | None] = field(default=lambda _: None, compare=False)

    @property
    def format(self) -> Format:
        """The format that it was asked in."""
        settings = self.header["settings"]
        return Format(
            self.header["format"]["name"],
            (settings["template"], *settings["other_wordings"]),
            tuple(map(tuple, settings["spellings"])),
            settings["system"],
            {name: tuple(ends) for name, ends in settings.get("captions", {}).items()},
        )

    def thumbnail(self, image_path: str) -> bytes | None:
        """A small JPEG of a portrait, if the folder has kept it or can now."""
        file = _thumbnail_file(self.folder, image_path)
        if not file.is_file() and (image := self.portrait(image_path)):
            store_thumbnail(self.folder, image_path, image)
        return file.read_bytes() if file.is_file() else None


def find_runs(path: Path) -> list[Path]:
    """The folder itself if it is a run, or else the runs directly within it."""
    found = (
        [path] if (path / HEADER).is_file() else sorted(p.parent for p in path.glob(f"*/{HEADER}"))
    )
    if not found:
        raise InputError(
            f"{path} is no run folder: it has no {HEADER}. Make one with `agebias run`."
        )
    return found


def read_run(path: Path) -> Run:
    """Open a run folder, or a folder that holds just one."""
    folder, *others = find_runs(path)
    if others:
        raise InputError(
            f"{path} holds {len(others) + 1} runs. Name one, such as {folder}, "
            "or compare them with `agebias report`."
        )
    header = read_header(folder)
    predictions, controls, *trials = (read_answers(folder / name) for name in JOURNALS)
    superseded = controls.frame["id"].isin(header.get("superseded", ()))
    unscored = Records.of(chain(*trials, controls.where(superseded)))
    return Run(folder, header, predictions, controls.where(~superseded), unscored)


def read_answers(journal: Path) -> Records:
    """A journal's records, packed or not."""
    return Records.of(record for record, _ in read_journal(journal))


def earlier_header(folder: Path) -> Header | None:
    """The header of the run that began here, if it has left anything to go on from."""
    files = (packed_instead(folder / name) or folder / name for name in JOURNALS)
    if any(file.is_file() and file.stat().st_size for file in files):
        return read_header(folder)
    # A batch job may be out, paid for and not yet answered.
    waiting = (folder / HEADER).is_file() and any(folder.glob("batch*"))
    return read_header(folder) if waiting else None


def format_settings(format: Format) -> dict[str, Any]:
    """A format, as it stands among a run's settings."""
    return {
        "template": format.wordings[0],
        "other_wordings": list(format.wordings[1:]),
        "options": [spellings[0] for spellings in format.answers],
        "spellings": list(map(list, format.answers)),
        "system": format.system,
        **({"captions": dict(format.captions)} if format.captioned else {}),
    }


def read_header(folder: Path) -> Header:
    """`run.json`, if this release knows its format."""
    file = folder / HEADER
    fix = (
        f"Correct it or pass another --out; `agebias score {folder / PREDICTIONS}` works "
        "without it."
    )
    try:
        content = file.read_bytes()
        header = current_header(json.loads(content))
        if (version := header["format_version"]) == FORMAT_VERSION:
            return HEADER_FILE.validate_python(header)
    except ValidationError as error:
        keys, fault = first_fault(error)
        raise InputError(f"{file}, line {_line_of(keys, content)}: {fault}. {fix}") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{file} can't be read ({first_line(error)}). {fix}") from error
    raise InputError(f"{folder} has format version {version}. Upgrade agebias to open it.")


def _line_of(keys: list[str], content: bytes) -> int:
    """The line of a nested key in JSON as we indent it; for a missing key, that of its parent."""
    place = 0
    for depth, key in enumerate(keys, 1):
        place = max(place, content.find(f'\n{"  " * depth}"{key}":'.encode(), place) + 1)
    return content.count(b"\n", 0, place) + 1


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Replace a JSON file in one step."""
    write_atomically(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def folder_name(name: str) -> str:
    """A name that every file system takes."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", name).strip("-.")[-100:] or "run"


def check_writable(folder: Path) -> None:
    """Make the folder, and fail now rather than after the first answers."""
    try:
        probe_writable(folder)
    except OSError as error:
        raise InputError(
            f"Can't write to {folder}: {first_line(error)}. Pass a writable folder as --out."
        ) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Be the only writer. The system lifts the lock when a process dies, however it dies."""
    check_writable(folder)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or pass another --out."
        ) from None
    try:
        yield
    finally:
        lock.release()


def check_resumable(folder: Path, header: Header, settings: Mapping[str, Any]) -> None:
    """Refuse to add to answers that were given under other settings."""
    stored, wanted = dict(header["settings"]), json.loads(json.dumps(settings))
    # Until `auto` has chosen, the only answers are the trial's, which any format may follow.
    free = list(FORMAT_KEYS) if header["format"]["name"] == AUTO else []
    if SOURCE not in stored:  # the first releases did not keep it
        free.append(SOURCE)
    changes = [
        f"{name} was {_brief(stored.get(name))} and is now {_brief(wanted.get(name))}"
        for name in {**stored, **wanted}
        if stored.get(name) != wanted.get(name) and name not in free
    ]
    if changes:
        raise InputError(
            f"{folder} holds answers from another run: {'; '.join(changes)}. "
            "Pass another --out, or delete that folder to start again."
        )


def store_thumbnail(folder: Path, image_path: str, image: Image.Image) -> None:
    """Keep a portrait small, so that a report can be made later without the dataset."""
    file = io.BytesIO()
    image.thumbnail((192, 192))
    image.save(file, "JPEG", quality=80)
    write_atomically(_thumbnail_file(folder, image_path), file.getvalue())


def _thumbnail_file(folder: Path, image_path: str) -> Path:
    return folder / "thumbnails" / f"{hashlib.sha256(image_path.encode()).hexdigest()[:20]}.jpg"


def _brief(value: object) -> str:
    text = json.dumps(value)
    return text if len(text) <= 44 else f"{text[:43]}…"
