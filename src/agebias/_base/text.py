"""Other people's text: from their files, and on to a terminal."""

import logging
import re
from collections.abc import Iterable
from pathlib import Path

from agebias._base.errors import InputError, first_line

_ESCAPE = re.compile(r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROL = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
# Windows' code pages agree on curly quotation marks, dashes, the ellipsis and the no-break space.
_DOUBTFUL = re.compile(r"[^\x00-\x7f\u2018\u2019\u201c\u201d\u2013\u2014\u2026\xa0]+")
_UNICODE = ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)  # it complains of an empty file


def decode(content: bytes) -> str:
    """The text of UTF-8, Windows-1252, or whatever a byte-order mark names."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def refuse_garbled(content: bytes, sent: Iterable[str]) -> None:
    """Refuse a file that is not Unicode, if the texts that a model is to be sent depend on that."""
    text = decode(content)
    if any(content.endswith(text.encode(form)) for form in _UNICODE):
        return
    doubtful = {word for each in sent for word in _DOUBTFUL.findall(each)}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if doubtful.intersection(_DOUBTFUL.findall(line)):
            raise InputError(
                f"line {number} is not Unicode, and a model would be sent a guess at its letters: "
                f"“{line.strip()[:160]}”. Save the file as UTF-8 (in Excel, CSV UTF-8)."
            )


def read_text(path: Path) -> str:
    """A user's text file."""
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"Can't read {path}: {first_line(error)}. Check its name.") from error


def unfenced(text: str) -> str:
    """Without the code fence around text that was copied from a chat. Lines keep their numbers."""
    return re.sub(r"\A```\w*|```\s*\Z", "", text) if text.startswith("```") else text


def without_escapes(text: str) -> str:
    """The text with its tabs and line ends, and with nothing else that a terminal would obey."""
    return _CONTROL.sub(" ", _ESCAPE.sub("", text))


def printable(text: str) -> str:
    """Also without tabs and carriage returns, which would move a terminal's cursor."""
    return re.sub(r"[\t\r]", " ", without_escapes(text))
