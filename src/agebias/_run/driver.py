"""The one way to run models: check them all, give each a folder and a format, and run each."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from itertools import count
from pathlib import Path

from agebias._analysis.controls import Controls, measure_trial
from agebias._analysis.entries import APPARENT_AGE, journal_table
from agebias._analysis.power import what_it_can_show
from agebias._base.errors import Incomplete, InputError
from agebias._base.progress import say
from agebias._models.protocol import Model, Reply, keeps_vectors
from agebias._run.asking import Request, make_record
from agebias._run.control_prompts import choose
from agebias._run.forecast import refuse_surprise
from agebias._run.model_run import ModelRun, Watch
from agebias._run.plan import Plan
from agebias._run.watching import progress_bar
from agebias._scoring.measuring import as_input_error
from agebias._store import run_folder as folders
from agebias._store.columns import Records
from agebias.dataset._rows import Study
from agebias.evaluation.age_bias.measuring import check_design


def drive(
    models: Sequence[Model],
    plan: Plan,
    finish: Callable[[ModelRun], None] = ModelRun.score,
    watch: Watch = progress_bar,
) -> list[ModelRun]:
    """Run each model in turn, and ``finish`` it. A run's `failures` say what it still lacks.

    Every mistake that can be found early is, so that no model's hours are spent in vain.
    """
    runs = place(models, plan)
    _rehearse_scoring(runs[0].plan)
    for run in runs:
        run.model.check()
        refuse_surprise(run)
    for text in preamble(runs[0].plan.study):
        say(text)
    with ExitStack() as locks:
        for run in runs:
            locks.enter_context(folders.locked(run.folder))
            run.take(run.plan)
        for run in runs:
            if run.pending and (plan.request.fresh or not keeps_vectors(run.model)):
                run.plan.study.fetch()
        if undecided := [run for run in runs if run.plan.undecided]:
            _try_formats(undecided, watch, one_at_a_time=len(runs) > 1)
        for run in runs:
            run.answer(watch)
            run.close()
            finish(run)
    return runs


def preamble(study: Study) -> list[str]:
    """Which of a user's pictures are used, and what the design is too small for."""
    return [*study.census, *filter(None, [what_it_can_show(study.rows)])]


def place(models: Sequence[Model], plan: Plan) -> list[ModelRun]:
    """Each model in its own folder, and in the format that the folder has chosen."""
    runs = [ModelRun(model, plan.suiting(model), _folder_for(model, plan)) for model in models]
    owners: dict[str, ModelRun] = {}
    for run in runs:
        # Some file systems don't tell capitals apart.
        if (owner := owners.setdefault(run.folder.name.lower(), run)) is not run:
            raise InputError(
                f"{owner.model.name} and {run.model.name} would share the folder {run.folder}. "
                "Run them in two commands, each with its own --out."
            )
    offered = {format.name for format in plan.formats if plan.undecided}
    free = [run for run in runs if run.plan is plan]
    stored = {run: run.earlier["format"] for run in free if run.earlier}
    kept = {run: facts for run, facts in stored.items() if facts["name"] in offered}
    fresh = plan
    if len(names := {facts["name"] for facts in kept.values()}) == 1:
        (name,) = names
        chosen = f"auto took {name}, which a run beside this one had begun in."
        fresh = plan.decided({"name": name, "chosen": chosen, "doubtful": False})
    for run in free:
        run.plan = plan.decided(kept[run]) if run in kept else fresh
    return runs


def _try_formats(runs: Sequence[ModelRun], watch: Watch, *, one_at_a_time: bool) -> None:
    """Give these runs one format, by their trials."""
    trials: dict[str, dict[str, Controls]] = {}
    for run in runs:
        run.answer(watch)
        if run.failures:
            raise Incomplete(run.complaint())
        for format in run.plan.formats:
            answers = folders.read_answers(run.folder / folders.TRIALS[format.name])
            trials.setdefault(format.name, {})[run.model.name] = measure_trial(answers, format)
        if one_at_a_time:
            run.model.close()
    facts = choose(trials)
    say(facts["chosen"] or "")
    for run in runs:
        run.take(run.plan.decided(facts))


def _rehearse_scoring(plan: Plan) -> None:
    """Meet what would stop the scoring, such as a missing column, before the run."""
    settings = plan.request.settings
    # Apparent age is not known until the model has answered.
    settings = replace(settings, adjust=tuple(set(settings.adjust) - {APPARENT_AGE}))
    rows = {row.image_path: row for row in plan.study.rows}.values()
    blanks = Records.of(make_record(Request(row, plan.formats[0]), Reply()) for row in rows)
    with as_input_error():
        check_design(journal_table(blanks, settings, plan.study.columns).rows, settings)


def _folder_for(model: Model, plan: Plan) -> Path:
    """Where a model's run lies. A user's object that has no name always gets a new folder."""
    name = folders.folder_name(model.name)
    if model.scoring == ("probabilities" if model.hosted else "generate"):
        name += f"-{model.scoring}"
    out = (plan.request.out or Path("runs", plan.title)).expanduser()
    folder = out / (f"{name}-equalised" if plan.request.equalise else name)
    if getattr(model, "anonymous", False) and folder.exists():
        others = (folder.with_name(f"{folder.name}-{number}") for number in count(2))
        folder = next(other for other in others if not other.exists())
        say(f"{model.name} has no `name` to resume under, so it starts afresh in {folder}.")
    return folder
