"""Writing files so that a crash or a full disk never leaves half of one."""

import errno
import os
import tempfile
import uuid
from pathlib import Path

from platformdirs import user_cache_dir

from agebias._base.errors import Incomplete, InputError, first_line

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_folder() -> Path:
    """Where downloads and picture vectors are kept."""
    return Path(os.environ.get("AGEBIAS_CACHE") or user_cache_dir("agebias")).expanduser()


def probe_writable(folder: Path) -> None:
    """Make the folder, and raise `OSError` now if no file could be written in it later."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace ``path`` in one step, making its folder if needed."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        problem = f"Can't write {path}: {first_line(error)}."
        if error.errno in NO_ROOM:
            raise Incomplete(f"{problem} Make room, and run the same command again.") from error
        raise InputError(f"{problem} Choose a writable folder.") from error
