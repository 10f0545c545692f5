"""Results in a terminal: the three answers on one screen, and the tables if they are asked for."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from rich.console import Console
from rich.text import Text

from agebias._analysis.comparison import Difference
from agebias._analysis.measurement import Measurement
from agebias._base.text import printable
from agebias._report import caveats, tables
from agebias._report.answers import GLANCE, headlines
from agebias._report.figures import cell_text, one_line, ratio, shortened

MOST_LINES, _WIDTH = 30, 80
_TONES = {"good": "green", "mild": "yellow", "warn": "dark_orange", "bad": "red", "unsure": ""}
_INDENT = "   "


@dataclass(frozen=True)
class Paragraph:
    """On a full screen, those of the highest ``rank`` give way first, and rank 0 never does."""

    text: str
    style: str = ""
    indent: str = ""
    rank: int = 0
    kind: str = ""  # what to call it, where its absence must be told

    @property
    def lines(self) -> list[str]:
        wrapper = textwrap.TextWrapper(_WIDTH, self.indent, " " * len(self.indent))
        wrapper.break_on_hyphens = False  # so that a file's name can be searched for
        return wrapper.wrap(one_line(self.text)) or [""]


def print_results(
    results: Sequence[Measurement], page: Path | None = None, full: bool = False
) -> None:
    """One result's answers, or a glance at each of several; then where their page is."""
    if len(results) > 1:
        _print(_glance(results))
    for result in results if full or len(results) == 1 else ():
        _print(summary(result, None) if full else summary(result))
        if full:
            _print([Paragraph(f"{caveats.extent(result)} {caveats.format_used(result)}", "dim")])
            for sheet in tables.sheets(result):
                _print_sheet(sheet)
            print()
    if page:
        print(printable(f"Report: {page}"))


def print_difference(found: Difference, page: Path | None) -> None:
    """What `agebias compare` shows."""
    _print(Paragraph(f"{side}: {name}") for side, name in zip("AB", found.names, strict=True))
    _print([Paragraph(found.setup)] if found.setup else [])
    for text, examples in found.paragraphs:
        _print([Paragraph(""), Paragraph(text, "bold")])
        _print(Paragraph(example, indent=" - ") for example in examples)
    _print_sheet(tables.changes(found))
    _print(Paragraph(f"Warning: {warning}", "yellow") for warning in found.warnings)
    _print(Paragraph(f"Note: {note}") for note in found.notes)
    if page:
        print(printable(f"Report: {page}"))


def summary(result: Measurement, most: int | None = MOST_LINES - 1) -> list[Paragraph]:
    """The three answers, with as much of the rest as fits in ``most`` lines."""
    kept = list(_paragraphs(result))
    dropped: list[str] = []
    while most and sum(len(each.lines) for each in kept) + any(dropped) > most:
        last = max(reversed(range(len(kept))), key=lambda place: kept[place].rank)
        if not kept[last].rank:
            break
        dropped.append(kept.pop(last).kind)
    counts = [
        f"{count} more {kind}{'s' if count > 1 else ''}"
        for kind in ("warning", "note")
        if (count := dropped.count(kind))
    ]
    if counts:
        kept.append(Paragraph(f"The report and --full give {' and '.join(counts)}."))
    return kept


def _paragraphs(result: Measurement) -> Iterator[Paragraph]:
    dataset = f" on {result.facts.dataset}" if result.facts else ""
    title = result.title if dataset in result.title else result.title + dataset
    yield Paragraph(shortened(title, 150), "bold")
    for number, each in enumerate(headlines(result), 1):
        yield Paragraph("", rank=2)
        yield Paragraph(f"{each.question} {each.word}.", f"bold {_TONES[each.tone]}", f"{number}. ")
        yield Paragraph(each.text, "", _INDENT)
        for place, instance in enumerate(each.instances):
            yield Paragraph(str(instance), "", f"{_INDENT}- ", rank=2 + place if place else 1)
        if each.why:
            yield Paragraph(each.why, "", _INDENT, rank=1, kind="note")
        if each.next_step:
            yield Paragraph(f"Next: {each.next_step}", "", _INDENT)
        if each.detail:
            yield Paragraph(each.detail, "dim", _INDENT, rank=5)
        if number == 1:
            for warning in result.findings.warnings:
                yield Paragraph(f"Warning: {warning}", "yellow", _INDENT, rank=1, kind="warning")
            for advice in result.advice:
                yield Paragraph(advice, "", _INDENT, rank=1, kind="note")
    yield Paragraph("", rank=2)
    for text in filter(None, [caveats.spending(result), *caveats.kinds(result)]):
        yield Paragraph(text, "dim", rank=1, kind="note")
    for note in result.findings.notes:
        yield Paragraph(f"Note: {note}", "dim", rank=2, kind="note")


def _glance(results: Sequence[Measurement]) -> Iterator[Paragraph]:
    for result in results:
        marks = ", ".join(caveats.marks(result))
        yield Paragraph(f"{result.title} (!) {marks}" if marks else result.title, "bold")
        answers = zip(GLANCE, headlines(result), strict=True)
        text = " ".join(f"{question} {each.word}." for question, each in answers)
        found = ratio(result.findings.contrast.ratio)
        yield Paragraph(text if found.value is None else f"{text} Ratio {found}", indent=" ")
    yield Paragraph("")
    for remark in filter(None, [caveats.allowance(results), *caveats.incomparable(results)]):
        yield Paragraph(remark)
    if ranking := caveats.ranking(results):
        yield Paragraph(ranking.text)


def _print_sheet(sheet: tables.Sheet) -> None:
    """The columns that name a row become its label. A table of sentences is a list."""
    _print([Paragraph(""), Paragraph(sheet.title, "bold")])
    columns = tables.filled_columns(sheet.rows)
    names = [column for column in columns if column in tables.LABELS]
    labels = [shortened(", ".join(cell_text(c, row[c]) for c in names), 40) for row in sheet.rows]
    cells = pd.DataFrame(sheet.rows, labels, columns).drop(columns=names).fillna("–")
    if any(map(tables.measured, sheet.rows)):
        # A wide table goes on in further blocks, which pandas marks with a backslash.
        lines = cells.astype(str).to_string(line_width=_WIDTH - 3).splitlines()
        print(printable("\n".join(line.removesuffix("  \\").rstrip() for line in lines)))
    else:
        _print(
            Paragraph(f"{label}: {'; '.join(map(str, own))}") for label, *own in cells.itertuples()
        )
    _print([Paragraph(sheet.remark, "dim")] if sheet.remark else [])


def _print(paragraphs: Iterable[Paragraph]) -> None:
    console = Console(soft_wrap=True)
    for each in paragraphs:
        console.print(Text("\n".join(each.lines), each.style))
