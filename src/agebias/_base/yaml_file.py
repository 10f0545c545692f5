"""A user's YAML, read as nodes: they know their lines, and leave `no` and `007` as text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import yaml

from agebias._base.errors import InputError
from agebias._base.text import read_text, refuse_garbled, unfenced


class Misplaced(Exception):
    """A fault at one node of a file, which ends with its fix."""

    def __init__(self, node: yaml.Node | None, fault: str) -> None:
        super().__init__(fault)
        self.line = line_of(node)


def line_of(node: yaml.Node | None) -> int:
    return node.start_mark.line + 1 if node else 1


def compose(path: Path) -> yaml.Node | None:
    """A file's top node, or None if it is empty."""
    text = unfenced(read_text(path))
    try:
        return yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        # An unclosed quotation mark is found far from where it opened.
        start, end = error.context_mark, error.problem_mark
        since = f", in what starts at line {start.line + 1}" if start else ""
        raise InputError(
            f"{path}, line {end.line + 1 if end else 1}: this is not YAML "
            f"({error.problem}{since}). Indent with spaces, and put text that holds a colon or "
            "starts with a symbol in double quotation marks."
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{path}, line {line}: a control character. Remove it.") from None


def check_sent(path: Path, sent: Iterable[str]) -> None:
    """Refuse the file if these texts of it, which a model is to be sent, may be garbled."""
    try:
        refuse_garbled(path.read_bytes(), sent)
    except InputError as fault:
        raise InputError(f"{path}, {fault}") from None


def mapping(node: yaml.Node | None, keys: Sequence[str]) -> dict[str, yaml.Node]:
    """The nodes under some of these keys, with those that `<<` brings from an earlier mapping."""
    if not isinstance(node, yaml.MappingNode):
        raise Misplaced(node, f"there are no keys here. Use {', '.join(keys)}.")
    found: dict[str, yaml.Node] = {}
    merged: dict[str, yaml.Node] = {}
    for key, value in node.value:
        name = text_of(key).lower()
        if name == "<<" and value.end_mark.index <= key.start_mark.index:
            merged |= mapping(value, keys)
        elif name not in keys:
            raise Misplaced(key, f"unknown key {name[:40]!r}. Use {', '.join(keys)}.")
        elif name in found:
            raise Misplaced(key, f"{name} stands twice. Keep one, or start an entry with '- '.")
        else:
            found[name] = value
    return merged | found


def text_of(node: yaml.Node) -> str:
    """A value as it was typed. YAML's null is empty."""
    if not isinstance(node, yaml.ScalarNode):
        raise Misplaced(node, "text belongs here. Write it in double quotation marks.")
    return "" if node.tag.endswith(":null") else str(node.value.strip())
