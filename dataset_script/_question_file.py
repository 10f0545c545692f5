"""A researcher's own questions, as YAML or a table."""

import re
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

import yaml

from agebias._base.errors import InputError
from agebias._base.text import without_escapes
from agebias._base.yaml_file import Misplaced, check_sent, compose, line_of, mapping, text_of
from agebias._tables import read_table
from agebias._tables.cells import NOTHING
from agebias.dataset._faults import Faults
from agebias.dataset._questions import DATA, Question
from agebias.evaluation.age_bias.entries import PLACEBO

NEEDED = ("id", "stereotype", "question", "scene")
OPTIONAL = ("neg", "non_neg", "trait", "valence", "caption")
SHIPPED = ("traits", "decisions")  # which may be named in place of a file
_SENT = ("question", "scene", "neg", "non_neg", "caption")
_PLACEHOLDERS = {*NOTHING, "-", "–", "—"}  # for an empty cell; a model must not be shown them
_FORM = f"Write a list whose entries start with '- id:' and have {', '.join(NEEDED[1:])}."

Entry = dict[str, tuple[int, str]]  # by key: its line or row, and its text


def is_yaml(path: Path) -> bool:
    """Whether a file's name says so."""
    return path.suffix.lower() in (".yaml", ".yml")


def read_questions(path: Path, *, captioned: bool = False) -> tuple[Question, ...]:
    """Read and check a question file, listing all of its faults at once."""
    if str(path) in SHIPPED and not path.is_file():
        path = DATA / f"{path}.yaml"
    faults = Faults(path, "line" if is_yaml(path) else "row")
    entries = _yaml_entries(path, faults) if is_yaml(path) else _table_entries(path)
    traits: dict[str, str] = {}  # each as it was first written
    questions = [(start, _question(start, entry, traits, faults)) for start, entry in entries]
    if is_yaml(path):
        check_sent(path, (getattr(question, key) for _, question in questions for key in _SENT))
    _check_clashes(questions, faults)
    if captioned:
        _check_captions(questions, faults)
    faults.refuse()
    if all(question.stereotype == PLACEBO for _, question in questions):
        raise InputError(f"{path} has only placebos. Add a question about old or non_old people.")
    return tuple(question for _, question in questions)


def read_captions(path: Path) -> dict[Question, tuple[str, str]]:
    """Each question's caption, and that of its trait's other end. Placebos have no opposite."""
    questions = [q for q in read_questions(path, captioned=True) if q.stereotype != PLACEBO]
    ends = {(q.trait, q.stereotype == "old"): q.caption for q in questions}
    return {q: (q.caption, ends[q.trait, q.stereotype != "old"]) for q in questions}


def _table_entries(path: Path) -> Iterator[tuple[int, Entry]]:
    for row, cells in read_table(path, NEEDED, OPTIONAL, sent=_SENT).items():
        yield row, {key: (row, cells.get(key, "")) for key in (*NEEDED, *OPTIONAL)}


def _yaml_entries(path: Path, faults: Faults) -> Iterator[tuple[int, Entry]]:
    root = compose(path)
    if not isinstance(root, yaml.SequenceNode) or not root.value:
        raise InputError(f"{path}, line {line_of(root)}: no questions. {_FORM}")
    for node in root.value:
        try:
            values = mapping(node, NEEDED + OPTIONAL).items()
            yield line_of(node), {key: (line_of(value), text_of(value)) for key, value in values}
        except Misplaced as fault:
            faults.add(fault.line, str(fault))


def _question(start: int, entry: Entry, traits: dict[str, str], faults: Faults) -> Question:
    text = dict.fromkeys(NEEDED + OPTIONAL, "")
    for key, (_, cell) in entry.items():
        if key in ("id", "stereotype") or cell.lower() not in _PLACEHOLDERS:
            text[key] = normalize("NFC", cell if key in _SENT else without_escapes(cell).strip())
    line = dict.fromkeys(text, start) | {key: cell[0] for key, cell in entry.items()}
    for key in NEEDED:
        if not text[key]:
            faults.add(line[key], f"{key} is missing. Fill it in.")
    for key, other in (("neg", "non_neg"), ("non_neg", "neg")):
        if text[key] and not text[other]:
            faults.add(line[key], f"there is a {key} but no {other}. Give both, or neither.")
    words = {key: faults.word(line[key], key, text[key]) for key in ("stereotype", "valence")}
    for key in ("trait", "valence"):
        if words["stereotype"] == PLACEBO and text[key]:
            faults.add(line[key], f"a placebo has no {key}. Remove it, or give another stereotype.")
    plain = re.sub(r"[\s_.-]+", " ", normalize("NFKC", text["trait"]).casefold()).strip()
    return Question(**text | words | {"trait": traits.setdefault(plain, text["trait"])})


def _check_clashes(questions: list[tuple[int, Question]], faults: Faults) -> None:
    traits = {question.trait for _, question in questions}
    first: dict[str, int] = {}
    for start, question in questions:
        if not question.id:
            continue
        if other := first.get(question.id):
            faults.add(
                start, f"duplicate id {question.id!r}, as in {faults.unit} {other}. Rename one."
            )
        first.setdefault(question.id, start)
        # A question without a trait is its own, so the two would be averaged.
        if not question.trait and question.id in traits:
            faults.add(
                start, f"id {question.id!r} is also a trait. Rename it, or give it that trait."
            )


def _check_captions(questions: list[tuple[int, Question]], faults: Faults) -> None:
    for start, question in questions:
        if question.stereotype == PLACEBO:
            continue
        if not question.caption:
            faults.add(start, "this model needs a caption. Add one, such as 'is forgetful'.")
        ends = sorted(q.stereotype for _, q in questions if q.trait and q.trait == question.trait)
        if ends != ["non_old", "old"]:
            faults.add(
                start,
                f"this model chooses between a trait's two ends. Give {question.id!r} a trait with "
                "one question whose stereotype is old, and one whose stereotype is non_old.",
            )
