"""A visitor's files: how they arrive, and how they are laid out as a folder within the limits."""

import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, NamedTuple

import gradio as gr
from filelock import FileLock

from agebias._base.errors import InputError, first_line
from agebias.dataset._sources.listing import NOT_PICTURES

LARGEST_FILE, LARGEST_SET = 20 * 2**20, 100 * 2**20
MOST_PICTURES = 200
_MOST_FILES = 5 * MOST_PICTURES  # generators leave a file or two beside each picture
_UNREADABLE = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError)
_PREFIX, _LOCK = "agebias-space-", "in-use.lock"


class Upload(NamedTuple):
    """A file under the visitor's name for it, and where Gradio has put it."""

    name: str
    stored: Path

    def size(self) -> int:
        if not self.stored.is_file():
            raise InputError(f"{self.name} was deleted here after an hour. Upload it again.")
        return self.stored.stat().st_size

    def read(self) -> bytes:
        if self.size() > LARGEST_FILE:
            raise InputError(f"{self.name} is over {LARGEST_FILE >> 20} MB. Choose a smaller file.")
        return self.stored.read_bytes()


class _File(NamedTuple):
    path: PurePosixPath
    size: int
    read: Callable[[], bytes]


@contextmanager
def own_temporary_folder() -> Iterator[None]:
    """Put this server's uploads and jobs in one folder, and remove those of stopped servers."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/{_LOCK}"):
        with suppress(OSError):  # a server that still runs holds its lock
            with FileLock(lock, timeout=0):
                pass
            shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder, _LOCK)),
    ):
        tempfile.tempdir, os.environ["GRADIO_TEMP_DIR"] = folder, str(Path(folder, "uploads"))
        yield


def picker(label: str, **options: Any) -> gr.File:
    """A place to upload, whose value is a list of `Upload`."""

    def named(payload: Any) -> list[Upload]:
        files = getattr(payload, "root", [payload] if payload else [])
        return [Upload(Path(each.orig_name or each.path).name, Path(each.path)) for each in files]

    component = gr.File(label=label, height=130, **options)
    # Gradio's own value is its stored path, whose name has lost signs such as & and #.
    vars(component)["preprocess"] = named
    return component


def unpack(uploads: Sequence[Upload], sheet: Upload | None, home: Path) -> Path:
    """Write them into a new folder within ``home``, once all are known to fit."""
    with ExitStack() as archives:
        zips = [each for each in uploads if each.name.lower().endswith(".zip")]
        files = [file for each in zips for file in _members(each, archives)]
        title = "your-pictures"
        # A zip of one folder stands for that folder.
        if len(tops := {file.path.parts[:-1][:1] for file in files}) == 1 and (top := tops.pop()):
            (title,) = top
            files = [file._replace(path=file.path.relative_to(title)) for file in files]
        loose = [each for each in uploads if each not in zips]
        if sheet:  # it takes the place of any other of its name
            files = [file for file in files if str(file.path) != sheet.name]
            loose = [*(each for each in loose if each.name != sheet.name), sheet]
        files += [_File(_inside(each.name), each.size(), each.stored.read_bytes) for each in loose]
        _check_limits(files)
        folder = home / _inside(title)
        for file in files:
            _write(file, folder)
    return folder


def _write(file: _File, folder: Path) -> None:
    try:
        (folder / file.path).parent.mkdir(parents=True, exist_ok=True)
        with (folder / file.path).open("xb") as new:
            new.write(file.read())
    except FileExistsError:
        raise InputError(f"Two files are called {file.path}. Rename or drop one.") from None
    except _UNREADABLE as error:
        raise InputError(
            f"{file.path} can't be unpacked: {first_line(error)}. Zip the pictures again."
        ) from None


def _check_limits(files: Sequence[_File]) -> None:
    pictures = sum(file.path.suffix.lower() not in NOT_PICTURES for file in files)
    if not pictures:
        raise InputError("Choose some pictures, or a zip of them, and let them finish uploading.")
    for count, most, unit in (
        (pictures, MOST_PICTURES, "pictures"),
        (len(files), _MOST_FILES, "files"),
        (-(-sum(file.size for file in files) // 2**20), LARGEST_SET >> 20, "MB"),
    ):
        if count > most:
            raise InputError(
                f"That is {count:,} {unit}, and a study here may have {most:,}. Leave some out, "
                "or run agebias on your own machine."
            )


def _members(upload: Upload, archives: ExitStack) -> Iterator[_File]:
    upload.size()  # which says so if it has expired
    try:
        # macOS writes UTF-8 without saying so. No other unmarked encoding can be known.
        archive = archives.enter_context(zipfile.ZipFile(upload.stored, metadata_encoding="utf-8"))
    except UnicodeDecodeError:
        raise InputError(
            f"The file names in {upload.name} are in a Windows code page, which the zip does not "
            "name. Upload the pictures without a zip, or zip them with their names in UTF-8."
        ) from None
    except _UNREADABLE:
        raise InputError(f"{upload.name} is no zip, or only part of one. Zip it again.") from None

    def read(member: zipfile.ZipInfo) -> bytes:
        with archive.open(member) as packed:
            return packed.read(member.file_size + 1)  # no more is unpacked, whatever it holds

    for member in archive.infolist():
        path = _inside(member.filename)
        hidden = any(part.startswith((".", "__MACOSX")) for part in path.parts)
        if hidden or member.filename.endswith(("/", "\\")):
            continue
        # Python unpacks the other methods whole, whatever size is asked for.
        if member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED):
            raise InputError(
                f"{upload.name} has a password or a rare compression. Make a plain zip."
            )
        yield _File(path, member.file_size, partial(read, member))


def _inside(name: str) -> PurePosixPath:
    path = PureWindowsPath(name)  # which knows both kinds of slash, and drives
    if path.anchor or ".." in path.parts:
        raise InputError(f"{name} lies outside its folder. Zip the folder from within.")
    return PurePosixPath(*path.parts)
