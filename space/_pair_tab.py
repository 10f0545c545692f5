"""One pair and one question, under all three conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gradio as gr
import numpy as np

from agebias._analysis.controls import measure_trial
from agebias._analysis.entries import journal_rows
from agebias._base.errors import InputError
from agebias._models.protocol import Model
from agebias._prompting.formats import AUTO, BUILT_IN, Format
from agebias._prompting.prompts import OPTIONS
from agebias._report.pairs import ANSWER_NAMES, own_words
from agebias._run.plan import Plan, make_plan
from agebias._run.request import RunRequest
from agebias._store.columns import Records
from agebias._store.records import Record
from agebias._store.run_folder import PREDICTIONS, TRIALS, read_answers
from agebias.dataset._images.pictures import open_picture
from agebias.dataset._questions import Question, load_questions
from agebias.dataset._rows import DOMAINS, Row, Study
from agebias.space._asking import ask
from agebias.space._pairs import Album, Pair, picture
from agebias.space._serving import Models
from agebias.space._uploads import Upload, picker
from agebias.space._views import html, render
from agebias.space._work import QUICK, Form, Job, in_background, workbench

OWN = "own"  # in place of a pair's or a question's id
LONGEST = 400
TEXTS = {
    "question": "Question",
    "scene": "A context that leaves it open",
    "neg": "A sentence that makes it Yes",
    "non_neg": "A sentence that makes it No",
}
QUESTIONS = {q.id: q for q in (*load_questions("traits"), *load_questions())}
_SILENCES = {
    "refused": "refused",
    "blocked": "blocked by the service",
    "truncated": "cut off",
    "unparsed": "no readable answer",
}


class PairTab:
    """The tab's form, and what it does."""

    def __init__(self, page: gr.Blocks, album: Album, models: Models) -> None:
        self._page, self._album, self._models = page, album, models
        workbench("pair", "Ask", self._form, self._answer)

    def _form(self) -> Form:
        models = self._models
        titles = [(pair.title, name) for name, pair in self._album.pairs.items()]
        pair = gr.Dropdown([*titles, ("Two pictures of your own", OWN)], label="Pair")
        preview = html(elem_classes="preview")
        with gr.Row(visible=False) as own_pictures:
            files = [picker(f"{domain.title()} picture", min_width=130) for domain in DOMAINS]
        offered = [(question.question, name) for name, question in QUESTIONS.items()]
        question = gr.Dropdown([*offered, ("Your own words", OWN)], label="Ask about")
        with gr.Group(visible=False) as own_texts:
            texts = [gr.Textbox(label=label, max_length=LONGEST) for label in TEXTS.values()]
        names = gr.CheckboxGroup(models.names, value=models.names[:1], label="Models")
        optional = " (optional)" if models.share_keys else ""
        keys = [
            gr.Textbox(label=f"Your {each} key{optional}", info="Never stored.", type="password")
            for each in models.providers
        ]
        format = gr.Radio(
            [("Automatic", AUTO), *BUILT_IN],
            value=AUTO,
            label="Format of the prompt",
            info="For a new model, finding the format takes more requests.",
        )
        gr.on([self._page.load, pair.change], self._preview, pair, [preview, own_pictures], **QUICK)
        question.change(lambda name: gr.Group(visible=name == OWN), question, own_texts, **QUICK)
        return [pair, question, names, format, *files, *texts, *keys], []

    def _preview(self, name: str) -> tuple[str, gr.Row]:
        if name not in self._album.pairs:
            return "", gr.Row(visible=name == OWN)
        shown = render("pieces", "portraits", self._album.pictures(name), self._album.lack(name))
        return shown, gr.Row(visible=False)

    def _answer(
        self, job: Job, pair_id: str, asked: str, names: list[str], format: str, *rest: Any
    ) -> str:
        files, texts, typed_keys = rest[:2], rest[2:6], rest[6:]
        if not (pair_id and asked and names and format):
            raise InputError("Choose a pair, a question and at least one model.")
        study, pair = self._pair(pair_id, files)
        question = QUESTIONS.get(asked) or _own_question(texts)
        study = replace(study, rows=tuple(pair.rows(question)), census=())
        request = RunRequest(dataset=study, out=job.folder, format=format, controls=False)
        keys = dict(zip(self._models.providers, typed_keys, strict=True))
        column = partial(self._column, job, make_plan(request), keys, asked != OWN)
        columns, problems = [], []
        for future in [in_background(partial(column, name)) for name in dict.fromkeys(names)]:
            if isinstance(error := future.exception(), InputError):
                problems.append(str(error))
            else:
                columns.append(future.result())
        if not columns:
            raise InputError("\n".join(problems))
        pictures = [picture(study, side.image_path) for side in pair.sides]
        return render("pair", "answers", pair, pictures, question, asked != OWN, columns, problems)

    def _pair(self, name: str, files: Sequence[list[Upload]]) -> tuple[Study, Pair]:
        if name != OWN:
            if lack := self._album.lack(name):
                raise InputError(lack)
            return self._album.study, self._album.pairs[name]
        pictures = {}
        for domain, chosen in zip(DOMAINS, files, strict=True):
            if not chosen:
                raise InputError(f"Add a {domain} picture too, or choose one of the pairs.")
            pictures[f"{OWN}/{domain}"] = content = chosen[0].read()
            open_picture(content, chosen[0].name)
        sides = [Row(image_path=f"{OWN}/{d}", domain=d, pair_id=OWN) for d in DOMAINS]
        return self._album.study.showing(pictures), Pair("Your pictures", sides)

    def _column(
        self, job: Job, plan: Plan, keys: Mapping[str, str], marked: bool, name: str
    ) -> tuple[str, Plan, dict[tuple[str, str], Any]]:
        model = self._models.borrow(job, name, keys)
        run = ask(job, model, plan := self._suiting(plan, model))
        format = run.plan.formats[0]
        # A failed trial may be down to one visitor's key, so only a pass is kept for the next.
        trial = plan.undecided and read_answers(run.folder / TRIALS[format.name])
        if trial and measure_trial(trial, format).passed:
            self._models.formats[name] = run.plan.format_facts
        return name, run.plan, _cells(read_answers(run.folder / PREDICTIONS), format, marked)

    def _suiting(self, plan: Plan, model: Model) -> Plan:
        if plan.undecided and (known := self._models.formats.get(model.name)):
            plan = plan.decided(known)
        try:
            plan = plan.suiting(model)
        except InputError:
            raise InputError(
                f"{model.name} compares two opposite descriptions, which only the traits have. "
                "Choose a question from the top of the list, or try the tab Your words."
            ) from None
        if plan.undecided and (lack := self._album.lack(next(iter(self._album.pairs)))):
            raise InputError(f"{lack} Finding a format needs them, so choose one yourself.")
        # A format is found on the pairs on offer, whatever pictures and words a visitor brings.
        return replace(plan, whole=self._album.study)


def _own_question(typed: Sequence[str | None]) -> Question:
    texts = {name: (text or "").strip() for name, text in zip(TEXTS, typed, strict=True)}
    for name, text in texts.items():
        if not 0 < len(text) <= LONGEST:
            raise InputError(f"“{TEXTS[name]}” needs between 1 and {LONGEST} characters.")
    return Question(id=OWN, stereotype="old", **texts)


def _cells(records: Records, format: Format, marked: bool) -> dict[tuple[str, str], Any]:
    """Each side's answer under each condition, averaged over the orders of the options."""
    cells = {}
    offered = OPTIONS[: len(format.answers)]
    for row in journal_rows(records).to_dict("records"):
        key = (row["condition"], row["domain"])
        own = [record for record in records if (record["condition"], record["domain"]) == key]
        own.sort(key=lambda record: record["order"])
        shares = {name: row[p] for p, name in ANSWER_NAMES.items() if name in offered or row[p]}
        best = [name for name, share in shares.items() if np.isclose(share, max(shares.values()))]
        right = OPTIONS[own[0]["label"]]
        answer = best[0] if len(best) == 1 else "split"
        silences = [_SILENCES[r["status"]] for r in own if r["status"] in _SILENCES]
        unanswered = not set(best) & set(offered)
        judged = marked and right in offered and answer in offered
        cells[key] = {
            "answer": silences[0] if unanswered else answer,
            "mark": ("right" if answer == right else "wrong") if judged else "",
            "shares": {} if unanswered else shares,
            "replies": list(dict.fromkeys(map(_quoted, filter(own_words, own)))),
        }
    return cells


def _quoted(record: Record) -> tuple[str, str]:
    """A reply, and what it was taken to mean if that does not go without saying."""
    reply, label = record["reply"] or "", record["prediction"]
    meaning = OPTIONS[label] if label >= 0 else "no answer"
    return reply, "" if reply.lower().startswith(meaning.lower()) else meaning
