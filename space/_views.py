"""Everything that the Space shows as HTML. Jinja escapes all text on its way in."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from agebias._report.page import templates

TEMPLATES = Path(__file__).with_name("templates")

assert templates.loader is not None
_templates = templates.overlay(
    loader=jinja2.ChoiceLoader([jinja2.FileSystemLoader(TEMPLATES), templates.loader])
)
CSS = "".join(
    _templates.get_template(name).render() for name in ("space.css", "bars.css", "findings.css")
)


@dataclass(frozen=True)
class Download:
    """A file that the page itself holds, so that it can't expire."""

    name: str
    text: str
    command: str = ""  # gives the same figures as the page
    remark: str = ""

    @property
    def content(self) -> bytes:
        return self.text.encode(errors="replace")

    @property
    def address(self) -> str:
        return f"data:application/octet-stream;base64,{base64.b64encode(self.content).decode()}"


def render(template: str, macro: str, *arguments: Any) -> str:
    """One macro of a file in `templates`."""
    module = _templates.get_template(f"{template}.html.j2").module
    return str(getattr(module, macro)(*arguments))


def message(text: str, *, problem: bool = False) -> str:
    """A line of plain text."""
    return render("pieces", "message", text, problem)


def problems(texts: Iterable[str]) -> str:
    return "".join(message(text, problem=True) for text in texts)
