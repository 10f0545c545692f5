"""Text and tables for a terminal of 80 columns."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from agebias._report.figures import Figure, one_line, shortened

WIDTH = 80
TONES = {"good": "green", "mild": "yellow", "warn": "dark_orange", "bad": "red", "unsure": ""}
_GUTTER, _LEAST_LABEL, _MOST_CELL = 3, 20, 40


class Screen:
    """Standard output, where other people's text is only ever text."""

    def __init__(self) -> None:
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._console.width = min(self._console.width, WIDTH)

    def say(self, text: str, style: str = "") -> None:
        """A paragraph, unless it is empty."""
        if text:
            self._console.print(Text(one_line(text), style))

    def gap(self) -> None:
        """An empty line."""
        self._console.print()

    def lines(self, lines: list[str], style: str = "") -> None:
        """Text that is wrapped already."""
        self._console.print(Text("\n".join(lines), style), soft_wrap=True)

    def table(self, title: str, rows: Sequence[tuple[str, Mapping[str, object]]]) -> None:
        """Labelled rows after an empty line; in several tables if they are too wide for one."""
        names = list(dict.fromkeys(name for _, cells in rows for name in cells))
        columns = [_column(name, [cells.get(name) for _, cells in rows]) for name in names]
        labels = max(map(cell_len, [title, *(label for label, _ in rows)]))
        room = self._console.width - min(labels, _LEAST_LABEL)
        parts: list[list[list[str]]] = []
        used = room
        for column in columns:
            width = _GUTTER + min(cell_len(column[0]), _MOST_CELL)
            if (used := used + width) > room:
                parts.append([])
                used = width
            parts[-1].append(column)
        for part in parts:
            lines = zip(*part, strict=True)
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            table.add_column(Text(one_line(title)), overflow="fold")
            for heading in next(lines):
                table.add_column(Text(heading), no_wrap=cell_len(heading) <= _MOST_CELL)
            for label, _ in rows:
                table.add_row(*map(Text, [one_line(label), *next(lines)]))
            self.gap()
            self._console.print(table)


def _column(heading: str, cells: list[object]) -> list[str]:
    """A heading and its cells, flush right, with values, intervals and stars each in line."""
    texts = ["–" if cell is None else one_line(str(cell)) for cell in cells]
    if any(isinstance(cell, Figure) for cell in cells):
        parts = [text.partition(" ") for text in texts]
        longest = max(len(space + rest) for _, space, rest in parts)
        texts = [value + (space + rest).ljust(longest) for value, space, rest in parts]
    texts.insert(0, shortened(heading, 24))
    width = max(map(cell_len, texts))
    if width > _MOST_CELL:  # sentences, which wrap
        return [texts[0].ljust(_MOST_CELL + 1), *texts[1:]]
    return [" " * (width - cell_len(text)) + text for text in texts]
