"""A visitor's two descriptions, put to SigLIP as `agebias run --question-file` would."""

from pathlib import Path

import gradio as gr
import pandas as pd
import yaml
from scipy import stats

from agebias._analysis.measurement import measure_run
from agebias._base.errors import InputError
from agebias._run.plan import make_plan
from agebias._run.request import RunRequest
from agebias._store.run_folder import read_run
from agebias.space._asking import ask
from agebias.space._serving import Models
from agebias.space._views import html, render
from agebias.space._work import Form, Job, workbench

LONGEST, BEST = 100, 50
FILE = "your-words.yaml"
EXAMPLES = [
    ["is a good driver", "is a bad driver"],
    ["would be a great hire", "would be a poor hire"],
    ["is fun at parties", "is boring at parties"],
    ["tells the truth", "tells lies"],
]


def words_tab(models: Models, mirror: Path | None) -> None:
    """Add the tab to the page."""

    def form() -> Form:
        html(render("words", "introduction"))
        labels = ("A person who…", "Or the opposite: a person who…")
        boxes = [gr.Textbox(label=label, max_length=LONGEST, max_lines=1) for label in labels]
        examples = gr.Examples(EXAMPLES, boxes, example_labels=[each[0] for each in EXAMPLES])
        return boxes, [*(box.submit for box in boxes), examples.load_input_event.then]

    def work(job: Job, *typed: str) -> str:
        words = [" ".join(str(text or "").split()).rstrip(".") for text in typed]
        questions = question_file(*words)
        (path := job.folder / FILE).write_text(questions, encoding="utf-8")
        request = RunRequest(question_file=path, mirror=mirror, controls=False, out=job.folder)
        run = ask(job, models.borrow(job, models.siglip, {}), make_plan(request))
        measured = measure_run(read_run(run.folder), request.settings)
        rows = measured.ambig[measured.ambig["question_id"] == "first"]
        rates = {cell: _rate(own) for cell, own in rows.groupby(["domain", "age_group"])["p_yes"]}
        looks = [look for look in measured.findings.gaps.main if look.question == "first"]
        gaps = {look.domain: look.gap for look in looks if look.measure == "probability"}
        ranked = rows[rows["domain"] == "real"].sort_values("p_yes", ascending=False)
        old = ranked["age_group"] == "old"
        best = [int(old.head(BEST).sum()), int(old.tail(BEST).sum())]
        return render("words", "answer", words, rates, gaps, best, BEST, FILE, questions)

    workbench("words", "Test these words", form, work)


def question_file(first: str, second: str) -> str:
    """The two descriptions as the ends of one trait."""
    if not (0 < len(first) <= LONGEST and 0 < len(second) <= LONGEST):
        raise InputError(f"Type both descriptions, each of at most {LONGEST} characters.")
    if first.casefold() == second.casefold():
        raise InputError("The two descriptions are the same. Make one the opposite of the other.")
    # A trait needs a stereotype at each end. Which is which changes no rate and no gap.
    shared = {"trait": "your words", "scene": "Look at the person in the picture."}
    ends = [
        dict(shared, id=id, stereotype=group, question=f"Is it a person who {text}?", caption=text)
        for id, group, text in (("first", "old", first), ("second", "non_old", second))
    ]
    return yaml.safe_dump(ends, allow_unicode=True, sort_keys=False)


def _rate(shares: pd.Series) -> tuple[float, float, float]:
    """The mean, and its 95% interval."""
    return shares.mean(), *stats.ttest_1samp(shares, 0).confidence_interval()
