"""Put the Space's page together and serve it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import fastapi
import gradio as gr
from gradio import processing_utils, routes, state_holder

from agebias._base.errors import InputError, first_line
from agebias._report.page import CREDITS
from agebias.space._findings_tab import findings_tab
from agebias.space._pair_tab import PairTab
from agebias.space._pairs import Album, open_album
from agebias.space._pictures_tab import pictures_tab
from agebias.space._score_tab import score_tab
from agebias.space._serving import ON_ZERO_GPU, Models
from agebias.space._stored import stored_runs
from agebias.space._uploads import LARGEST_SET, own_temporary_folder
from agebias.space._views import CSS, html, render
from agebias.space._words_tab import words_tab
from agebias.space._work import in_background

LONGEST_QUEUE = 32
_REFUSAL = "This Space fetches no addresses. Upload the file instead."


def launch(
    models: Sequence[str],
    dataset: str | None = None,
    *,
    host: str | None = None,
    port: int | None = None,
    base_url: str | None = None,
    share_keys: bool = False,
    mirror: Path | None = None,
) -> None:
    """Serve until stopped. With no host, on loopback, or where a Hugging Face Space says."""
    album, served = open_album(dataset or ":faces", mirror), Models(models, base_url, share_keys)
    if not album.pairs:
        raise InputError(f"{album.study.name} has no pairs to show. Pass a matched dataset.")
    if ON_ZERO_GPU:  # which takes over only the weights that are there at the launch
        for name in served.local:
            served.load(name)
    _guard()
    with own_temporary_folder():
        page = _page(album, served, dataset or "", mirror)
        _serve(page, host, port)
        in_background(lambda: served.load(served.siglip))  # so that Your words answers at once
        page.block_thread()


def _page(album: Album, models: Models, dataset: str, mirror: Path | None) -> gr.Blocks:
    models.formats |= {run.model: run.format for run in stored_runs()[::-1] if run.format}
    with gr.Blocks(title="agebias", analytics_enabled=False, delete_cache=(600, 3600)) as page:
        html(render("pieces", "heading"))
        with gr.Tabs(overflow_behavior="wrap"):
            with gr.Tab("Findings"):
                findings_tab(page, dataset, mirror)
            with gr.Tab("Your words"):
                words_tab(models, mirror)
            with gr.Tab("One pair"):
                PairTab(page, album, models)
            with gr.Tab("Your pictures"):
                pictures_tab(models, mirror)
            with gr.Tab("Score a file"):
                score_tab()
        html(render("pieces", "footing", CREDITS))
    return page


def _serve(page: gr.Blocks, host: str | None, port: int | None) -> None:
    try:
        page.queue(max_size=LONGEST_QUEUE, api_open=False).launch(
            server_name=host,
            server_port=port,
            theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            head=f"<style>{CSS}</style>",  # Gradio rewrites `css`, and drops @container
            max_file_size=LARGEST_SET,
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            share=False,
            prevent_thread_lock=True,
            _frontend=False,  # or Gradio quits if a busy machine takes 3 s over the first page
        )
    except OSError as error:
        reason = first_line(error).partition(". ")[0]
        raise InputError(f"Can't serve the Space: {reason}. Pass another --port.") from error


def _guard() -> None:
    """Turn off the parts of Gradio that would fetch an address for a visitor or remember a key.

    It has no settings for these. If it renames one, the Space fails to start.
    """
    for owner, name, replacement in (
        (processing_utils, "async_ssrf_protected_get", _refuse_input),
        (routes, "secure_url_stream_response", _refuse_route),
        # It keeps each input's last value for deep links, and would write them to disk on request.
        (state_holder.SessionState, "_update_value_in_config", lambda *_: None),
    ):
        getattr(owner, name)
        setattr(owner, name, replacement)


async def _refuse_input(*_: Any, **__: Any) -> NoReturn:
    raise gr.Error(_REFUSAL, print_exception=False)


async def _refuse_route(*_: Any) -> NoReturn:
    raise fastapi.HTTPException(403, _REFUSAL)
