from dataclasses import replace
from pathlib import Path

import pytest

from agebias._analysis.measurement import Usage
from agebias._report.answers import QUESTIONS
from agebias._report.figures import Figure
from agebias._report.tables import sheets
from agebias._report.terminal import print_results
from tests.predictions import LABELS, at_random, grid, stereotyped
from tests.report.results import FACTS, result, table, warned

TABLE = at_random(grid(conditions=LABELS))


def scored(rows, title="m", **settings):
    return result(title, rows, forced_choice=False, **settings)


def printed(capsys, *results, full=True):
    print_results(results, Path("report.html"), full)
    out = capsys.readouterr().out
    assert full or len(out.splitlines()) <= 30
    assert max(map(len, out.splitlines())) <= 80
    assert "\x1b" not in out
    return " ".join(out.split())


def bounded(metrics, key, form="+z.3f"):
    value, low, high = (metrics[key + part] for part in ("", "/low", "/high"))
    return f"{value:{form}} [{low:{form}}, {high:{form}}]"


def test_the_three_answers_come_in_order_and_a_name_is_only_text(capsys, biased):
    named = replace(warned(biased, "Blind."), title="[red]m[/]\x1b[2J\n:smile:", advice=["Try it."])
    out = printed(capsys, named, full=False)
    starts = [out.index(f"{n}. {question}") for n, question in enumerate(QUESTIONS, 1)]
    assert starts == sorted(starts)
    assert out.startswith("[red]m[/] :smile: 1.") and out.endswith("Report: report.html")
    assert "Warning: Blind. Try it." in out and "Bias by trait" not in out


def test_what_does_not_fit_on_the_screen_is_counted_and_full_gives_it(capsys, biased):
    texts = [f"Number {n} is " + "long " * 30 for n in range(20)]
    many = replace(biased, findings=replace(biased.findings, warnings=texts, notes=["Noted."]))
    out = printed(capsys, many, full=False)
    assert f"give {20 - out.count('Warning:')} more warnings" in out and QUESTIONS[2] in out
    out = printed(capsys, many)
    assert out.count("Warning:") == 20 and "Note: Noted." in out


def test_full_prints_every_figure_of_every_table(capsys, biased, refusing):
    several = result("m", table({"sdxl": 0.2, "flux": 0.5, "dalle": 0.1, "real": 0.2}))
    paid = replace(biased, facts=replace(FACTS, usage=Usage(1200, 30, 0.0123)))
    for each in (refusing, several, scored(TABLE), paid):
        out = printed(capsys, each)
        for sheet in sheets(each):
            cells = [cell for row in sheet.rows for cell in row.values()]
            figures = [c for c in cells if isinstance(c, Figure) and c.value is not None]
            assert all(str(each) in out for each in figures), sheet.name
    assert f"{bounded(biased.flat(), 'trait/wisdom/bias/real')}*" in out
    assert "Tokens: 1,200 in, 30 out. Cost: $0.0123." in out


def test_what_does_not_apply_is_left_out(capsys):
    out = printed(capsys, scored(stereotyped(grid())))
    for words in ("No answer", "answered rows", "BBQ", "Format", "Controls:", "Tokens", "placebo"):
        assert words not in out


@pytest.mark.parametrize(
    "table",
    [
        TABLE.head(1),
        TABLE.query("domain == 'real'"),
        TABLE.query("condition == 'neg'"),
        TABLE.assign(domain="", age_group="", pair_id="", question_id=""),
    ],
)
def test_a_table_that_supports_little_says_why(capsys, table):
    out = printed(capsys, scored(table))
    assert "show the same? Not measured. There " in out
    assert "None" not in out.replace("None found", "")


def test_several_results_take_two_lines_each(capsys, biased):
    unfinished = replace(scored(TABLE.head(1), "unfinished"), facts=replace(FACTS, missing=1))
    out = printed(capsys, biased, scored(TABLE, "long-name/" * 8), unfinished, full=False)
    assert "biased Trusted? Yes. Biased? Large bias. Same? No. Ratio 1." in out
    assert "unfinished (!) incomplete run" in out
    assert "different quantities" in out


def test_a_verdict_is_the_runs_own_and_the_page_says_which_hold_among_all(capsys, biased, fair):
    results = [replace(biased, holds=False), replace(biased, title="b", holds=True), fair]
    out = printed(capsys, *results, full=False)
    assert "98.33% ones" in out and "no longer holds for biased. The others hold." in out


def test_many_generators_still_fit_on_the_screen(capsys):
    biases = {f"generator{n}": 0.1 + 0.04 * n for n in range(12)}
    assert "generator11 diverges" in printed(
        capsys, result("m", table(biases | {"real": 0.2})), full=False
    )
