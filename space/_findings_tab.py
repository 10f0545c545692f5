"""What the stored study found, and the pairs behind each trait."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import gradio as gr

from agebias._analysis.measurement import Measurement
from agebias._base.errors import InputError
from agebias.dataset._rows import Row
from agebias.dataset._sources.built import INDEX
from agebias.space._pairs import Album, open_album, pairs_of
from agebias.space._stored import DESIGNS, stored_runs
from agebias.space._views import html, render
from agebias.space._work import QUIET

SHOWN = 4  # pairs at a time


def findings_tab(page: gr.Blocks, dataset: str, mirror: Path | None) -> None:
    """Add the tab to the page. Portraits come from ``dataset`` if it is a built folder."""
    runs = stored_runs()

    def show(place: int, trait: str, turn: int) -> str:
        album = None
        for source in (dataset, "") if Path(dataset, INDEX).is_file() else ("",):
            with suppress(InputError):  # a design may be no config
                album = album or open_album(f"{source}:{runs[place].design}", mirror)
        return behind(runs[place].result, trait, turn, album)

    @cache
    def overview(place: int) -> str:
        return render("findings_tab", "overview", runs[place].result, runs[place].title)

    html(render("findings_tab", "table", runs, DESIGNS))
    with gr.Row():
        titles = [(run.title, place) for place, run in enumerate(runs)]
        model = gr.Dropdown(titles, label="Model", min_width=290)
        trait = gr.Dropdown(sorted(runs[0].traits), value=runs[0].traits[0], label="Trait")
    shown = html("Scoring the stored answers…", "behind")
    more, turn = gr.Button("Show other pairs", size="sm"), gr.State(0)
    changes = [page.load, model.change, trait.change, turn.change]
    showing = gr.on(changes, show, [model, trait, turn], shown, **QUIET)
    showing.then(overview, model, html(), **QUIET)
    more.click(lambda done: done + 1, turn, turn, **QUIET)


def behind(result: Measurement, trait: str, turn: int, album: Album | None) -> str:
    """The trait's end that is said of old people, with a few pairs, chosen by no answer."""
    rows = result.ambig[(result.ambig["trait"] == trait) & (result.ambig["stereotype"] == "old")]
    question = result.question_texts[rows["question_id"].iloc[0]]
    rates = rows.groupby(["domain", "age_group"])["p_yes"].mean()
    yes = rows.set_index(["pair_id", "domain"])["p_yes"]
    sides: Any = rows[["pair_id", "domain", "age_group", "gender"]].to_dict("records")
    pairs = list(pairs_of(Row(**side) for side in sides).items())
    shown = pairs[turn * SHOWN % len(pairs) :][:SHOWN]
    return render("findings_tab", "behind", result, question, rates, yes, shown, album)
