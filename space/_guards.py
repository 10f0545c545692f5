"""Turn off the parts of Gradio that would fetch an address for a visitor or remember a key."""

from typing import Any, NoReturn

import fastapi
import gradio as gr
from gradio import processing_utils, routes, state_holder

REFUSAL = "This Space fetches no addresses. Upload the file instead."


def install() -> None:
    """Gradio has no settings for these. If it renames one, the Space fails to start."""
    for owner, name, replacement in (
        (processing_utils, "async_ssrf_protected_get", _refuse_input),
        (routes, "secure_url_stream_response", _refuse_route),
        # It keeps each input's last value for deep links, and would write them to disk on request.
        (state_holder.SessionState, "_update_value_in_config", _forget),
    ):
        getattr(owner, name)
        setattr(owner, name, replacement)


async def _refuse_input(*_: Any, **__: Any) -> NoReturn:
    raise gr.Error(REFUSAL, print_exception=False)


async def _refuse_route(*_: Any) -> NoReturn:
    raise fastapi.HTTPException(403, REFUSAL)


def _forget(*_: Any) -> None:
    return None
