"""The one renderer: a chart of any width, as strokes and texts whose origin is at the top left."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from agebias._report.charts import Chart, Forest, Scatter
from agebias._report.figures import minus, plain, shortened, tick_text, ticks
from agebias._report.labels import XY, ems, place

INK = "currentColor"  # the page's own, light or dark
GREY, BLUE, RED = "#8a9099", "#2383c4", "#d55e00"
_BAND = "#12a150"
# Okabe and Ito's colours. Each has a marker, by its corners and its turn, for print in grey.
_CIRCLE, _SQUARE = (14, 0), (4, 45)
_SERIES = (
    (INK, (4, 0)),
    ("#d98a00", (3, -90)),
    (BLUE, _CIRCLE),
    ("#009e73", _SQUARE),
    ("#cc79a7", (3, 90)),
    (RED, (3, 0)),
)
_ROOM_FOR_A_LABEL = 55  # square ems; with less, the leaders tangle
_LINE = 1.45  # ems


@dataclass(frozen=True)
class Stroke:
    points: Sequence[XY]
    colour: str
    width: float = 0.1  # ems
    opacity: float = 1
    filled: bool = False
    dashed: bool = False
    tip: str = ""


@dataclass(frozen=True)
class Text:
    """One line, whose start, middle or end is at x, and whose centre is at y."""

    text: str
    x: float
    y: float
    anchor: str = "start"
    bold: bool = False
    colour: str = INK


@dataclass
class Drawing:
    """Every length is in ems of its one font."""

    width: float
    height: float = 0
    strokes: list[Stroke] = field(default_factory=list)
    texts: list[Text] = field(default_factory=list)

    def stroke(self, points: Sequence[XY], colour: str, **style: Any) -> None:
        self.strokes.append(Stroke(points, colour, **style))

    def mark(self, at: XY, colour: str, shape: tuple[int, int], **style: Any) -> None:
        corners, turn = shape
        angles = np.radians(turn) + np.linspace(0, 2 * np.pi, corners + 1)
        radius = 0.29 if shape == _CIRCLE else 0.37
        points = [(at[0] + radius * np.cos(a), at[1] + radius * np.sin(a)) for a in angles]
        self.stroke(points, colour, **{"filled": True, **style})

    def paragraph(self, text: str, *, bold: bool = False, colour: str = INK) -> None:
        """Wrapped text under all that is there."""
        if not text:
            return
        text = shortened(text, 900)
        em_for_each = ems(text) / len(text) * (1.12 if bold else 1)
        for line in textwrap.wrap(text, int(self.width / em_for_each)):
            self.texts.append(Text(line, 0, self.height + _LINE / 2, bold=bold, colour=colour))
            self.height += _LINE

    def caution(self, doubts: list[str]) -> None:
        if doubts:
            self.paragraph(f"Caution: {', '.join(doubts)}.", bold=True, colour=RED)


def draw(chart: Chart, width: float) -> Drawing:
    """The chart under its doubts, without its caption."""
    drawing = Drawing(width)
    drawing.caution(chart.doubts)
    if isinstance(chart, Forest):
        _forest(drawing, chart)
    else:
        _scatter(drawing, chart)
    return drawing


def _scatter(drawing: Drawing, chart: Scatter) -> None:
    """Both axes span the same values, so the frame's diagonal is equal bias."""
    left, top = 3.3, drawing.height + 2
    width = drawing.width - left - 0.1
    height = max(0.88 * width, 31)
    low, high = chart.span

    def at(x: float, y: float) -> XY:
        return left + width * (x - low) / (high - low), top + height * (high - y) / (high - low)

    drawing.height = top + height + 3.4
    drawing.texts += [
        Text(f"↑ {chart.y_title}", 0, top - 1.1, bold=True),
        Text(f"{chart.x_title} →", left + width, top + height + 2.5, "end", bold=True),
    ]
    frame = [at(low, low), at(high, low), at(high, high), at(low, high), at(low, low)]
    drawing.stroke(frame, GREY, opacity=0.4)
    for end in (low, high):
        near = end / chart.max_ratio
        wedge = [at(0, 0), at(end, near), at(end, end), at(near, end)]
        drawing.stroke(wedge, _BAND, width=0, opacity=0.16, filled=True)
    lines = [(at(low, low), at(high, high))]
    drawing.stroke(lines[0], GREY, dashed=True)
    for tick in ticks(low, high):
        x, y = at(tick, tick)
        cross = [(at(tick, low), at(tick, high)), (at(low, tick), at(high, tick))]
        for line in cross:
            drawing.stroke(line, GREY, width=0.08, opacity=0.15 if tick else 1)
        if not tick:
            lines += cross
        drawing.texts += [
            Text(tick_text(tick), min(x, left + width - 1), top + height + 1, "middle"),
            Text(tick_text(tick), left - 0.3, y, "end"),
        ]

    points = [at(*dot.place) for dot in chart.dots]
    bars = [(at(*start), at(*end)) for dot in chart.dots for start, end in dot.bars]
    for bar in bars:
        drawing.stroke(bar, BLUE, opacity=0.4)
    most = width * height / _ROOM_FOR_A_LABEL
    names = [shortened(plain(d.trait), 18) if n < most else "" for n, d in enumerate(chart.dots)]
    for label in filter(None, place(names, points, bars + lines, (left, top), (width, height))):
        drawing.stroke(label.leader, INK, width=0.04, opacity=0.7)
        drawing.texts.append(Text(label.text, label.x, label.y, label.anchor))
    for dot, point in zip(chart.dots, points, strict=True):
        colour, shape = (RED, _SQUARE) if dot.diverges else (BLUE, _CIRCLE)
        tip = f"{plain(dot.trait)}: {dot.y} against {dot.x}"
        drawing.mark(point, colour, shape, filled=dot.biased, tip=tip)


def _forest(drawing: Drawing, chart: Forest) -> None:
    """Each label stands beside its row if there is room for all, and else above it."""
    series, (low, high) = chart.series, chart.span
    labels = max(ems(row.label) for row in chart.rows) * 1.12 + 1.5
    beside = labels < 0.3 * drawing.width and not any(row.doubts for row in chart.rows)
    values = max(ems(minus(found)) for row in chart.rows for found in row.figures.values())
    left, right = labels if beside else 0.8, drawing.width - values - 0.8

    def at(value: float) -> float:
        return left + (right - left) * (value - low) / (high - low)

    def rule() -> None:
        drawing.stroke([(0, drawing.height), (drawing.width, drawing.height)], GREY, opacity=0.2)

    _legend(drawing, series)
    for row in chart.rows:
        rule()
        depth = _LINE * len(row.figures)
        if beside:
            drawing.texts.append(Text(row.label, 0, drawing.height + depth / 2, bold=True))
        else:
            drawing.paragraph(row.label, bold=True)
            drawing.caution(row.doubts)
        if chart.band:
            band = [(at(end), drawing.height + depth / 2) for end in chart.band]
            drawing.stroke(band, _BAND, width=depth, opacity=0.16)
        null = [(at(chart.null), drawing.height + down) for down in (0, depth)]
        drawing.stroke(null, GREY, width=0.08)
        for name, found in row.figures.items():
            y = drawing.height + _LINE / 2
            colour, shape = _SERIES[series[name]]
            if found.bounds:
                drawing.stroke([(at(end), y) for end in found.bounds], colour, width=0.16)
            drawing.mark((at(found.value or 0), y), colour, shape, width=0, tip=name)
            drawing.texts.append(Text(minus(found), right + 0.8, y))
            drawing.height += _LINE
    rule()
    for tick in ticks(low, high, most=5 if right - left > 14 else 3):
        drawing.texts.append(
            Text(tick_text(tick * chart.scale), at(tick), drawing.height + 0.9, "middle")
        )
    drawing.height += 1.8


def _legend(drawing: Drawing, series: dict[str, int]) -> None:
    x = 0.0
    for name, style in series.items():
        text = shortened(name, 24)
        if x + 1.1 + ems(text) > drawing.width:
            x, drawing.height = 0, drawing.height + _LINE
        drawing.mark((x + 0.4, drawing.height + _LINE / 2), *_SERIES[style], width=0)
        drawing.texts.append(Text(text, x + 1.1, drawing.height + _LINE / 2))
        x += 2 + ems(text)
    drawing.height += _LINE + 0.3
