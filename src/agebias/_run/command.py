"""What `agebias run` adds to the driver: ranks, the dry run, and the results in the terminal."""

from collections.abc import Sequence
from functools import partial

from agebias._analysis.measurement import measure_all
from agebias._base.errors import Incomplete
from agebias._base.progress import say
from agebias._base.text import printable
from agebias._models.local import ranks
from agebias._models.protocol import Model
from agebias._report.page import write_report
from agebias._report.terminal import print_results
from agebias._run.asking import Request
from agebias._run.driver import drive, place, preamble
from agebias._run.forecast import ceiling, forecast
from agebias._run.model_run import ModelRun
from agebias._run.plan import Plan, make_plan
from agebias._run.request import RunRequest
from agebias._store import run_folder as folders
from agebias.dataset._sources.unpaired import contact_sheet


def run_command(request: RunRequest, *, full: bool = False) -> None:
    """Print each model's result as it ends, and then one comparison."""
    models = request.make_models()
    if request.dry_run:
        _print_requests(models, make_plan(request))
        return
    if ranks.is_follower():
        ranks.follow(models)
        return
    if request.out:
        folders.check_writable(request.out.expanduser())
    with ranks.leading(models) as models:
        runs = drive(models, make_plan(request), partial(_score_aloud, full=full))
    if len(scored := [run.folder for run in runs if run.result]) > 1:
        results, page = measure_all(scored, request.settings), scored[0].parent / folders.REPORT
        write_report(results, page)
        print_results(results, page, full=full)
    if complaints := [run.complaint() for run in runs if run.failures]:
        raise Incomplete("\n".join(complaints))


def _score_aloud(run: ModelRun, *, full: bool) -> None:
    run.score()
    if run.result:
        print_results([run.result], run.folder / folders.REPORT, full=full)
        print()


def _print_requests(models: Sequence[Model], plan: Plan) -> None:
    """For each model, what is left to ask. Then one prompt in each format that may be used."""
    runs, assumptions = place(models, plan), []
    study = max((run.plan.study for run in runs), key=lambda each: len(each.rows))
    lines = [f"{study.name}: {len(study.rows):,} rows.", *preamble(study)]
    for run in runs:
        first, *later = forecast(run)
        then = "and then" if later else f"in {run.plan.formats[0].name}."
        lines.append(f"{run.model.name}: {first.text}, {then}")
        lines += [f"  if auto takes {each.plan.formats[0].name}: {each.text}." for each in later]
        assumptions.append(ceiling(run.model.name, [first, *later]))
    lines += filter(None, assumptions)
    firsts = {format: run.plan.study.rows[0] for run in runs for format in run.plan.formats}
    for format, row in firsts.items():
        lines += ["", f"A prompt in {format.name}, sent with {row.image_path}:", ""]
        lines += [f"System: {format.system}"] if format.system else []
        lines.append(Request(row, format).prompt.text)
    if plan.study.census:
        contact_sheet(plan.study, sheet := runs[0].folder.with_name("contact-sheet.jpg"))
        lines += ["", f"What a model will see: {sheet}"]
    print(printable("\n".join(lines)))
    say("\nNothing was asked.")
