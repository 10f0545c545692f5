"""Open a folder that `agebias build` wrote, and check it against its own index."""

import hashlib
import json
import posixpath
from dataclasses import fields
from pathlib import Path

from agebias._base.errors import InputError, first_line
from agebias.dataset._faults import Faults
from agebias.dataset._images.pictures import read_picture
from agebias.dataset._rows import FIRST_COLUMNS, Row, Study

INDEX = "agebias.json"
# Version 2 added a config's default format, trait and valence. Version 3 added captions and further
# columns, and stores the portraits' rows in turns.
FORMAT_VERSION = 3
_FIX = "Build or download the folder again."


def open_built(folder: Path, config: str | None) -> Study:
    """One config of a built folder; without a name, its first."""
    import pyarrow.parquet

    try:
        index = json.loads((folder / INDEX).read_bytes())
        version, configs = index["format_version"], index["configs"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Can't read {folder / INDEX}: {first_line(error)}. {_FIX}") from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{folder} has format version {version}. Upgrade agebias to open it.")
    name = config or next(iter(configs))
    if name not in configs:
        raise InputError(f"{folder} has no config {name!r}. Use one of: {', '.join(configs)}.")
    entry = {"default_format": "letters", **configs[name]}  # the only format of version 1
    table = _inside(folder, entry["rows"])
    try:
        records = pyarrow.parquet.read_table(table).to_pylist()
        names = {*FIRST_COLUMNS, *({field.name for field in fields(Row)} & set(records[0]))}
        rows = tuple(Row(**{name: record[name] for name in names}) for record in records)
    except (OSError, ValueError, LookupError) as error:
        raise InputError(f"Can't read {table}: {first_line(error)}. {_FIX}") from error

    pictures: dict[str, bytes] = {}
    faults = Faults(table)
    for number, (row, record) in enumerate(zip(rows, records, strict=True), 1):
        if row.image_path in pictures:
            continue
        inside = posixpath.join(posixpath.dirname(entry["rows"]), record["file_name"])
        file, pictures[row.image_path] = _inside(folder, inside), b""
        with faults.catching(number):
            content = pictures[row.image_path] = read_picture(file)
            if hashlib.sha256(content).hexdigest() != index["sha256"].get(inside):
                raise InputError(f"{file} has the wrong checksum. {_FIX}")
    faults.refuse()
    notes = tuple(entry["notes"])  # a build has none about its portraits
    columns = {
        column: {record["image_path"]: record.get(column, "") for record in records}
        for column in entry.get("columns", ())
    }
    # The index lists the pictures in the design's order, which decides what --limit keeps.
    places = {inside: place for place, inside in enumerate(index["sha256"])}
    if version >= 3:
        home = posixpath.dirname(entry["rows"])
        rows = tuple(sorted(rows, key=lambda row: places.get(f"{home}/{row.image_path}", 0)))
    study = Study(
        name, rows, pictures, notes, entry["default_format"], columns, question_notes=notes
    )
    if study.default_format not in ("letters", "auto"):  # anything else would be read as a path
        raise InputError(f"{folder / INDEX} names an unknown default format. {_FIX}")
    if study.digest != entry["digest"]:
        raise InputError(f"{table} was changed after it was built: its digest differs. {_FIX}")
    return study


def _inside(folder: Path, name: str) -> Path:
    # A folder from the Hub is a stranger's, and its pictures may be sent to a hosted model.
    if ".." in Path(name).parts or Path(name).anchor:
        raise InputError(f"{folder} names a file outside itself, {name!r}. {_FIX}")
    return folder / name
