"""The report's plots and tables as files: SVG and PDF, CSV and LaTeX."""

from collections.abc import Sequence
from pathlib import Path

import jinja2
import pandas as pd

from agebias._analysis.measurement import Measurement
from agebias._base.files import write_atomically
from agebias._report import charts, plots, tables
from agebias._report.caveats import marks, ranking
from agebias._report.figures import one_line
from agebias._report.page import templates
from agebias._report.tables import Rows
from agebias._store.run_folder import folder_name
from agebias._tables import write_csv

_NAMED = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless"}
_NAMED |= {">": "textgreater", "|": "textbar", "–": "textendash", "†": "dag", "‡": "ddag"}
_ESCAPES = str.maketrans(
    {c: rf"\{name}{{}}" for c, name in _NAMED.items()}
    | {c: rf"\{c}" for c in "&%$#_{}"}
    | {"−": "$-$"}
)
_LATEX = templates.overlay(
    autoescape=False,
    undefined=jinja2.Undefined,
    keep_trailing_newline=True,
    finalize=lambda value: one_line(str(value)).translate(_ESCAPES),
).get_template("table.tex.j2")


def export(results: Sequence[Measurement], folder: Path) -> None:
    """Write each plot as SVG and PDF, and each table as CSV and LaTeX."""
    drawn: dict[str, charts.Chart] = {}
    sheets: dict[str, Rows] = {}
    ranked = ranking(results)
    for number, result in enumerate(results, 1):
        for key, chart in charts.per_model(result).items():
            kind, _, column = key.partition("-")
            columns = [each.column for each in result.findings.contrast.subgroups]
            part = f"-{columns.index(column) + 1}-{folder_name(column)}" if column else ""
            drawn[f"{kind}-{number}-{folder_name(result.title)}{part}"] = chart
        beside = {
            "caution": ", ".join(marks(result)),
            "forced choice": result.table.forced_choice,
            **({"note": " ".join(result.cautions)} if result.cautions else {}),
        }
        own = [(sheet.name, sheet.rows) for sheet in tables.sheets(result)]
        holds = {"holds among all": result.holds} if len(results) > 1 else {}
        own.append(("verdicts", [tables.verdict(result.findings) | holds]))
        if ranked:
            own.append(("ranking", [ranked.places[result.title]]))
        for name, table in own:
            for row in table:
                sheets.setdefault(name, []).append({"model": result.title, **row, **beside})
    if forest := charts.by_model(results):
        drawn["forest"] = forest
    for name, chart in drawn.items():
        for form in ("svg", "pdf"):
            write_atomically(folder / f"{name}.{form}", plots.to_file(chart, form))
    portraits = [
        tables.portraits(each).assign(model=each.title, caution=", ".join(marks(each)))
        for each in results
    ]
    write_atomically(folder / "portraits.csv", write_csv(pd.concat(portraits)))
    for name, table in sheets.items():
        write_atomically(folder / f"{name}.csv", write_csv(tables.as_frame(table)))
        latex = _LATEX.render(name=name, rows=table, results=results)
        write_atomically(folder / f"{name}.tex", latex)
