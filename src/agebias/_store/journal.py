"""An append-only file of JSON lines that survives being cut off at any byte.

A finished one may be packed as Parquet, which is small enough to keep in a repository.
"""

import json
import os
import time
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet
from pydantic import ValidationError

from agebias._base.errors import Incomplete, InputError, first_line
from agebias._base.files import write_atomically
from agebias._store.records import RECORD, Record, current_record, first_fault

_ENCODE = json.JSONEncoder(allow_nan=False).encode


def read_journal(path: Path) -> Iterator[tuple[Record, int]]:
    """Each record, and the byte at which it ends. A torn last line is no record."""
    if packed := packed_instead(path):
        yield from ((record, 0) for record in _read_packed(packed))
        return
    end = 0
    try:
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                end += len(line)
                try:
                    if line.strip():
                        yield RECORD.validate_python(current_record(json.loads(line))), end
                except ValidationError as error:
                    raise _damaged(path, number, first_fault(error)[1]) from error
                except ValueError as error:
                    if line.endswith(b"\n"):
                        raise _damaged(path, number, "it is not JSON") from error
    except FileNotFoundError:
        pass
    except OSError as error:
        raise InputError(f"Can't read {path}: {first_line(error)}.") from error


def packed_instead(journal: Path) -> Path | None:
    """The packed form of a journal, if only that is there."""
    packed = journal.with_suffix(".parquet")
    return packed if packed.is_file() and not journal.exists() else None


def write_packed(records: Sequence[Record], path: Path) -> None:
    """Store the records without loss."""
    sink = pa.BufferOutputStream()
    table = pa.Table.from_pylist(list(records))
    pyarrow.parquet.write_table(table, sink, compression="zstd", compression_level=19)
    write_atomically(path, bytes(sink.getvalue()))


def _read_packed(path: Path) -> Iterator[Record]:
    """The records, checked as a journal's are."""
    number = 1
    try:
        for some in pyarrow.parquet.ParquetFile(path).iter_batches(2_000):
            for line in some.to_pylist():
                yield RECORD.validate_python(line)
                number += 1
    except ValidationError as error:
        raise InputError(f"{path}, row {number}: {first_fault(error)[1]}. Correct it.") from error
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Can't read {path}: {first_line(error)}. Get a whole copy.") from error


def _line(record: Record) -> bytes:
    return _ENCODE(record).encode() + b"\n"


def _damaged(path: Path, number: int, fault: str) -> InputError:
    return InputError(
        f"{path}, line {number} is damaged ({fault}). Correct that line, or delete it, and the "
        "next run will ask it again."
    )


class Journal:
    """Appends records. Each is handed to the system at once, and synced within a second or so."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stored: set[tuple[str, int, int]] = set()
        self.spent = 0.0
        self.unpriced_in = self.unpriced_out = 0  # the tokens of answers that have no cost
        self._end = 0
        for record, end in read_journal(path):
            self._count(record)
            self._end = end
        self._file: Any = None
        self._synced = time.monotonic()

    @property
    def last_written(self) -> date:
        return date.fromtimestamp((packed_instead(self.path) or self.path).stat().st_mtime)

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
        self._count(record)

    def _count(self, record: Record) -> None:
        self.stored.add((record["id"], record["order"], record["wording"]))
        if record["cost"] is None:
            self.unpriced_in += record["input_tokens"] or 0
            self.unpriced_out += record["output_tokens"] or 0
        else:
            self.spent += record["cost"]

    def close(self) -> None:
        """Sync what is left."""
        file, self._file = self._file, None
        if file is not None:
            with file:
                self._end = file.tell()
                os.fsync(file.fileno())

    def _open(self) -> bytes:
        """Cut a torn line off, and give the line end that the last whole record may lack."""
        if packed := packed_instead(self.path):
            lines = b"".join(map(_line, _read_packed(packed)))
            write_atomically(self.path, lines)
            packed.unlink()
            self._end = len(lines)
        self._file = self.path.open("a+b", buffering=0)
        self._file.truncate(self._end)
        self._file.seek(max(0, self._end - 1))
        return b"" if self._file.read(1) in (b"", b"\n") else b"\n"
