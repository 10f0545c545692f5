"""Results in a terminal: the three answers on one screen, and the tables if they are asked for."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from agebias._analysis.comparison import Difference
from agebias._analysis.measurement import Measurement
from agebias._base.text import printable
from agebias._report import caveats, tables
from agebias._report.answers import GLANCE, headlines
from agebias._report.figures import cell_text, one_line, ratio, shortened
from agebias._report.screen import TONES, WIDTH, Screen

MOST_LINES = 30
_INDENT = "   "


@dataclass(frozen=True)
class Paragraph:
    """On a full screen, those of the highest ``rank`` give way first, and rank 0 never does."""

    text: str
    style: str = ""
    indent: str = _INDENT
    rank: int = 0
    kind: str = ""  # what to call it, where its absence must be told

    @property
    def lines(self) -> list[str]:
        hanging = " " * len(self.indent)
        text = one_line(self.text)
        wrapped = textwrap.wrap(text, WIDTH, initial_indent=self.indent, subsequent_indent=hanging)
        return wrapped or [""]


def print_results(
    results: Sequence[Measurement], page: Path | None = None, full: bool = False
) -> None:
    """One result's answers, or a glance at each of several; then where their page is."""
    screen = Screen()
    if len(results) > 1:
        _print_glance(screen, results)
    if len(results) == 1 or full:
        for result in results:
            _print_result(screen, result, full)
    _print_path(page)


def print_difference(found: Difference, page: Path | None) -> None:
    """What `agebias compare` shows."""
    screen = Screen()
    for side, name in zip("AB", found.names, strict=True):
        screen.say(f"{side}: {name}")
    for difference in found.differs:
        screen.say(f"They differ in {difference}.")
    screen.gap()
    screen.say(found.text, "bold")
    _print_sheet(screen, tables.changes(found))
    for warning in found.warnings:
        screen.say(f"Warning: {warning}", "yellow")
    for note in found.notes:
        screen.say(f"Note: {note}")
    _print_path(page)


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
        kept.append(Paragraph(f"The report and --full give {' and '.join(counts)}.", indent=""))
    return kept


def _paragraphs(result: Measurement) -> Iterator[Paragraph]:
    title = shortened(result.title + (f" on {result.facts.dataset}" if result.facts else ""), 150)
    yield Paragraph(title, "bold", "")
    for number, each in enumerate(headlines(result), 1):
        yield Paragraph("", rank=2)
        yield Paragraph(f"{each.question} {each.word}.", f"bold {TONES[each.tone]}", f"{number}. ")
        yield Paragraph(each.text)
        for place, instance in enumerate(each.instances):
            yield Paragraph(str(instance), indent=f"{_INDENT}- ", rank=2 + place if place else 1)
        if each.why:
            yield Paragraph(each.why, rank=1, kind="note")
        if each.next_step:
            yield Paragraph(f"Next: {each.next_step}")
        if each.detail:
            yield Paragraph(each.detail, "dim", rank=5)
        if number == 1:
            for warning in result.findings.warnings:
                yield Paragraph(f"Warning: {warning}", "yellow", rank=1, kind="warning")
            for advice in result.advice:
                yield Paragraph(advice, rank=1, kind="note")
    yield Paragraph("", rank=2)
    for text in filter(None, [*caveats.kinds(result), caveats.spending(result)]):
        yield Paragraph(text, "dim", "", rank=1, kind="note")
    for note in result.findings.notes:
        yield Paragraph(f"Note: {note}", "dim", "", rank=3, kind="note")


def _print_result(screen: Screen, result: Measurement, full: bool) -> None:
    for paragraph in summary(result, None) if full else summary(result):
        screen.lines(paragraph.lines, paragraph.style)
    if full:
        screen.say(f"{caveats.extent(result)} {caveats.format_used(result)}", "dim")
        for sheet in tables.sheets(result):
            _print_sheet(screen, sheet)
        screen.gap()


def _print_glance(screen: Screen, results: Sequence[Measurement]) -> None:
    for result in results:
        marks = ", ".join(caveats.marks(result))
        screen.say(f"{result.title} (!) {marks}" if marks else result.title, "bold")
        answers = zip(GLANCE, headlines(result), strict=True)
        text = " ".join(f"{question} {each.word}." for question, each in answers)
        if (found := ratio(result.findings.contrast.ratio)).value is not None:
            text += f" Ratio {found}"
        screen.lines(Paragraph(text, indent=" ").lines)
    screen.gap()
    screen.say(caveats.allowance(results))
    for reason in caveats.incomparable(results):
        screen.say(reason, "yellow")
    if ranking := caveats.ranking(results):
        screen.say(ranking.text)


def _print_sheet(screen: Screen, sheet: tables.Sheet) -> None:
    """The columns that name a row become its label."""
    rows = []
    for row in sheet.rows:
        names = [column for column in row if column in tables.LABELS]
        label = ", ".join(cell_text(column, row[column]) for column in names)
        rows.append((label, {column: row[column] for column in row if column not in names}))
    screen.table(sheet.title, rows)
    screen.say(sheet.remark, "dim")


def _print_path(page: Path | None) -> None:
    if page:
        print(printable(f"Report: {page}"))
