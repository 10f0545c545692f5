"""What is wrong in a user's files, gathered so that one error lists it all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from agebias._base.errors import InputError
from agebias._tables import canonical

Place = tuple[str, int]  # a file, and a row in it
WORDS = {
    "condition": "ambig, neg or non_neg",
    "domain": "synthetic or real",
    "age_group": "old or non_old",
    "gender": "female or male",
    "stereotype": "old, non_old, or none for a placebo",
    "valence": "favourable or unfavourable",
}
_LISTED = 200  # a benchmark without its pictures has tens of thousands of faults


def some(names: Sequence[str], most: int = 30) -> str:
    """The names for a sentence, and a count of those that don't fit in it."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most:,} more" if len(names) > most else listed


class Faults:
    """The faults of ``source``, by row. Row 0 is the whole, and a `Place` names another file."""

    def __init__(self, source: str | Path, unit: str = "row") -> None:
        self.source, self.unit = str(source), unit
        self.found: set[tuple[str, int, str]] = set()

    def add(self, at: int | Place, fault: str) -> None:
        """Note a fault, which ends with its fix."""
        self.found.add((*at, fault) if isinstance(at, tuple) else (self.source, at, fault))

    @contextmanager
    def catching(self, at: int | Place, prefix: str = "") -> Iterator[None]:
        """Note the block's `InputError`, and go on after the block."""
        try:
            yield
        except InputError as fault:
            self.add(at, f"{prefix}{fault}")

    def word(self, at: int | Place, column: str, text: str) -> str:
        """Our word for a cell of a column in `WORDS`. An empty or a faulty one gives ``""``."""
        word = canonical(column, text) if text else ""
        if word is None:
            self.add(at, f"{column} is {text!r}. Use {WORDS[column]}.")
        return word or ""

    def refuse(self) -> None:
        """Raise one error that lists the faults in order, if there are any."""
        files = {file for file, _, _ in self.found}
        lines = []
        for file, row, fault in sorted(self.found):
            line = f"{self.unit} {row}: {fault}" if row else fault
            lines.append(f"{file}, {line}" if len(files) > 1 else line)
        whole = files.pop() if len(files) == 1 else self.source
        if len(lines) == 1:
            raise InputError(f"{whole}, {lines[0]}")
        if lines:
            heading = f"{whole} has {len(lines):,} faults:"
            rest = [f"and {len(lines) - _LISTED:,} more."] if len(lines) > _LISTED else []
            raise InputError("\n  ".join([heading, *lines[:_LISTED], *rest]))
