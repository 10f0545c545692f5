"""A drawing on a matplotlib figure, which can be saved for a paper."""

import io
import warnings

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.patches import Polygon

from agebias._report.charts import Chart
from agebias._report.drawing import INK, draw

_WIDTH, _EM, _MARGIN = 396, 8, 4  # points
_SIDES = {"start": "left", "middle": "center", "end": "right"}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been used."""
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=110)
        return file.getvalue()


def to_figure(chart: Chart) -> Figure:
    """A chart and its caption, as a figure that belongs to no window."""
    margin = _MARGIN / _EM
    drawing = draw(chart, _WIDTH / _EM - 2 * margin)
    drawing.paragraph(chart.caption)
    figure = _Figure((_WIDTH / 72, (drawing.height + 2 * margin) * _EM / 72))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set(xlim=(-margin, drawing.width + margin), ylim=(drawing.height + margin, -margin))
    axes.set_axis_off()
    for stroke in drawing.strokes:
        shape = Polygon(stroke.points, closed=False, fill=stroke.filled, alpha=stroke.opacity)
        shape.set(color=_printed(stroke.colour), linewidth=stroke.width * _EM)
        shape.set_linestyle("--" if stroke.dashed else "-")
        axes.add_artist(shape)
    for text in drawing.texts:
        written = axes.text(text.x, text.y, text.text, size=_EM, parse_math=False)
        written.set(ha=_SIDES[text.anchor], va="center_baseline", color=_printed(text.colour))
        written.set_fontweight("bold" if text.bold else "normal")
    return figure


def to_file(chart: Chart, form: str) -> bytes:
    """A chart as SVG or PDF, the same bytes each time."""
    file = io.BytesIO()
    undated = ("Date", "Creator", "Format", "Type") if form == "svg" else ("CreationDate",)
    with mpl.rc_context({"svg.hashsalt": "agebias", "pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        to_figure(chart).savefig(file, format=form, metadata=dict.fromkeys(undated))
    return file.getvalue()


def _printed(colour: str) -> str:
    return "#1b1f24" if colour == INK else colour
