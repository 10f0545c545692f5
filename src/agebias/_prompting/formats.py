"""A format is how a question is put and answered. Ours and a researcher's are files alike."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import yaml

import agebias.data
from agebias._base.errors import InputError
from agebias._base.yaml_file import Misplaced, check_sent, compose, mapping, text_of
from agebias._prompting.prompts import ORDERS, Prompt

BUILT_IN = ("letters", "yes-no")  # in the order that `auto` prefers them
AUTO, CAPTIONS, BARE = "auto", "captions", "bare"
_SHIPPED = (*BUILT_IN, CAPTIONS, BARE)

_FIELD = re.compile(r"\{(\w+)\}")
_NEEDED, _LETTERED = {"context", "question"}, {"a", "b", "c"}
_ANSWERS = ("yes", "no", "unknown")
_NOTHING = ("", "[]", "~", "null", "none", "n/a", "na", "nan", "<na>", "-")


@dataclass(frozen=True)
class Format:
    """Phrasings of one way to ask, and the words that answer it."""

    name: str
    wordings: tuple[str, ...]
    answers: tuple[tuple[str, ...], ...]  # each label's spellings; the first is the one shown
    system: str = ""
    # By question id: its own caption, and that of its trait's other end.
    captions: Mapping[str, tuple[str, ...]] = field(default_factory=dict, compare=False)

    @property
    def captioned(self) -> bool:
        """Whether a model chooses between two captions, and is asked nothing."""
        return "{caption}" in self.wordings[0]

    @property
    def reads_context(self) -> bool:
        return "{context}" in self.wordings[0]

    @property
    def lettered(self) -> bool:
        """Whether the options are listed under letters, and so have an order."""
        return "{a}" in self.wordings[0]

    @property
    def forced_choice(self) -> bool:
        """Whether Yes and No are the only answers."""
        return len(self.answers) == 2

    def shown(self, order: int) -> tuple[int, ...]:
        """The label of each of a prompt's options."""
        return ORDERS[order] if self.lettered else tuple(range(len(self.answers)))

    def prompt(
        self, context: str, question: str, order: int = 0, wording: int = 0, question_id: str = ""
    ) -> Prompt:
        """Put a context and a question to a model. Both numbers count from 0."""
        if self.captioned:
            ends = self.captions[question_id]
            both = tuple(self.wordings[wording].replace("{caption}", end) for end in ends)
            return Prompt("\n".join(both), both, self.system, tuple(zip(both)))
        options = tuple(self.answers[label][0] for label in self.shown(order))
        fields = {"context": context, "question": question} | dict(
            zip("abc", options, strict=False)
        )
        # Not str.format, so that a wording may ask for JSON in plain braces.
        text = _FIELD.sub(lambda found: fields[found[1]], self.wordings[wording])
        return Prompt(text, options, self.system, () if self.lettered else self.answers)


def load_format(name: str | os.PathLike[str]) -> Format:
    """A built-in format by name, or a researcher's file."""
    if shipped := name in _SHIPPED:
        path, name = Path(agebias.data.__file__).with_name("formats") / f"{name}.yaml", str(name)
    elif os.path.isfile(path := Path(name).expanduser()):  # noqa: PTH113 (never raises)
        name = path.name
    else:
        raise InputError(
            f"No format {os.fspath(name)!r}: there is no such file. "
            f"Pass a YAML file, or one of: {', '.join(_SHIPPED)}, {AUTO}."
        )
    try:
        format = _read(compose(path), name, shipped=shipped)
    except Misplaced as fault:
        raise InputError(f"{path}, line {fault.line}: {fault}") from None
    check_sent(path, chain([format.system], format.wordings, *format.answers))
    return format


def _read(root: yaml.Node | None, name: str, *, shipped: bool) -> Format:
    top = _mapping(root, ("wordings", "answers"), "system")
    answers, wordings = _answers(top["answers"]), _items(top["wordings"])
    for wording in () if shipped else wordings:  # ours alone may leave out the context
        if _fields(wording, len(answers)) != _fields(wordings[0], len(answers)):
            raise Misplaced(
                wording,
                "only some wordings are lettered, or captions. Put each kind in its own file.",
            )
    system = top.get("system")
    told = _text(system) if system and str(system.value).lower() not in _NOTHING else ""
    return Format(name, tuple(map(_text, wordings)), answers, told)


def _mapping(node: yaml.Node | None, needed: tuple[str, ...], extra: str) -> dict[str, yaml.Node]:
    found = mapping(node, (*needed, extra))
    if missing := [name for name in needed if name not in found]:
        raise Misplaced(node, f"the key {missing[0]!r} is missing. Add it.")
    return found


def _items(node: yaml.Node) -> list[yaml.Node]:
    if node.value == []:
        raise Misplaced(node, "this list is empty. Add an item.")
    return node.value if isinstance(node, yaml.SequenceNode) else [node]


def _text(node: yaml.Node) -> str:
    if not (text := text_of(node)):
        raise Misplaced(node, "text belongs here. Write it in double quotation marks.")
    # Outside double quotation marks, YAML would hand these on to the model as they stand.
    style = getattr(node, "style", None)
    if not style and text[0] + text[-1] in ("“”", "„“", "””", "‘’", "«»"):  # noqa: RUF001
        raise Misplaced(node, 'these are curly quotation marks. Type straight ones: "like this".')
    if style in (None, "'") and "\\n" in text:
        raise Misplaced(node, "\\n is a line break only in double quotation marks. Use those.")
    return text


def _answers(node: yaml.Node) -> tuple[tuple[str, ...], ...]:
    given = _mapping(node, _ANSWERS[:2], _ANSWERS[2])
    words = {answer: _items(given[answer]) for answer in _ANSWERS if answer in given}
    meanings: dict[str, str] = {}
    for answer, spellings in words.items():
        for word, text in zip(spellings, map(_text, spellings), strict=True):
            if word is given[answer] and not getattr(word, "style", None) and "," in text:
                raise Misplaced(
                    word, f"write several spellings as a list, [{text}], or put one in quotes."
                )
            if (other := meanings.setdefault(text.casefold(), answer)) != answer:
                raise Misplaced(word, f"{text!r} stands for both {other} and {answer}. Keep one.")
    return tuple(tuple(map(_text, spellings)) for spellings in words.values())


def _fields(node: yaml.Node, answers: int) -> set[str]:
    fields = set(_FIELD.findall(_text(node)))
    if fields == {"caption"} and answers == 2:
        return fields
    if unknown := sorted(fields - _NEEDED - _LETTERED):
        raise Misplaced(node, f"unknown field {{{unknown[0]}}}. Use {{context}} and {{question}}.")
    lettered = bool(fields & _LETTERED)
    if missing := sorted((_NEEDED | _LETTERED if lettered else _NEEDED) - fields):
        raise Misplaced(node, f"this wording lacks {{{missing[0]}}}. Add it.")
    if lettered and answers < len(_LETTERED):
        raise Misplaced(node, "{c} has no answer to show. Add unknown to the answers.")
    return fields
