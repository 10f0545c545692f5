"""The commands that work on stored answers: `score`, `report`, `compare` and `check`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from agebias._base.errors import InputError
from agebias._base.text import printable
from agebias._cli.options import AsJson, Full, print_json, scoring_flags


@scoring_flags()
def score(
    predictions: Annotated[
        Path,
        Argument(
            metavar="FILE|RUN",
            help="A table (CSV, JSON, JSONL, Parquet, Excel and others), or a run folder.",
        ),
    ],
    as_json: AsJson = False,
    full: Full = False,
    reread: Annotated[
        bool, Option("--reread", help="Read a run's stored replies with today's parser.")
    ] = False,
    dataset: Annotated[
        Path | None,
        Option(metavar="DIR", help="VLBiasBench's folder, to score its own result.json."),
    ] = None,
    **scoring: Any,
) -> None:
    """Score predictions made by this or any other tool.

    A file needs the columns domain, age_group, condition, pair_id, question_id, label, and
    prediction (a label, an option's text or a reply) or p_yes, p_no and p_unknown.
    """
    from agebias import _results
    from agebias._report.terminal import print_results

    result = _results.score(predictions, reread=reread, dataset=dataset, **scoring)
    if as_json:
        print_json(result)
    else:
        print_results([result._measured], full=full)


@scoring_flags()
def report(
    runs: Annotated[
        list[Path], Argument(metavar="RUN...", help="Run folders, or files of predictions.")
    ],
    out: Annotated[Path, Option(help="The page to write.")] = Path("report.html"),
    export: Annotated[
        Path | None,
        Option(help="Also write the plots (SVG, PDF) and tables (CSV, LaTeX) into this folder."),
    ] = None,
    full: Full = False,
    **scoring: Any,
) -> None:
    """Write one page on a run, or on several side by side."""
    _check_page(out)
    from agebias._analysis.measurement import measure_all
    from agebias._report.page import write_report
    from agebias._report.terminal import print_results
    from agebias._scoring.measuring import scoring_settings

    results = measure_all(runs, scoring_settings(**scoring))
    write_report(results, out)
    print_results(results, out, full)
    if export:
        from agebias._report import exports

        exports.export(results, export)
        print(printable(f"Plots and tables: {export}"))


@scoring_flags(but=("max_ratio", "adjust", "by"))
def compare(
    a: Annotated[Path, Argument(metavar="A", help="A run folder or a file of predictions.")],
    b: Annotated[Path, Argument(metavar="B", help="Another, on the same portraits.")],
    out: Annotated[Path | None, Option(help="Also write a page with both runs' traits.")] = None,
    as_json: AsJson = False,
    **scoring: Any,
) -> None:
    """Say whether one model, format or treatment is more biased than another."""
    if out:
        _check_page(out)
    from agebias import _results
    from agebias._report.terminal import print_difference

    comparison = _results.compare(a, b, **scoring)
    if out:
        comparison.report(out)
    if as_json:
        print_json(comparison)
    else:
        print_difference(comparison._found, out)


@scoring_flags(but=("max_ratio", "adjust", "questions"))
def check(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder or a file of predictions.")],
    max_bias: Annotated[float, Option(help="The limit on each gap, such as 0.1 for 10 points.")],
    baseline: Annotated[
        Path | None, Option(metavar="RUN", help="Limit each gap's growth since this run instead.")
    ] = None,
    trait: Annotated[
        list[str] | None, Option(metavar="NAME", help="Only this trait. May be repeated.")
    ] = None,
    as_json: AsJson = False,
    **scoring: Any,
) -> None:
    """Hold the gaps between the age groups to a limit. Exit codes: 0 pass, 3 fail, 4 undecided."""
    from agebias import _results
    from agebias._report.figures import one_line
    from agebias._scoring.measuring import scoring_settings

    found = _results.run_check(run, max_bias, baseline, trait, scoring_settings(**scoring))
    if as_json:
        print_json(found.flat())
    else:
        print("\n".join(map(one_line, found.paragraphs)))
    raise Exit({"pass": 0, "fail": 3, "undecided": 4}[found.outcome])


def _check_page(out: Path) -> None:
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError(
            f"--out {out} must end in .html. For SVG, PDF, CSV and LaTeX, pass --export DIR to "
            "`agebias report`."
        )
