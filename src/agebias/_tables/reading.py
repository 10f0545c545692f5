"""From a file of any supported kind to a table with checked headers."""

import io
import os
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import cast
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
from pandas.io.common import get_handle
from pyarrow import parquet

from agebias._base.errors import InputError, first_line
from agebias._base.progress import say
from agebias._base.text import decode, refuse_garbled, unfenced
from agebias._tables.delimited import read_delimited
from agebias._tables.limits import LONGEST_CELL, MOST_BYTES, check_bytes, check_shape
from agebias._tables.records import INSPECT_LOG, read_json
from agebias._tables.spelling import cell_text, header_name, squeezed

Names = Sequence[str]  # of columns

_KINDS = "CSV, TSV, JSON, JSONL, Parquet, Feather or Excel (.xlsx)"
_PARQUET, _FEATHER, _ZIP = b"PAR1", b"ARROW1", b"PK\x03\x04"  # how each kind of file begins


def read_table(
    path: str | os.PathLike[str], columns: Names, optional: Names = (), *, sent: Names = ()
) -> dict[int, dict[str, str]]:
    """Each row's cells as stripped text, by the row number that the table's owner sees.

    ``columns`` must be there. They and the ``optional`` ones may not appear twice. Those in
    ``sent`` go into prompts, so their encoding may not be guessed.
    """
    texts = read_cells(path, columns, optional, sent=sent).astype(object).map(cell_text)
    return cast(dict[int, dict[str, str]], texts.to_dict("index"))


def read_cells(
    path: str | os.PathLike[str], columns: Names, optional: Names = (), *, sent: Names = ()
) -> pd.DataFrame:
    """Like `read_table`, but a frame, where numbers and lists stay so if the format has them."""
    path = Path(path)
    try:
        with get_handle(path, "rb", compression="infer", is_text=False) as file:
            content = file.handle.read(MOST_BYTES + 1)
        check_bytes(len(content))
        table = name_columns(_parse(content, path, columns, optional), columns, optional)
        _check_lengths(table, [*columns, *optional])
        if sent and not content.startswith((_PARQUET, _FEATHER, _ZIP)):
            refuse_garbled(content, map(cell_text, table.filter(list(sent)).to_numpy().flat))
        return table
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # a damaged file raises almost anything in the libraries below
        unopened = isinstance(error, FileNotFoundError | IsADirectoryError | PermissionError)
        fix = f"Name a {_KINDS} file" if unopened else f"Save it again as {_KINDS}"
        raise InputError(f"Can't read {path}: {first_line(error)}. {fix}.") from error


def name_columns(table: pd.DataFrame, columns: Names, optional: Names = ()) -> pd.DataFrame:
    """Put our spelling on the headers, and check that there are rows and the needed columns.

    A plural is read as its column. Any other near miss may mean something else, and is only named.
    """
    if table.empty:
        raise InputError("the table is empty. It needs a header and at least one row.")
    known = {name.replace("_", ""): name for name in (*columns, *optional)}
    headers = list(map(header_name, table.columns))
    absent = known.keys() - set(map(squeezed, headers))
    known = {f"{name}s": known[name] for name in absent} | known
    positions: dict[str, int] = {}
    for position, name in enumerate(headers):
        name = known.get(name.replace("_", ""), name)
        first = positions.setdefault(name, position)
        repeated = first != position and name in known.values()
        if repeated and not table.iloc[:, first].equals(table.iloc[:, position]):
            raise InputError(f"two different columns are named {name}. Rename or remove one.")
    others = [name for name in positions if name not in known.values()]
    for name in sorted(set(known.values()) - set(positions)):
        for near in get_close_matches(name, others, n=1, cutoff=0.85):
            say(f"The column {near[:30]} is not read as {name}. If it means that, rename it.")
    if missing := [column for column in columns if column not in positions]:
        found = ", ".join(name[:30] for name in list(positions)[:30])
        raise InputError(
            f"missing column{'s' * (len(missing) > 1)} {', '.join(missing)}. "
            f"The header has: {found}. Add or rename what is missing."
        )
    return table.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)


def _parse(content: bytes, path: Path, columns: Names, optional: Names) -> pd.DataFrame:
    if content.startswith(_PARQUET):
        file = parquet.ParquetFile(pa.BufferReader(content))
        check_shape(file.metadata.num_rows, len(file.schema_arrow))
        return _from_batches(file.iter_batches(10_000), file.schema_arrow)
    if content.startswith(_FEATHER):
        file = pa.ipc.open_file(content)
        return _from_batches(map(file.get_batch, range(file.num_record_batches)), file.schema)
    if content.startswith(_ZIP):
        if {"header.json", "_journal/start.json"} & set(ZipFile(io.BytesIO(content)).namelist()):
            raise InputError(INSPECT_LOG)
        from agebias._tables.workbooks import read_workbook  # openpyxl is slow to import

        return read_workbook(content, columns, optional)
    content = unfenced(decode(content)).encode()
    if not content or content.isspace():
        return pd.DataFrame()
    if b"\0" in content[:100]:
        raise InputError(f"this is not a kind of table that can be read. Save it as {_KINDS}.")
    named_json = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if named_json or re.match(rb'\s*(\[\s*)?\{\s*"', content):
        return read_json(content, columns)
    return read_delimited(content, columns)


def _from_batches(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> pd.DataFrame:
    kept, rows, size = [], 0, 0
    for batch in batches:
        kept.append(batch)
        check_shape(rows := rows + len(batch), len(schema))
        check_bytes(size := size + batch.nbytes)
    table = pa.Table.from_batches(kept, schema).to_pandas()
    table = table.reset_index(drop=not any(table.index.names))
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))


def _check_lengths(table: pd.DataFrame, names: Names) -> None:
    """Only in the columns that are read: others may hold whole pictures."""
    for name, cells in table[table.columns.intersection(list(names))].items():
        if isinstance(cells.dtype, pd.StringDtype):
            lengths = cells.str.len()
        elif cells.dtype == object:
            lengths = cells.map(lambda cell: len(cell) if isinstance(cell, str | bytes) else 0)
        else:
            continue
        if (long := lengths > LONGEST_CELL).any():
            raise InputError(
                f"row {long.idxmax()}: {name} is longer than {LONGEST_CELL:,} characters, "
                "which is the limit. Shorten it."
            )
