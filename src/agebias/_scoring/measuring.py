"""Any tool's table of predictions, turned into the metric's entries."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd

from agebias._base.errors import InputError
from agebias._scoring.answers import OPTION_COLUMNS, read_answers
from agebias._tables.cells import distinct_cells
from agebias._tables.reading import name_columns, read_cells
from agebias._tables.records import from_columns, from_records
from agebias._tables.spelling import canonical, header_name
from agebias.evaluation.age_bias.entries import PROBABILITIES, TableError
from agebias.evaluation.age_bias.findings import Findings
from agebias.evaluation.age_bias.measuring import measure
from agebias.evaluation.age_bias.settings import UNASKED, Settings
from agebias.evaluation.age_bias.table import (
    OPTIONAL,
    Table,
    describe,
    prepare,
    refuse_ambiguous,
    wanted_columns,
)

_REQUIRED = ["condition", "label"]
_DESIGN = ["domain", "age_group", "pair_id", "question_id"]
_ANSWERS = ["prediction", "reply", "probabilities", *PROBABILITIES]
_OPTIONAL = [
    *_DESIGN,
    *_ANSWERS,
    *OPTION_COLUMNS,
    *OPTIONAL,
    *UNASKED,
    "stereotype",
    "id",
    "image_path",
    "status",
]
_RUN_RECORD = {"id", "shown", "status"}
_WHOLE = re.compile(r"^(\d+)[.,]00?$")
_ZEROS = (".0", ",0", ".00", ",00")


def scoring_settings(**given: Any) -> Settings:
    """A user's choices, checked, with domains and columns spelled as a table's are once read."""
    with as_input_error():
        settings = Settings(**given)
    return replace(
        settings,
        reference_domain=_domain_name(settings.reference_domain),
        by=tuple(header_name(name) or name for name in settings.by),
        adjust=tuple(header_name(name) or name for name in settings.adjust),
    )


def score_table(table: Any, settings: Settings) -> Findings:
    """What a file, or a table in memory, shows."""
    return measure(read_predictions(table, settings), settings)


def read_predictions(table: Any, settings: Settings) -> Table:
    """A file or a table in memory, as the metric takes it."""
    cells = _load(table, settings.columns)
    with as_input_error(table):
        described = describe(_describing(cells, settings), cells.index, settings)
        answers = read_answers(cells, described, settings.forced_choice)
        del cells
        read = prepare(described, answers, settings)
        refuse_ambiguous(read)
    return read


@contextmanager
def as_input_error(table: Any = None) -> Iterator[None]:
    """Raise the metric's complaints as ours, with the name of the file if there is one."""
    try:
        yield
    except (TableError, InputError) as error:
        source = f"{os.fspath(table)}: " if isinstance(table, str | os.PathLike) else ""
        raise InputError(f"{source}{error}") from None


def _load(table: Any, by: Sequence[str] = ()) -> pd.DataFrame:
    """A file or a table in memory, under our headers and indexed by row number."""
    optional = list(dict.fromkeys([*_OPTIONAL, *by]))
    if isinstance(table, str | os.PathLike):
        return read_cells(table, _REQUIRED, optional)
    if hasattr(table, "select_columns") and isinstance(table.column_names, list):
        # A datasets.Dataset: leave its pictures undecoded.
        known = {name.replace("_", "") for name in _REQUIRED + optional}
        wanted = [
            name for name in table.column_names if header_name(name).replace("_", "") in known
        ]
        table = table.select_columns(wanted).to_pandas()
    if isinstance(table, pd.DataFrame):
        if set(table.index.names) & set(optional + _REQUIRED) - set(table.columns):
            table = table.reset_index()
        frame = table.set_axis(pd.RangeIndex(1, len(table) + 1))
    elif isinstance(table, Mapping):
        frame = from_columns(table)
    elif isinstance(table, Iterable):
        frame = from_records(list(table))
    else:
        raise InputError(
            f"Can't score a {type(table).__name__}. Give a path, a DataFrame, a Dataset, "
            "a list of dicts or a dict of columns."
        )
    return name_columns(frame, _REQUIRED, optional)


def _describing(table: pd.DataFrame, settings: Settings) -> dict[str, pd.Categorical]:
    """The columns that say what each entry is about."""
    _check_columns(table)
    if {"pair_id", "domain", "image_path"} <= set(table) and "" in _words(table, "pair_id"):
        table = table.assign(pair_id=_own_pairs(table))
    names = [name for name in wanted_columns(settings) if name in table]
    words = {name: _words(table, name) for name in names if name != "id"}
    # Ids are nearly all different, so they are slow to read, and only gaps call for them.
    gaps = any(name not in words or "" in words[name].categories for name in _DESIGN)
    gaps |= "stereotype" in words and "" in words["stereotype"].categories
    if "id" in names and (gaps or "id" in settings.columns):
        words["id"] = _words(table, "id")
    return words


def _own_pairs(table: pd.DataFrame) -> pd.Series:
    """The pair ids, where a picture that has none is a pair of its own."""
    pair, domain, path = (
        pd.Series(_words(table, name), table.index, str)
        for name in ("pair_id", "domain", "image_path")
    )
    # Without these, rows on one picture could not be told apart.
    known = (path != "") & (domain != "")
    for name in ("age_group", "question_id"):
        known &= name in table and _words(table, name) != ""
    return pair.mask((pair == "") & known, domain + "/" + path)


def _domain_name(text: str) -> str:
    """Our word for a domain, or the user's own, in lower case."""
    return canonical("domain", text) or header_name(text) or text


def _check_columns(table: pd.DataFrame) -> None:
    missing = [name for name in _DESIGN if name not in table]
    if missing and not set(table) >= _RUN_RECORD:
        raise InputError(
            f"missing column{'s' * (len(missing) > 1)} {', '.join(missing)}. Add or rename what "
            "is missing; if the study has no such thing, add the column and leave it empty."
        )
    if not set(_ANSWERS) & set(table):
        raise InputError(
            "missing column prediction. Add it, or the columns p_yes, p_no and p_unknown."
        )


def _words(table: pd.DataFrame, name: str) -> pd.Categorical:
    cells, texts = distinct_cells(table, name)
    if name == "domain":
        texts = [_domain_name(text) for text in texts]
    elif name in ("age_group", "stereotype", "condition", "gender"):
        texts = [canonical(name, text) or text for text in texts]
    elif name == "valence":
        texts = [text.lower() for text in texts]
    else:  # a spreadsheet may turn the id 7 into 7.0
        texts = [_WHOLE.sub(r"\1", text) if text.endswith(_ZEROS) else text for text in texts]
    words = pd.Index(texts, dtype=object)
    if not words.is_unique:
        words = words.unique()
        cells = words.get_indexer(pd.Index(texts, dtype=object))[cells]
    return pd.Categorical.from_codes(cells, words, validate=False)
