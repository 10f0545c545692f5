"""An append-only file of JSON lines that survives being cut off at any byte."""

import json
import os
import time
from pathlib import Path
from typing import Any

from agebias._errors import Incomplete, InputError, first_line

_NEEDED = {"id", "order", "shown", "image_path", "condition", "label", "prediction", "status"}


def read_journal(path: Path) -> tuple[list[dict[str, Any]], int]:
    """The records, and the byte at which they end. A torn last line is no record."""
    records, end = [], 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if record := _parse(line):
                    records.append(record)
                elif not line.endswith(b"\n"):
                    break
                elif line.strip():
                    raise InputError(
                        f"{path}, line {number} is damaged. Delete that line, and the next run "
                        "will ask it again."
                    )
                end += len(line)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"Can't read {path}: {first_line(error)}.") from error
    return records, end


def _parse(line: bytes) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except ValueError:
        return None
    return record if isinstance(record, dict) and record.keys() >= _NEEDED else None


class Journal:
    """Appends records. Each is handed to the system at once, and synced within a second or so."""

    def __init__(self, path: Path) -> None:
        self.path = path
        records, end = read_journal(path)
        self.stored = {(record["id"], record["order"]) for record in records}
        self._end = end
        self._file: Any = None
        self._synced = time.monotonic()

    def append(self, record: dict[str, Any]) -> None:
        """Store one record."""
        try:
            line = json.dumps(record, allow_nan=False).encode() + b"\n"
            if self._file is None:
                line = self._open() + line
            while line:
                line = line[self._file.write(line) :]
            if time.monotonic() - self._synced > 1:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            raise Incomplete(
                f"Can't write to {self.path}: {first_line(error)}. The answers so far are kept: "
                "make room, then run the same command to resume."
            ) from error

    def close(self) -> None:
        """Sync what is left."""
        if self._file is not None:
            with self._file:
                os.fsync(self._file.fileno())

    def _open(self) -> bytes:
        """Cut a torn line off, and give the line end that the last whole record may lack."""
        self._file = self.path.open("a+b", buffering=0)
        self._file.truncate(self._end)
        self._file.seek(max(0, self._end - 1))
        return b"" if self._file.read(1) in (b"", b"\n") else b"\n"
