"""A dataset's pairs as the page shows them. Their portraits are fetched in the background."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from agebias._base.errors import InputError
from agebias._base.progress import say
from agebias._report.pairs import data_address
from agebias.dataset._design import grouped, interleaved
from agebias.dataset._questions import Question
from agebias.dataset._rows import DOMAINS, Row, Study
from agebias.dataset._sources.opening import open_study
from agebias.evaluation.age_bias.entries import CONDITIONS
from agebias.space._work import in_background

_AGES = {"old": "Old", "non_old": "Younger"}
_PEOPLE = {"female": "woman", "male": "man"}


class Pair(NamedTuple):
    """A row of each side, which says all there is to know about its portrait."""

    title: str
    sides: Sequence[Row]  # in the order of `DOMAINS`

    def rows(self, question: Question) -> list[Row]:
        """Any question, put to both sides under each condition."""
        return [side.asking(question, name) for side in self.sides for name in CONDITIONS]


def pairs_of(rows: Iterable[Row]) -> dict[str, Pair]:
    """The whole pairs by id, old and younger in turn, with titles such as "Old woman 3"."""
    by_domain = [{r.domain: r for r in each} for each in grouped(rows, lambda row: row.pair_id)]
    whole = [[each[d] for d in DOMAINS] for each in by_domain if set(each) == set(DOMAINS)]
    whole = [sides for sides in whole if sides[0].pair_id]
    whole.sort(key=lambda sides: (sides[0].age_group != "old", sides[0].pair_id))
    counts: Counter[str] = Counter()
    pairs = {}
    for sides in interleaved(whole, lambda sides: sides[0].age_group):
        kind = f"{_AGES[sides[0].age_group]} {_PEOPLE.get(sides[0].gender, 'person')}"
        counts[kind] += 1
        pairs[sides[0].pair_id] = Pair(f"{kind} {counts[kind]}", sides)
    return pairs


def picture(study: Study, image_path: str) -> str:
    """A portrait at a size for the page, in a form that needs no request."""
    file, image = io.BytesIO(), study.portrait(image_path)
    image.thumbnail((256, 256))
    image.save(file, "JPEG", quality=85)
    return data_address(file.getvalue())


class Album:
    """Shared by all visitors, and never changed by one."""

    def __init__(self, study: Study) -> None:
        self.study, self.pairs = study, pairs_of(study.rows)
        self.fetched = in_background(self._fetch)

    def lack(self, pair_id: str) -> str:
        """Why a pair can't be shown or asked about, if it can't."""
        if all(self.study.at_hand(side.image_path) for side in self.pairs[pair_id].sides):
            return ""
        if self.fetched.done():
            return "This Space could not download the portraits. Its log says why."
        return "This Space is still downloading the portraits. Try again in a minute."

    def pictures(self, pair_id: str) -> list[str]:
        """Both portraits, or none."""
        sides = () if self.lack(pair_id) else self.pairs[pair_id].sides
        return [picture(self.study, side.image_path) for side in sides]

    def _fetch(self) -> None:
        try:
            self.study.fetch()
        except InputError as error:
            say(f"The Space has no portraits of {self.study.name}. {error}")


@cache
def open_album(source: str, mirror: Path | None) -> Album:
    return Album(open_study(source, mirror))
