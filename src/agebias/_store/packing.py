"""A finished journal as Parquet, small enough to keep in a repository."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
from pydantic import ValidationError

from agebias._base.errors import InputError, first_line
from agebias._base.files import write_atomically
from agebias._store.records import RECORD, Record, first_fault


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


def read_packed(path: Path) -> list[Record]:
    """The records, checked as a journal's are."""
    records = []
    try:
        for line in pyarrow.parquet.ParquetFile(path).read().to_pylist():
            records.append(RECORD.validate_python(line))
    except ValidationError as error:
        fault = first_fault(error)[1]
        raise InputError(f"{path}, row {len(records) + 1}: {fault}. Correct it.") from error
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"Can't read {path}: {first_line(error)}. Get a whole copy.") from error
    return records
