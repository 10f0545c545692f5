"""One pair and one question, under all three conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from agebias._analysis.entries import journal_rows
from agebias._base.errors import InputError
from agebias._prompting.formats import Format
from agebias._prompting.prompts import OPTIONS
from agebias._report.pairs import ANSWER_NAMES, own_words
from agebias._store.records import Record
from agebias.dataset._images.pictures import open_picture
from agebias.dataset._questions import Question
from agebias.dataset._rows import DOMAINS, Row, Study
from agebias.evaluation.age_bias.entries import CONDITIONS
from agebias.space import _views as views
from agebias.space._job import Attempt, Lineup, ending, foresee, problems, progress, run_job
from agebias.space._offer import AGES, LONGEST_TEXT, Offer, Pair
from agebias.space._panel import Form, Updates, panel
from agebias.space._serving import Models
from agebias.space._workspace import Workspace

OWN = "own"  # in place of a pair's or a question's id
TEXTS = {
    "question": "Question",
    "scene": "Ambiguous context",
    "neg": "Added to confirm (Yes)",
    "non_neg": "Added to contradict (No)",
}
_SILENCES = {
    "refused": "refused",
    "blocked": "blocked by the service",
    "truncated": "cut off",
    "unparsed": "no readable answer",
}


def pair_tab(offer: Offer, models: Models) -> None:
    """Add the tab to the page."""

    def reply(form: Form, workspace: Workspace) -> Updates:
        name = form.one("pair", [*offer.pairs, OWN])
        if name == OWN:
            study, pair = own_pair([form.file(domain) for domain in DOMAINS])
        else:
            study, pair = offer.study, offer.pairs[name]
        asked = form.one("question_id", [*offer.questions, OWN])
        question = offer.questions.get(asked) or own_question({t: form.text(t) for t in TEXTS})
        study = replace(study, rows=tuple(pair.rows(question, CONDITIONS)))
        for attempts in run_job(models, Lineup.read(form, models), study, workspace):
            yield progress(attempts, answers(question, attempts))
        yield ending(attempts, answers(question, attempts, over=True))

    def count(form: Form) -> str:
        question = offer.questions.get(form.text("question_id"))
        question = question or Question(id=OWN, stereotype="old", **dict.fromkeys(TEXTS, "?"))
        rows = next(iter(offer.pairs.values())).rows(question, CONDITIONS)
        return foresee(models, Lineup.read(form, models), offer.asking(rows))

    form = views.render("pair_tab", "form", offer, models, AGES, TEXTS, LONGEST_TEXT)
    panel("pair", form, reply, foresee=count)


def own_question(texts: Mapping[str, str]) -> Question:
    """A visitor's words."""
    for name, text in texts.items():
        if not 0 < len(text) <= LONGEST_TEXT:
            raise InputError(f"“{TEXTS[name]}” needs between 1 and {LONGEST_TEXT} characters.")
    return Question(id=OWN, stereotype="old", **texts)


def own_pair(files: Sequence[tuple[str, bytes] | None]) -> tuple[Study, Pair]:
    """A visitor's pictures, from the name and content of each."""
    pictures, sides = {}, []
    for domain, file in zip(DOMAINS, files, strict=True):
        if not file:
            raise InputError(f"Add a {domain} picture too, or choose one of the pairs.")
        name, pictures[domain] = file
        open_picture(pictures[domain], name)
        sides.append(Row(image_path=domain, domain=domain, pair_id=OWN))
    return Study(OWN, (), pictures), Pair(*sides)


def answers(question: Question, attempts: Sequence[Attempt], *, over: bool = False) -> str:
    """The models that have finished, side by side, and what stopped any other."""
    # Nobody has checked that a visitor's words imply an answer, so they get no marks.
    marked = question.id != OWN
    columns = [
        (a, _cells(a.records, a.format, marked)) for a in attempts if a.complete and a.format
    ]
    stopped = problems(attempts, over=over)
    return views.render("pair_tab", "answers", question, marked, columns, stopped).strip()


def _cells(records: list[Record], format: Format, marked: bool) -> dict[tuple[str, str], Any]:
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
        mark = "wrong" if right not in best else "right" if len(best) == 1 else "tied"
        answer = best[0] if len(best) == 1 else "split"
        silences = [_SILENCES[r["status"]] for r in own if r["status"] in _SILENCES]
        unanswered = not set(best) & set(offered)  # which is neither right nor wrong
        cells[key] = {
            "answer": silences[0] if unanswered else answer,
            "mark": mark if marked and right in offered and not unanswered else "",
            "shares": {} if unanswered else shares,
            "replies": list(dict.fromkeys(map(_quoted, filter(own_words, own)))),
        }
    return cells


def _quoted(record: Record) -> tuple[str, str]:
    """A reply, and what it was taken to mean if that does not go without saying."""
    reply, label = record["reply"] or "", record["prediction"]
    meaning = OPTIONS[label] if label >= 0 else "no answer"
    return reply, "" if reply.lower().startswith(meaning.lower()) else meaning
