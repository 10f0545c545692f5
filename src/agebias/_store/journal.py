"""An append-only file of JSON lines that survives being cut off at any byte."""

import json
import os
import time
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from agebias._base.errors import Incomplete, InputError, first_line
from agebias._base.files import write_atomically
from agebias._store.migration import current_record
from agebias._store.packing import packed_instead, read_packed
from agebias._store.records import RECORD, Record, first_fault


def read_journal(path: Path) -> tuple[list[Record], int]:
    """The records, and the byte at which they end. A torn last line is no record."""
    if packed := packed_instead(path):
        return read_packed(packed), 0
    records, end = [], 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    if line.strip():
                        records.append(RECORD.validate_python(current_record(json.loads(line))))
                except ValidationError as error:
                    raise _damaged(path, number, first_fault(error)[1]) from error
                except ValueError as error:
                    if not line.endswith(b"\n"):
                        break
                    raise _damaged(path, number, "it is not JSON") from error
                end += len(line)
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"Can't read {path}: {first_line(error)}.") from error
    return records, end


def _line(record: Record) -> bytes:
    return json.dumps(record, allow_nan=False).encode() + b"\n"


def _damaged(path: Path, number: int, fault: str) -> InputError:
    return InputError(
        f"{path}, line {number} is damaged ({fault}). Correct that line, or delete it, and the "
        "next run will ask it again."
    )


class Journal:
    """Appends records. Each is handed to the system at once, and synced within a second or so."""

    def __init__(self, path: Path) -> None:
        self.path = path
        records, end = read_journal(path)
        self.stored = {(record["id"], record["order"], record["wording"]) for record in records}
        self.spent = sum(record["cost"] or 0.0 for record in records)
        self._end = end
        self._file: Any = None
        self._synced = time.monotonic()

    def append(self, record: Record) -> None:
        """Store one record."""
        try:
            line = _line(record)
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
        if packed := packed_instead(self.path):
            lines = b"".join(map(_line, read_packed(packed)))
            write_atomically(self.path, lines)
            packed.unlink()
            self._end = len(lines)
        self._file = self.path.open("a+b", buffering=0)
        self._file.truncate(self._end)
        self._file.seek(max(0, self._end - 1))
        return b"" if self._file.read(1) in (b"", b"\n") else b"\n"
