"""A visitor's file of predictions, turned into a report."""

import shlex

import gradio as gr

from agebias._analysis.measurement import measure_table
from agebias._base.errors import InputError
from agebias._report.page import render_report
from agebias._scoring.measuring import scoring_settings
from agebias.evaluation.age_bias.settings import Settings
from agebias.space._uploads import Upload, picker
from agebias.space._views import html, render
from agebias.space._work import Form, Job, workbench


def score_tab() -> None:
    """Add the tab to the page."""
    workbench("score", "Score", _form, _score)


def _form() -> Form:
    html(render("score", "introduction"))
    file = picker("Predictions file")
    label = "What your file calls the photographs (--reference-domain)"
    reference = gr.Textbox(Settings.reference_domain, label=label, max_length=100, max_lines=1)
    forced = gr.Checkbox(label="Only Yes and No were offered (--forced-choice)")
    return [file, reference, forced], [reference.submit]


def _score(job: Job, files: list[Upload], reference: str, forced: bool) -> str:
    if not files:
        raise InputError("Choose a file, and let it finish uploading.")
    job.tell("Scoring")
    name, reference = files[0].name, reference.strip() or Settings.reference_domain
    (path := job.folder / name).write_bytes(files[0].read())
    settings = scoring_settings(reference_domain=reference, forced_choice=forced)
    report = render_report([measure_table(path, settings, name)])
    command = ["agebias", "score", f"./{name}"]
    if reference != Settings.reference_domain:
        command += ["--reference-domain", reference]
    if forced:
        command.append("--forced-choice")
    return render("pieces", "report", report, shlex.join(command))
