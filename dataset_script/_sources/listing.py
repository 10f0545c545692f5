"""The files in a user's folder, and the rows of its tables that name them."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from agebias._base.errors import InputError
from agebias._base.text import printable
from agebias._tables import read_table
from agebias.dataset._faults import some
from agebias.dataset._images.download import local_path

Cells = dict[str, str]

_TABLES = {".csv", ".tsv", ".json", ".jsonl", ".parquet", ".feather", ".xlsx", ".gz"}
NOT_PICTURES = {*_TABLES, ".db", ".ini", ".md", ".txt", ".xmp", ".yaml", ".yml", ".py", ".html"}
_COLUMNS = ("age", "age_group", "domain", "gender", "source", "licence")


def is_metadata(path: Path) -> bool:
    """Whether a file's name says that it describes the pictures beside it."""
    return path.name.lower().startswith("metadata.") and path.suffix.lower() in _TABLES


class Listing:
    """Every file within a folder that is not hidden."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = sorted(_walk(folder, []))
        self.pictures = [file for file in self.files if file.suffix.lower() not in NOT_PICTURES]
        self._by_ending = defaultdict(list)
        for file in self.pictures:
            parts = self.name(file).casefold().split("/")
            for start in range(len(parts)):
                self._by_ending["/".join(parts[start:])].append(file)

    def name(self, file: Path) -> str:
        """The same on every system: macOS stores an accent apart from its letter."""
        inside = os.fsencode(os.path.relpath(file, self.folder)).decode(errors="backslashreplace")
        return printable(unicodedata.normalize("NFC", inside.replace(os.sep, "/")))

    def find(self, cell: str, table: Path) -> list[Path]:
        """The picture at that path from the table, or else all whose paths end with it."""
        name = self.name(local_path(cell, table.parent))
        alike = self._by_ending.get(name.casefold(), [])
        exact = [file for file in alike if self.name(file) == name]
        any_case = [file for file in alike if self.name(file).casefold() == name.casefold()]
        if exact or any_case:
            return exact or any_case
        ending = self.name(local_path(cell, self.folder)).casefold()
        below = table.parent if is_metadata(table) else self.folder
        return [file for file in self._by_ending.get(ending, []) if file.is_relative_to(below)]

    def tables(self) -> dict[Path, Path]:
        """By the folder that it describes: each `metadata` file, or the one table of file names."""
        homes: dict[Path, Path] = {}
        for table in filter(is_metadata, self.files):
            if (other := homes.setdefault(table.parent, table)) != table:
                raise InputError(
                    f"{table} and {other.name} describe one folder. Pass one, or keep one."
                )
        if homes:
            return homes
        # Generators leave their settings beside each picture, under its name.
        sidecars = {*self.pictures, *(file.with_suffix("") for file in self.pictures)}
        others = (file for file in self.files if file.suffix.lower() in _TABLES)
        found = [
            table
            for table in others
            if table.with_suffix("") not in sidecars and self._name_columns(table)
        ]
        if len(found) > 1:
            raise InputError(
                f"Several tables in {self.folder} name its pictures: "
                f"{some(list(map(self.name, found)))}. Pass the one that you mean in place of the "
                "folder, or call it metadata."
            )
        return {self.folder: found[0]} if found else {}

    def rows(self, table: Path) -> dict[int, Cells]:
        """A table's rows, with its column of file names as `file_name`."""
        column, *others = self._name_columns(table) or ["file_name"]
        if others:
            raise InputError(
                f"{table}: the columns {column} and {others[0]} both name pictures. "
                "Call the one that you mean file_name."
            )
        rows = read_table(table, [column], _COLUMNS)
        for cells in rows.values():
            cells["file_name"] = cells.pop(column)
        return rows

    def _name_columns(self, table: Path) -> list[str]:
        """The columns that name pictures. Two that name the same ones count as one."""
        try:
            rows = list(_read(table).values())
        except InputError:
            if table.suffix.lower() in (".json", ".gz"):  # which often hold no table
                return []
            raise
        columns: dict[tuple[tuple[Path, ...], ...], str] = {}
        for column in ["file_name"] if "file_name" in rows[0] else rows[0]:
            cells = (row[column] for row in rows)
            named = tuple(tuple(self.find(cell, table)) for cell in cells if "." in cell[-5:])
            if any(named):
                columns.setdefault(named, column)
        return list(columns.values())


def unfound(cell: str) -> str:
    """What to call a file that is not there, without the folders of the user's machine."""
    path = PureWindowsPath(cell)  # which knows both kinds of slash
    return printable(path.name if path.anchor else path.as_posix())


def _read(table: Path) -> dict[int, Cells]:
    """A header that is known helps to find the table's top, its delimiter and its sheet."""
    with suppress(InputError):
        return read_table(table, ["file_name"])
    return read_table(table, [])


def _walk(folder: Path, above: Sequence[Path]) -> Iterator[Path]:
    """Links are followed, but not those that lead back to a folder on the way here."""
    real = folder.resolve()
    if any(each.is_relative_to(real) for each in above):
        return
    for _, folders, names in os.walk(folder):
        yield from (folder / name for name in names if not name.startswith((".", "~$")))
        for name in folders:
            if not name.startswith((".", "__MACOSX")):
                yield from _walk(folder / name, [*above, real])
        break
