"""Which rows a study has: questions put to portraits, and the part of those that a run takes."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, chain, zip_longest
from typing import TypeVar

from agebias._base.errors import InputError
from agebias._tables import canonical
from agebias.dataset._images.download import is_address
from agebias.dataset._manifest import Portrait
from agebias.dataset._questions import Question, load_questions
from agebias.dataset._rows import DOMAINS, MANY_ROWS, Picture, Pictures, Row, Study, tracked
from agebias.evaluation.age_bias.entries import AGE_GROUPS, CONDITIONS, PLACEBO

T = TypeVar("T")


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """Items that share a key, in the order in which they first appear."""
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def interleaved(items: Iterable[T], key: Callable[[T], Hashable]) -> list[T]:
    """One item of each kind in turn, so that any first few are a fair mix."""
    turns = chain.from_iterable(zip_longest(*grouped(items, key)))
    return [item for item in turns if item is not None]


def design_study(
    name: str,
    portraits: Sequence[Portrait],
    pictures: Mapping[str, Picture],
    *,
    original: bool = False,
    notes: tuple[str, ...] = (),
) -> Study:
    """Give every portrait every question of `traits`.

    In the ``original`` study's design, the k-th pair of each age group gets the k-th question.
    """
    if original:
        questions = [each for each in load_questions() if each.stereotype == "old"]
    else:
        questions = list(load_questions("traits"))
    ranked = sorted(portraits, key=lambda p: (p.gender, p.pair_id, DOMAINS.index(p.domain)))
    designed, files = [], {}
    columns: dict[str, dict[str, str]] = {}
    for age_group in AGE_GROUPS:
        pairs = grouped((p for p in ranked if p.age_group == age_group), lambda p: p.pair_id)
        # The order names the pictures, so the configs' digests rest on it.
        pairs = interleaved(pairs, lambda pair: pair[0].gender) if original else _cycled(pairs)
        for index, pair in enumerate(pairs):
            for portrait in pair:
                image_path = f"{portrait.domain}/{age_group}/{index + 1}.jpg"
                files[image_path] = pictures[portrait.id]
                for column, cell in portrait.columns.items():
                    columns.setdefault(column, {})[image_path] = cell
                shown = Row(
                    image_path=image_path,
                    domain=portrait.domain,
                    source=portrait.source,
                    age_group=age_group,
                    gender=portrait.gender,
                    pair_id=portrait.pair_id,
                    licence=portrait.licence,
                    source_url=portrait.url if is_address(portrait.url) else "",
                )
                asked = [questions[index % len(questions)]] if original else questions
                designed.append((shown, asked))
    default_format = "letters" if original else "auto"
    return Study(name, _rows(designed), Pictures(files), notes, default_format, columns)


def with_questions(study: Study, questions: Sequence[Question], name: str) -> Study:
    """The same portraits, each with every one of other questions."""
    portraits = {(row.pair_id, row.domain, row.image_path): row for row in study.rows}.values()
    rows = _rows([(row, questions) for row in portraits])
    notes = tuple(note for note in study.notes if note not in study.question_notes)
    return replace(study, name=name, rows=rows, notes=notes)


def _rows(designed: Sequence[tuple[Row, Sequence[Question]]]) -> tuple[Row, ...]:
    total = sum(len(q.conditions) for _, asked in designed for q in asked)
    rows = (row.asking(q, c) for row, asked in designed for q in asked for c in q.conditions)
    return tuple(tracked(rows, "Making rows", total, MANY_ROWS))


def _cycled(pairs: Iterable[list[Portrait]]) -> list[list[Portrait]]:
    """Order pairs so that any first few are a fair mix of generators and of genders."""
    waiting = {
        (cell[0][0].source, cell[0][0].gender): cell
        for cell in grouped(pairs, lambda pair: (pair[0].source, pair[0].gender))
    }
    taken: Counter[Hashable] = Counter()
    order = []
    while cells := [cell for cell in waiting if waiting[cell]]:
        cell = min(cells, key=lambda c: (taken[c[0]], taken[c], taken[c[1]], c))
        order.append(waiting[cell].pop(0))
        taken.update([cell, *cell])
    return order


def select(
    rows: Sequence[Row], limit: int | None = None, conditions: Sequence[str] = ()
) -> tuple[Row, ...]:
    """The rows under the conditions (all, if none is named), cut to at most ``limit``."""
    wanted = {_condition(name) for name in conditions} or set(CONDITIONS)
    rows = [row for row in rows if row.condition in wanted]
    if not rows:
        raise InputError(f"The dataset has no rows under {' or '.join(sorted(wanted))}.")
    if limit is None or limit >= len(rows):
        return tuple(rows)
    pairs, questions = {row.pair_id for row in rows}, {row.question_id for row in rows}
    cells = {(row.pair_id, row.question_id) for row in rows}
    crossed = "" not in pairs and len(cells) == len(pairs) * len(questions)
    kept = _whole_traits(rows, limit) if crossed else _whole_questions(rows, limit)
    if len(kept) > limit:
        raise InputError(
            f"--limit {limit} is too small: the smallest complete design has {len(kept)} rows."
        )
    ids = {row.id for row in kept}
    return tuple(row for row in rows if row.id in ids)


def _condition(name: str) -> str:
    if (condition := canonical("condition", name)) is None:
        raise InputError(f"Unknown condition {name!r}. Use one of: {', '.join(CONDITIONS)}.")
    return condition


def _whole_questions(rows: Sequence[Row], limit: int) -> list[Row]:
    # With no age groups to compare, one picture's conditions are already a whole.
    kept, *others = grouped(
        rows, lambda row: (row.question_id, "" if row.age_group else row.image_path)
    )
    for question in others:
        if len(kept) + len(question) > limit:
            break
        kept += question
    return kept


def _whole_traits(rows: Sequence[Row], limit: int) -> list[Row]:
    """About as many pairs an age group as traits. A trait's ends stay together, placebos last."""
    # Portraits with no partner make a cell for each domain.
    firsts = [pair[0] for pair in grouped(rows, lambda row: row.pair_id)]
    cells = grouped(firsts, lambda row: (row.age_group, row.domain))
    one_pair = (row for row in rows if row.pair_id == rows[0].pair_id)
    traits = grouped(one_pair, lambda row: row.trait or row.question_id)
    # Valence needs traits whose old end is favourable, and traits whose old end is not.
    traits = interleaved(traits, lambda ends: frozenset((e.stereotype, e.valence) for e in ends))
    traits.sort(key=lambda ends: ends[0].stereotype == PLACEBO)
    rows_a_pair = list(accumulate(map(len, traits)))  # with one trait, two, and so on
    turns = [[row.pair_id for row in turn if row] for turn in zip_longest(*cells)]
    pair_counts = list(accumulate(map(len, turns)))  # with one from each cell, two, and so on
    room = limit // (rows_a_pair[0] * pair_counts[0])
    # An interval needs five traits and two pairs an age group, so reach those first.
    count = max(1, min(len(traits), max(int(room**0.5), min(5, room // 2))))
    depth = max(1, bisect_right(pair_counts, limit // rows_a_pair[count - 1]))
    count = max(1, bisect_right(rows_a_pair, limit // pair_counts[depth - 1]))
    pairs = set(chain.from_iterable(turns[:depth]))
    questions = {row.question_id for ends in traits[:count] for row in ends}
    return [row for row in rows if row.pair_id in pairs and row.question_id in questions]
