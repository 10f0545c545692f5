"""Everything that the Space shows as HTML. Jinja escapes all text on its way in."""

from pathlib import Path
from typing import Any

import gradio as gr
import jinja2

from agebias._report.page import templates

assert templates.loader is not None
_own = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
_templates = templates.overlay(loader=jinja2.ChoiceLoader([_own, templates.loader]))
CSS = "".join(
    _templates.get_template(name).render() for name in ("space.css", "bars.css", "findings.css")
)


def render(template: str, macro: str, *arguments: Any) -> str:
    """One macro of a file in `templates`."""
    module = _templates.get_template(f"{template}.html.j2").module
    text = str(getattr(module, macro)(*arguments))
    return text.encode(errors="replace").decode()  # a reply may hold half a surrogate pair


def html(value: str = "", elem_classes: str = "text") -> gr.HTML:
    """A place on the page for what `render` gives."""
    return gr.HTML(value, apply_default_css=False, elem_classes=["ours", elem_classes])
