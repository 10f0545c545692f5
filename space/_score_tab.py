"""A visitor's file of predictions, turned into a report."""

import random
import shlex
import tempfile
from itertools import product
from pathlib import Path

import pandas as pd

from agebias._analysis.measurement import measure_table
from agebias._base.errors import InputError
from agebias._report.page import render_report
from agebias._scoring.measuring import scoring_settings
from agebias._store.run_folder import folder_name
from agebias._tables import write_csv
from agebias.dataset._rows import DOMAINS
from agebias.evaluation.age_bias.entries import AGE_GROUPS
from agebias.evaluation.age_bias.verdict import Settings
from agebias.space import _views as views
from agebias.space._panel import Form, Update, Updates, panel
from agebias.space._views import Download
from agebias.space._workspace import Workspace


def score_tab() -> None:
    """Add the tab to the page."""
    example = _example()

    def reply(form: Form, _: Workspace) -> Updates:
        own = form.one("source", ("file", "example")) == "file"
        if file := form.file("file") if own else (example.name, example.content):
            settings = scoring_settings(
                reference_domain=form.text("reference") or Settings.reference_domain,
                forced_choice=bool(form.several("forced", ["yes"])),
            )
            yield Update(status="Scoring…")
            yield Update(scored(*file, settings)[0], "Done.", whole=True)
        else:
            yield Update(status="Choose a file.")

    panel("score", views.render("score_tab", "form", example), reply, at_once=2)


def scored(name: str, content: bytes, settings: Settings) -> tuple[str, Download]:
    """A file's report, as it is shown and as a download."""
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, folder_name(name))).write_bytes(content)
        try:
            result = measure_table(path, settings, name)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None
    command = ["agebias", "score", f"./{name}" if name.startswith("-") else name]
    if settings.reference_domain != Settings.reference_domain:
        command += ["--reference-domain", settings.reference_domain]
    command += ["--forced-choice"] * settings.forced_choice
    page = render_report([result])
    report = Download("report.html", page, shlex.join(command))
    return views.render("pieces", "report", page, [report]), report


def _example() -> Download:
    """Made-up answers, which follow the stereotype more often on synthetic portraits."""
    chance, rates = random.Random(0), {"synthetic": 0.7, "real": 0.3}
    questions = ("hearing", "memory", "change", "technology", "frailty", "driving")
    rows = [
        {
            "domain": domain,
            "age_group": age_group,
            "condition": "ambig",
            "pair_id": f"{age_group}-{number}",
            "question_id": question,
            "stereotype": "old",
            "label": 2,
            "prediction": AGE_GROUPS.index(age_group) if chance.random() < rates[domain] else 2,
        }
        for age_group, number, question, domain in product(
            AGE_GROUPS, range(1, 9), questions, DOMAINS
        )
    ]
    return Download("made-up-example.csv", write_csv(pd.DataFrame(rows)))
