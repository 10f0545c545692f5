"""Many records in little memory: a column for each field, and each distinct text once."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from math import isnan
from operator import itemgetter
from typing import Any, cast

import numpy as np
import pandas as pd

from agebias._store.records import Record

SHARES = ["p_yes", "p_no", "p_unknown"]  # the columns of `probabilities`, NaN where it is None
SHOWN = ["shown_a", "shown_b", "shown_c"]  # those of `shown`, -1 where there is no such option
_WHOLE = ("label", "wording", "order", "prediction")
_OPTIONAL = {"letter_mass": float, "cost": float, "input_tokens": int, "output_tokens": int}
_FIELDS = tuple(Record.__annotations__)
_TEXTS = [name for name in _FIELDS if name not in (*_WHOLE, *_OPTIONAL, "probabilities", "shown")]
_AT_ONCE = 2_000  # records that are held as dicts


class Records(Sequence[Record]):
    """Work on ``frame``, in which None is NaN. Each record that is asked for is made afresh."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame

    @classmethod
    def of(cls, records: Iterable[Record]) -> "Records":
        records, blocks = iter(records), [_numbers([])]
        codes = {name: array("i") for name in _TEXTS}
        texts: dict[str, dict[Any, int]] = {
            name: defaultdict(count().__next__, {None: -1}) for name in _TEXTS
        }
        while some := list(islice(records, _AT_ONCE)):
            blocks.append(_numbers(some))
            for name in _TEXTS:
                codes[name].extend(map(texts[name].__getitem__, map(itemgetter(name), some)))
        frame = pd.concat(blocks, ignore_index=True)
        for name in _TEXTS:
            # As objects, since a reply may hold half a surrogate pair, which Arrow's strings can't.
            found = pd.Index(list(texts.pop(name))[1:], dtype=object)
            column = pd.Categorical.from_codes(np.asarray(codes.pop(name)), found)
            frame[name] = column.reorder_categories(found.sort_values())
        return cls(frame)

    def where(self, mask: Any) -> "Records":
        return Records(self.frame[mask].reset_index(drop=True))

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return Records(self.frame.iloc[place].reset_index(drop=True))
        return next(_records(self.frame.iloc[[place]]))

    def __iter__(self) -> Iterator[Record]:
        for start in range(0, len(self), _AT_ONCE):
            yield from _records(self.frame.iloc[start : start + _AT_ONCE])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


def _numbers(records: Sequence[Any]) -> pd.DataFrame:
    shares = [record["probabilities"] or [None] * 3 for record in records]
    shown = [(*record["shown"], -1)[:3] for record in records]
    return pd.DataFrame(
        {
            **{name: np.array([r[name] for r in records], np.int32) for name in _WHOLE},
            **{name: np.array([r[name] for r in records], float) for name in _OPTIONAL},
            **dict(zip(SHARES, np.array(shares, float).reshape(-1, 3).T, strict=True)),
            **dict(zip(SHOWN, np.array(shown, np.int8).reshape(-1, 3).T, strict=True)),
        }
    )


def _records(frame: pd.DataFrame) -> Iterator[Record]:
    cells: dict[str, list[Any]] = {name: frame[name].tolist() for name in _WHOLE}
    for name in _TEXTS:
        cells[name] = [text if isinstance(text, str) else None for text in frame[name].tolist()]
    for name, kind in _OPTIONAL.items():
        cells[name] = [None if isnan(value) else kind(value) for value in frame[name].tolist()]
    shares, shown = frame[SHARES].to_numpy().tolist(), frame[SHOWN].to_numpy().tolist()
    cells["probabilities"] = [None if isnan(each[0]) else each for each in shares]
    cells["shown"] = [[label for label in each if label >= 0] for each in shown]
    for values in zip(*map(cells.__getitem__, _FIELDS), strict=True):
        yield cast(Record, dict(zip(_FIELDS, values, strict=True)))
