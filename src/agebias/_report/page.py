"""The report as one page that needs nothing else."""

from collections.abc import Sequence
from pathlib import Path

import jinja2

from agebias._analysis.comparison import Difference
from agebias._analysis.measurement import Measurement
from agebias._base.files import write_atomically
from agebias._base.text import printable
from agebias._report import answers, causes, caveats, charts, drawing, figures, pairs, tables
from agebias.evaluation.age_bias.wording import confidence, listed, pictures

CREDITS = (
    "In the shipped datasets, photographs are cropped from FairFace (Kärkkäinen and Joo, 2021; "
    "CC BY 4.0), and synthetic portraits from SFHQ-T2I (David Beniaguev; MIT) and Faker (CC0)."
)
templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,  # not markup
)
templates.tests["figure"] = lambda cell: isinstance(cell, figures.Figure)
templates.filters |= {"tenths": lambda x: f"{10 * x:.1f}", "minus": figures.minus}
templates.filters |= {"pictures": pictures, "listed": listed}
templates.globals |= {
    "names": figures,
    "answers": answers,
    "caveats": caveats,
    "causes": causes,
    "charts": charts,
    "pairs": pairs,
    "tables": tables,
    "pictures": pictures,
    "confidence": confidence,
    "CREDITS": CREDITS,
    "draw": drawing.draw,
}


def render_report(results: Sequence[Measurement]) -> str:
    """The whole page."""
    return render("report.html.j2", results=results)


def render(template: str, **values: object) -> str:
    return templates.get_template(template).render(**values)


def write_report(results: Sequence[Measurement], path: Path) -> None:
    """Replace the page at ``path``."""
    write_atomically(path, render_report(results))


def write_comparison(found: Difference, path: Path) -> None:
    """Replace the page at ``path`` with one on two results."""
    write_atomically(path, render("comparison.html.j2", found=found))
