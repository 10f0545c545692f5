"""A small study: chosen traits on several pairs, with its predictions and its report."""

from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from agebias._analysis.measurement import measure_run
from agebias._base.errors import InputError
from agebias._report.page import render_report
from agebias._store.records import Record
from agebias._store.run_folder import folder_name
from agebias._tables import write_csv
from agebias.dataset._design import grouped
from agebias.dataset._questions import Question
from agebias.dataset._rows import Study
from agebias.evaluation.age_bias.entries import CONDITIONS
from agebias.evaluation.age_bias.verdict import Settings
from agebias.space import _views as views
from agebias.space._job import Attempt, Lineup, ending, foresee, problems, progress, run_job
from agebias.space._offer import MOST_ROWS, Offer, Pair
from agebias.space._panel import Form, Update, Updates, panel
from agebias.space._serving import Models
from agebias.space._views import Download
from agebias.space._workspace import Workspace

ENOUGH = 5  # traits, and pairs in each age group, for the metric to give a verdict


def study_tab(offer: Offer, models: Models) -> None:
    """Add the tab to the page."""
    traits = list(dict.fromkeys(q.trait for q in offer.questions.values() if q.trait))
    # One trait has two ends, and one pair in each age group is four portraits.
    depths = range(1, min(most_pairs(offer), MOST_ROWS // (2 * 4)) + 1)

    def chosen(form: Form) -> tuple[Lineup, Study]:
        wanted = form.several("traits", traits)
        return Lineup.read(form, models), small_study(
            offer,
            [question for question in offer.questions.values() if question.trait in wanted],
            int(form.one("depth", map(str, depths))),
            form.several("conditions", CONDITIONS),
        )

    def reply(form: Form, workspace: Workspace) -> Updates:
        for attempts in run_job(models, *chosen(form), workspace):
            yield progress(attempts, views.problems(problems(attempts, over=False)))
        yield Update(status="Writing the report…")
        yield ending(attempts, result(attempts)[0])

    form = views.render("study_tab", "form", offer, models, traits, depths, ENOUGH, MOST_ROWS)
    panel("study", form, reply, foresee=lambda form: foresee(models, *chosen(form)))


def most_pairs(offer: Offer) -> int:
    """How many pairs every age group has."""
    return min(map(len, _age_groups(offer)))


def small_study(
    offer: Offer, questions: Sequence[Question], depth: int, conditions: Sequence[str]
) -> Study:
    """The questions, on the first pairs of each age group."""
    rows = [
        row
        for pairs in zip(*(group[:depth] for group in _age_groups(offer)), strict=True)
        for pair in pairs
        for question in questions
        for row in pair.rows(question, conditions)
    ]
    if not rows:
        raise InputError("Choose at least one thing to ask about, one pair and one condition.")
    if len(rows) > MOST_ROWS:
        raise InputError(
            f"That is {len(rows):,} rows, and a run here may have {MOST_ROWS}. "
            "Choose fewer traits, pairs or conditions."
        )
    return offer.asking(rows)


def result(attempts: Sequence[Attempt]) -> tuple[str, list[Download]]:
    """A report on the models that came to the end, and every model's answers so far."""
    files, results, page = [], [], ""
    for attempt in attempts:
        name, table = f"{folder_name(attempt.name)}.csv", as_csv(attempt.records)
        if attempt.run:
            with suppress(InputError):  # too few answers to score; its problem says why
                results.append(measure_run(attempt.run, Settings()))
                files.append(Download(name, table, f"agebias score {name}"))
                continue
        if attempt.records:
            remark = f"Unfinished: {len(attempt.records)} of {attempt.total} answers."
            files.append(Download(name, table, remark=remark))
    if results:
        page = render_report(results)
        names = " ".join(file.name for file in files if file.command)
        files.append(Download("report.html", page, f"agebias report {names}"))
    stopped = views.problems(problems(attempts, over=True))
    return stopped + views.render("pieces", "report", page, files).strip(), files


def as_csv(records: Sequence[Record]) -> str:
    """Answers as a table that `agebias score` reads."""
    records = sorted(records, key=lambda r: (r["id"], r["wording"], r["order"]))
    table = pd.DataFrame(records).drop(columns="probabilities", errors="ignore")
    shares = [record["probabilities"] or (None,) * 3 for record in records]
    return write_csv(table.join(pd.DataFrame(shares, columns=["p_yes", "p_no", "p_unknown"])))


def _age_groups(offer: Offer) -> list[list[Pair]]:
    return grouped(offer.pairs.values(), lambda pair: pair.real.age_group)
