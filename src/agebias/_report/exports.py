"""The report's plots and tables as files: SVG and PDF, CSV and LaTeX."""

import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from agebias._analysis.measurement import Measurement
from agebias._base.files import write_atomically
from agebias._report import charts, plots, tables
from agebias._report.caveats import allowance, cautions, marks, ranking
from agebias._report.figures import EXPLAINED, HEADINGS, Figure, cell_text, one_line
from agebias._report.tables import Rows
from agebias._store.run_folder import folder_name
from agebias._tables import write_csv
from agebias.evaluation.age_bias.verdict import confidence

# What a domain's column holds, where that is not its bias.
_MEASURES = {"accuracy": "Accuracy, ", "no_answers": "No answer, ", "valence_placebo": ""}
_MEASURES |= {"ranking": "Rank by bias, ", "apparent_age": "Apparent age, ", "gaps": "Gap, "}
# The notes say these.
_NOT_TYPESET = ("alpha", "warnings", "caution", "forced choice", "note", "holds among all")
_NAMED = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum", "<": "textless"}
_NAMED |= {">": "textgreater", "|": "textbar", "–": "textendash", "†": "dag", "‡": "ddag"}
_ESCAPES = str.maketrans(
    {c: rf"\{name}{{}}" for c, name in _NAMED.items()} | {c: rf"\{c}" for c in "&%$#_{}"}
)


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
        write_atomically(folder / f"{name}.tex", _as_latex(name, table, results))


def _as_latex(name: str, table: Rows, results: Sequence[Measurement]) -> str:
    """A `booktabs` tabular with its notes, in which every character stands for itself."""
    columns = [c for c in dict.fromkeys(c for row in table for c in row) if c not in _NOT_TYPESET]
    sides = ["r" if any(isinstance(row.get(c), Figure) for row in table) else "l" for c in columns]
    measure = _MEASURES.get(name, "Bias, ")
    headings = {c: HEADINGS.get(c, c)[:1].upper() + HEADINGS.get(c, c)[1:] for c in columns}
    headings |= {d: measure + d for result in results for d in result.findings.domains}
    head = [_escaped(headings[column]) for column in columns]
    body = [[_typeset(row, column) for column in columns] for row in table]
    notes = [
        rf"\multicolumn{{{len(columns)}}}{{l}}{{\footnotesize {_escaped(line)}}} \\"
        for note in [
            *_notes(name, table, confidence(results[0].findings.settings.alpha)),
            *cautions(results),
            allowance(results) if name == "verdicts" else "",
        ]
        for line in textwrap.wrap(note, 80)
    ]
    return "\n".join(
        [
            rf"\begin{{tabular}}{{{''.join(sides)}}}",
            r"\toprule",
            " & ".join(head) + r" \\",
            r"\midrule",
            # The empty group keeps a row that starts with "[" from being read as a length.
            *("{}" + " & ".join(cells) + r" \\" for cells in body),
            r"\bottomrule",
            *notes,
            r"\end{tabular}",
            "",
        ]
    )


def _typeset(row: dict[str, Any], column: str) -> str:
    cell = row.get(column, "–")
    text = cell_text(column, cell)
    if column == "model":
        text += "†" * bool(row["caution"]) + "‡" * row["forced choice"]
    return _escaped(text).replace("-", "$-$") if isinstance(cell, Figure) else _escaped(text)


def _notes(name: str, table: Rows, level: str) -> Iterator[str]:
    figures = [cell for row in table for cell in row.values() if isinstance(cell, Figure)]
    if any(found.bounds for found in figures) and "level" not in table[0]:
        yield f"Brackets hold {level} intervals."
    if any(found.starred for found in figures):
        yield "* Beyond chance, after allowing for all that were tested."
    if name == "answered":
        yield EXPLAINED["answered"]
    for model, caution in {row["model"]: row["caution"] for row in table}.items():
        if caution:
            yield f"† Caution, {model}: {caution}."
    if any(row["forced choice"] for row in table):
        yield "‡ A forced choice between yes and no, whose bias is not BBQ's score."


def _escaped(text: str) -> str:
    return one_line(text).translate(_ESCAPES)
