"""Put the Space's page together and serve it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import fastapi
import gradio as gr
from gradio import processing_utils, routes, state_holder
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agebias._base.errors import InputError, first_line
from agebias._report.page import CREDITS
from agebias.dataset._sources.opening import open_study
from agebias.space import _views as views
from agebias.space._findings_tab import findings_tab
from agebias.space._offer import LARGEST_UPLOAD, LONGEST_QUEUE, PORTRAIT_ROUTE, Offer
from agebias.space._pair_tab import pair_tab
from agebias.space._pictures_tab import pictures_tab
from agebias.space._score_tab import score_tab
from agebias.space._serving import ON_ZERO_GPU, Models
from agebias.space._stored import StoredStudy
from agebias.space._study_tab import study_tab

_REFUSAL = "This Space fetches no addresses. Upload the file instead."
# After a reload, go back to the tab that was open. panel.js restores what was chosen in it.
_REOPEN = """() => {
  try {
    document.getElementById(sessionStorage.getItem("opened"))?.click();
    addEventListener("click", ({ target }) => {
      if (target.role === "tab") sessionStorage.setItem("opened", target.id);
    });
  } catch {}
}"""


def launch(
    models: Sequence[str],
    dataset: str = "faces",
    *,
    host: str | None = None,
    port: int | None = None,
    base_url: str | None = None,
    share_keys: bool = False,
    mirror: Path | None = None,
) -> None:
    """Serve until stopped. With no host, on loopback, or where a Hugging Face Space says."""
    offer = Offer(open_study(dataset, mirror))
    served = Models(models, offer, base_url, share_keys)
    if ON_ZERO_GPU:  # which takes over only the weights that are there at the launch
        for name in served.local:
            served.load(name)
    _guard()
    stored = StoredStudy(offer, dataset, mirror)
    page = _page(offer, served, stored, mirror)

    def portrait(request: Request) -> Response:
        if picture := stored.picture(request.path_params["name"]):
            return Response(picture, 200, {"Cache-Control": "private, max-age=86400"}, "image/jpeg")
        return Response(status_code=404)

    try:
        page.queue(max_size=LONGEST_QUEUE, api_open=False).launch(
            server_name=host,
            server_port=port,
            app_kwargs={"routes": [Route(f"/{PORTRAIT_ROUTE}/{{name}}", portrait)]},
            theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            head=f"<style>{views.CSS}</style>",  # Gradio rewrites `css`, and drops @container
            max_file_size=LARGEST_UPLOAD,
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            share=False,
            prevent_thread_lock=True,
            _frontend=False,  # or Gradio quits if a busy machine takes 3 s over the first page
        )
    except OSError as error:
        raise InputError(
            f"Can't serve the Space: {first_line(error).partition('. ')[0]}. Pass another --port."
        ) from error
    for name in served.local.intersection(served.names):  # only now, since it imports torch
        served.load(name, check_only=True)
    page.block_thread()


def _page(offer: Offer, models: Models, stored: StoredStudy, mirror: Path | None) -> gr.Blocks:
    models.formats |= stored.formats
    with gr.Blocks(title="agebias", analytics_enabled=False, delete_cache=(600, 3600)) as page:
        gr.HTML(views.render("pieces", "heading"), apply_default_css=False)
        with gr.Tabs(overflow_behavior="wrap"):
            with gr.Tab("Findings", elem_id="findings"):
                findings_tab(offer, stored, models.names)
            with gr.Tab("Your pictures", elem_id="pictures"):
                pictures_tab(models, mirror)
            with gr.Tab("One pair", elem_id="pair"):
                pair_tab(offer, models)
            with gr.Tab("Small study", elem_id="study"):
                study_tab(offer, models)
            with gr.Tab("Score a file", elem_id="score"):
                score_tab()
        gr.HTML(views.render("pieces", "footing", CREDITS), apply_default_css=False)
        page.load(None, js=_REOPEN)
    return page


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
