"""What the stored study found, and the pairs behind each trait."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import gradio as gr

from agebias._analysis.measurement import Measurement
from agebias.dataset._design import interleaved
from agebias.dataset._rows import DOMAINS
from agebias.evaluation.age_bias.verdict import Settings, confidence
from agebias.space import _views as views
from agebias.space._offer import Offer, titles
from agebias.space._panel import Form, Update, Updates, panel
from agebias.space._stored import DESIGNS, StoredStudy
from agebias.space._workspace import Workspace


@dataclass(frozen=True)
class Example:
    """A pair, and how readily the model said Yes to each end of a trait."""

    title: str
    addresses: tuple[str, ...]  # of its portraits, if they are here
    yes: dict[str, dict[str, float]]  # by domain and question


def findings_tab(offer: Offer, stored: StoredStudy, models: Sequence[str]) -> None:
    """Add the tab to the page. ``models`` are those that a visitor can ask."""
    if not stored.runs:
        gr.HTML(views.message("This copy of agebias holds no stored study."))
        return
    askable = {tuple(map(offer.address, pair.sides)): name for name, pair in offer.pairs.items()}

    @cache
    def overview(place: int) -> str:
        run = stored.runs[place]
        result = stored.result(run)
        return views.render("findings_tab", "overview", result, DESIGNS[run.design])

    def shown(place: int, trait: str, pictured: Offer | None) -> str:
        run = stored.runs[place]
        result = stored.result(run)
        questions = [q for q in offer.questions.values() if q.trait == trait]
        questions.sort(key=lambda question: question.stereotype != "old")
        choices = {"question_id": questions[0].id} if questions else {}
        to_ask = choices | ({"models": [run.model]} if run.model in models else {})
        examples = _examples(result, trait, pictured)
        return overview(place) + views.render(
            "findings_tab", "pairs", result, trait, questions, examples, to_ask, askable
        )

    def reply(form: Form, _: Workspace) -> Updates:
        place = int(form.one("run", map(str, range(len(stored.runs)))))
        run = stored.runs[place]
        trait = form.one(f"trait_{place}", run.traits)
        yield Update(status="Scoring the stored answers…")
        if not stored.opened(run.design):
            yield Update(shown(place, trait, None), "Getting the portraits…")
        pictured = stored.portraits(run.design)
        status = "" if pictured else "The study's portraits are not on this Space."
        yield Update(shown(place, trait, pictured), status, whole=True)

    level = confidence(Settings.alpha)
    panel("findings", views.render("findings_tab", "form", stored.runs, DESIGNS, level), reply)


def _examples(result: Measurement, trait: str, pictured: Offer | None) -> list[Example]:
    """Every pair of the run, in an order that has nothing to do with its answers."""
    rows = result.ambig[result.ambig["trait"] == trait]
    pairs = rows.drop_duplicates("pair_id").sort_values("pair_id")
    described = list(pairs[["pair_id", "age_group", "gender"]].itertuples(index=False, name=None))
    addresses = {}
    if pictured:
        addresses = {n: tuple(map(pictured.address, p.sides)) for n, p in pictured.pairs.items()}
    yes: dict[str, dict[str, dict[str, float]]] = {}
    for row in rows.to_dict("records"):
        sides = yes.setdefault(row["pair_id"], {domain: {} for domain in DOMAINS})
        sides[row["domain"]][row["question_id"]] = row["p_yes"]
    names = titles(described)
    return [
        Example(names[name], addresses.get(name, ()), yes[name])
        for name, *_ in interleaved(described, lambda pair: pair[1])
    ]
