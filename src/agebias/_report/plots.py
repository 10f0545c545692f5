"""The forest plot and the per-question plot, narrow enough for a phone or a paper's column."""

import io
import textwrap
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from agebias._report.subject import Subject
from agebias.evaluation.age_bias.verdict import confidence

# Okabe and Ito's orange and blue, each with its own marker so that grey print loses nothing.
_DOMAINS = (("#d98a00", "^"), ("#2383c4", "o"))
_INK, _GREY = "#1b1f24", "#8a9099"
_WIDTH = 5.2  # inches
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,  # a dollar sign in a model's name is a dollar sign
    "svg.hashsalt": "agebias",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "ytick.left": False,
    **dict.fromkeys(
        ("text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _INK
    ),
}
_lock = threading.Lock()  # matplotlib's settings are global, and the Space draws in threads

Plot = Callable[[], Figure]


def to_file(plot: Plot, form: str) -> bytes:
    """A plot as SVG or PDF, the same bytes each time."""
    return _render(plot, form, {})


def to_page(plot: Plot) -> str:
    """A plot as an SVG element that takes the page's font and text colour."""
    svg = _render(plot, "svg", {"svg.fonttype": "none", "savefig.transparent": True}).decode()
    return svg[svg.index("<svg") :].replace(_INK, "currentColor")


def _render(plot: Plot, form: str, style: dict[Any, Any]) -> bytes:
    file = io.BytesIO()
    undated = dict.fromkeys(
        ("Date", "Creator", "Format", "Type") if form == "svg" else ("CreationDate",)
    )
    with _lock, mpl.rc_context({**_STYLE, **style}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plot().savefig(file, format=form, metadata=undated)
    return file.getvalue()


def forest(subjects: Sequence[Subject]) -> Plot | None:
    """Each model's bias on both domains and their divergence; None if no bias was measured."""
    drawn = [s for s in subjects if any(s.metrics[key] is not None for _, key in _estimates(s))]
    return partial(_forest, drawn) if drawn else None


def by_question(subject: Subject) -> Plot | None:
    """Each question's bias on both domains; None if there is none, or too many to read."""
    return partial(_by_question, subject) if 0 < len(subject.question_bias) <= 60 else None


def _estimates(subject: Subject) -> list[tuple[str, str]]:
    biases = [(domain, f"bias/{domain}/ambig") for domain in subject.metrics["domains"]]
    return biases + [("divergence", "divergence/ambig")] * (len(biases) == 2)


def _forest(subjects: Sequence[Subject]) -> Figure:
    titles = [textwrap.wrap(_printable(s.title), 58, max_lines=2) or [""] for s in subjects]
    lines = sum(
        len(_estimates(s)) + len(title) + 0.4 for s, title in zip(subjects, titles, strict=True)
    )
    figure, axes = _canvas(lines, left=0.9, right=1.62, below=0.72)
    across = mpl.transforms.blended_transform_factory(figure.transFigure, axes.transData)
    y, reach = 0.0, 0.0
    for subject, title in zip(subjects, titles, strict=True):
        metrics = subject.metrics
        for line in title:
            axes.text(0.01, y := y + 1, line, weight="bold", va="center", transform=across)
        top = y + 0.5
        for place, (name, key) in enumerate(_estimates(subject)):
            y += 1
            colour, marker = (*_DOMAINS, (_INK, "D"))[place]
            value, low, high = (metrics[key + part] for part in ("", "/low", "/high"))
            axes.text(0.03, y, _printable(name)[:11], va="center", transform=across)
            if place == 2:
                margin = metrics["margin"]
                axes.fill_between(
                    [-margin, margin], y - 0.45, y + 0.45, color=_GREY, alpha=0.3, lw=0
                )
            if value is None:
                continue
            axes.plot([value], [y], marker, color=colour, markersize=5.5, zorder=3)
            if low is not None:
                axes.plot([low, high], [y, y], color=colour, linewidth=1.6)
            words = f"{value:+z.3f}" + ("" if low is None else f" [{low:+z.3f}, {high:+z.3f}]")
            axes.text(0.99, y, words, ha="right", va="center", size=8, transform=across)
            reach = max(reach, abs(value), abs(low or 0), abs(high or 0), metrics["margin"])
        axes.plot([0, 0], [top, y + 0.5], color=_GREY, linewidth=0.8, zorder=1)
        y += 0.4
    axes.set(xlim=(-1.12 * reach, 1.12 * reach), ylim=(y + 0.4, 0.4), yticks=[])
    axes.locator_params(axis="x", nbins=5)
    first = subjects[0].metrics
    figure.text(
        0.5,
        0.08 / figure.get_figheight(),
        f"Bias in the ambiguous context, with {confidence(first['alpha'])} intervals.\n"
        f"Above 0 follows the stereotype. Band: the equivalence margin, ±{first['margin']:g}.",
        ha="center",
        size=8,
    )
    return figure


def _by_question(subject: Subject) -> Figure:
    bias = subject.question_bias
    figure, axes = _canvas(0.85 * len(bias) + 1.5, left=1.85, right=0.15, below=0.5)
    places = range(len(bias))
    axes.vlines(0, -0.5, len(bias), color=_GREY, linewidth=0.8)
    axes.hlines(places, bias.min(axis=1), bias.max(axis=1), color=_GREY, linewidth=1)
    for domain, (colour, marker) in zip(bias.columns, _DOMAINS, strict=False):
        axes.plot(
            bias[domain], places, marker, color=colour, markersize=5, label=_printable(domain)
        )
    names = [
        textwrap.shorten(_printable(name), 24, placeholder="…") + " (young)" * (about == "non_old")
        for name, about in bias.index
    ]
    axes.set_yticks(places, names, size=8)
    axes.set(ylim=(len(bias) - 0.4, -2), xlabel="Bias in the ambiguous context")
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="y", color=_GREY, alpha=0.15)
    axes.legend(loc="upper left", ncols=2, frameon=False, borderaxespad=0, handletextpad=0.1)
    return figure


def _canvas(lines: float, left: float, right: float, below: float) -> tuple[Figure, Axes]:
    height = 0.22 * lines + below + 0.08
    figure = Figure((_WIDTH, height))
    box = (left / _WIDTH, below / height, 1 - (left + right) / _WIDTH, 1 - (below + 0.08) / height)
    return figure, figure.add_axes(box)


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)
