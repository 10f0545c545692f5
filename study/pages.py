"""The manual's figures, written from the stored runs between the pages' markers."""

import re
from pathlib import Path

from agebias._report.charts import Forest, Line
from agebias._report.figures import ratio
from agebias._report.plots import to_file
from agebias.space import _stored as space
from study import tables
from study.stored import PLANNED, ROOT, measured, runs

PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md")


def rewritten() -> dict[Path, str | bytes]:
    """Each page and picture that holds a figure of the study."""
    return {**texts(), ROOT / "docs" / "study.svg": to_file(_ratios(), "svg")}


def texts() -> dict[Path, str]:
    """The pages, and the Space's table."""
    summary = space.summarise(measured(*run) for run in runs(*space.DESIGNS))
    return {page: _filled(page) for page in PAGES} | {ROOT / "data/study" / space.SUMMARY: summary}


def _filled(page: Path) -> str:
    """A marker names the function of `tables` that gives its rows."""
    return re.sub(
        r"(<!-- (\w+) -->\n).*?(<!-- end -->)",
        lambda found: found[1] + _markdown(getattr(tables, found[2])()) + found[3],
        page.read_text(encoding="utf-8"),
        flags=re.DOTALL,
    )


def _markdown(rows: list[tables.Cells]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines).replace("%*", "%\\*")


def _ratios() -> Forest:
    lines = []
    for model in PLANNED:
        found = {name: measured(design, model).findings for design, name in tables.PAIRS.items()}
        lines.append(Line(model, {name: ratio(f.contrast.ratio) for name, f in found.items()}))
    caption = (
        "The strength of the age bias on synthetic portraits over that on photographs, with 95% "
        "intervals. At 1 they are equal, and inside the band they count as the same."
    )
    return Forest(lines, caption, band=tables.NEAR_ONE)
