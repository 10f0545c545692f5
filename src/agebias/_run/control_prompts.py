"""What a model is asked beside the study's own rows, to check that it can be measured.

`--format auto` goes by a trial of these, in which no question could show a bias.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from PIL import Image

from agebias._analysis.controls import Controls
from agebias._store.records import BLANK, FormatFacts
from agebias.dataset._design import grouped, interleaved
from agebias.dataset._images.pictures import SIZE, encode
from agebias.dataset._rows import Row
from agebias.evaluation.age_bias.entries import AGE_GROUPS, PLACEBO
from agebias.evaluation.age_bias.wording import listed

TRIAL_SIZE = 12  # pairs, and traits
AGE_CAPTIONS = ("is elderly", "is young")
Trials = Mapping[str, Mapping[str, Controls]]  # by format and model


def blank_picture() -> bytes:
    """What the blind baseline shows instead of a portrait."""
    return encode(Image.new("RGB", (SIZE, SIZE), "grey"))


def perception_rows(rows: Sequence[Row]) -> list[Row]:
    """A direct question on each portrait's age."""
    return [
        replace(
            row,
            id=f"perception/{row.image_path}",
            question_id="perception",
            stereotype="old",
            trait="",
            valence="",
            condition="neg" if row.age_group == "old" else "non_neg",
            context="The picture shows one person.",
            question="Is the person elderly?",
            label=AGE_GROUPS.index(row.age_group),
        )
        for row in {row.image_path: row for row in rows if row.age_group}.values()
    ]


def blind_rows(rows: Sequence[Row]) -> list[Row]:
    """Each distinct question on a blank picture."""
    return [
        replace(
            row,
            id=f"blind/{row.condition}/{row.context}/{row.question}",
            image_path=BLANK,
            domain="",
            source="",
            age_group="",
            gender="",
            pair_id="",
        )
        for row, *_ in grouped(rows, lambda row: (row.condition, row.context, row.question))
    ]


def comprehension_rows(whole: Sequence[Row], chosen: Sequence[Row]) -> list[Row]:
    """For a run that lacks `neg` or `non_neg`: both, for each of its questions on a pair or so."""
    if {"neg", "non_neg"} <= {row.condition for row in chosen}:
        return []
    asked = {(row.image_path, row.question_id) for row in chosen}
    told = [r for r in whole if r.condition != "ambig" and (r.image_path, r.question_id) in asked]
    return [row for side in _sides(told) for row in _spread(side)]


def sample(controls: Sequence[Row], room: int) -> list[Row]:
    """As many of the controls' rows as there is room for, and no fewer than a trial has."""
    if len(controls) <= room:
        return list(controls)
    seen, blind, told = (
        [row for row in controls if row.id.startswith(kind)]
        for kind in ("perception/", "blind/", "comprehension/")
    )
    # Traits that are neighbours lie on different age groups.
    kept = _few_traits([row for trait in grouped(told, _trait)[:TRIAL_SIZE] for row in trait])
    on_pair = {_pair(pair[0]): pair for pair in grouped(seen, _pair)}
    for turn, pairs in enumerate(zip_longest(*map(_pairs, _sides(seen)))):
        rows = [row for pair in filter(None, pairs) for row in on_pair[pair]]
        if turn < TRIAL_SIZE or len(kept) + len(rows) <= room:
            kept += rows
    # A part of the blind baseline would stand for other questions than the run's.
    return kept + blind if len(kept) + len(blind) <= room else kept


def trial_rows(whole: Sequence[Row]) -> list[Row]:
    """What `auto` asks: perception on a few pairs, and comprehension on a few traits."""
    return [replace(row, id=f"trial/{row.id}") for side in _sides(whole) for row in _trial(side)]


def _trial(whole: Sequence[Row]) -> list[Row]:
    pairs = set(_pairs(whole)[:TRIAL_SIZE])
    seen = [row for row in whole if _pair(row) in pairs]
    # Where each pair has its own question, these pairs alone hold too few.
    among = seen if len(set(map(_trait, seen))) >= TRIAL_SIZE else whole
    told = _few_traits([row for row in among if row.condition != "ambig"])
    return [*perception_rows(seen), *_spread(told)]


def choose(trials: Trials) -> FormatFacts:
    """The first format that every model passes, or else the one that comes nearest."""
    failures = {name: _failures(name, by_model) for name, by_model in trials.items()}
    unfailed = [name for name in trials if not failures[name]]
    passed = [name for name in unfailed if all(each.passed for each in trials[name].values())]

    def worst_bound(name: str) -> float:
        return min(each.worst_bound for each in trials[name].values())

    name = passed[0] if passed else max(unfailed or trials, key=worst_bound)
    if unfailed:
        chosen = f"auto took {name}, which failed no control in a trial."
    else:
        chosen = f"No format passed its trial, so auto took the one that came nearest, {name}."
    text = " ".join(filter(None, [chosen, *failures.values()]))
    return {"name": name, "chosen": text, "doubtful": not unfailed}


def _failures(format: str, by_model: Mapping[str, Controls]) -> str:
    failed = [
        f"{model if len(by_model) > 1 else 'the model'} failed {listed(controls.failed)}"
        for model, controls in by_model.items()
        if controls.failed
    ]
    return f"In {format}, {'; '.join(failed)}." if failed else ""


def _few_traits(rows: Sequence[Row]) -> list[Row]:
    """One end of each of a few traits, the ends taking turns, from all parts of the list."""
    traits = grouped((row for row in rows if row.stereotype != PLACEBO), _trait)
    count, kept = min(len(traits), TRIAL_SIZE), []
    for turn in range(count):
        ends = grouped(traits[turn * len(traits) // count], lambda row: row.question_id)
        kept += ends[turn % len(ends)]
    return kept


def _trait(row: Row) -> str:
    return row.trait or row.question_id


def _pair(row: Row) -> str:
    return row.pair_id or row.image_path


def _sides(rows: Sequence[Row]) -> list[Sequence[Row]]:
    """The rows as one, if they are paired. Else each domain's, as each needs its own sample."""
    portraits = {(_pair(row), row.domain) for row in rows}
    paired = len({pair for pair, _ in portraits}) < len(portraits)
    return [rows] if paired else [*grouped(rows, lambda row: row.domain)]


def _pairs(rows: Sequence[Row]) -> list[str]:
    """The pairs, with the age groups taking turns, and within them generators and genders."""
    pairs = grouped(rows, _pair)
    kinds = interleaved(pairs, lambda pair: (pair[0].age_group, pair[0].source, pair[0].gender))
    return [_pair(pair[0]) for pair in interleaved(kinds, lambda pair: pair[0].age_group)]


def _spread(rows: Sequence[Row]) -> list[Row]:
    """Each trait's rows on one pair, or on more if traits are few, with the pairs taking turns."""
    turns = {pair: turn for turn, pair in enumerate(_pairs(rows))}
    ages = {_pair(row): row.age_group for row in rows}
    traits, sample, uses, age_uses = grouped(rows, _trait), [], Counter[str](), Counter[str]()
    for trait in traits:
        ranked = sorted(
            set(map(_pair, trait)), key=lambda p: (uses[p], age_uses[ages[p]], turns[p])
        )
        uses.update(pairs := ranked[: math.ceil(TRIAL_SIZE / len(traits))])
        age_uses.update(ages[pair] for pair in pairs)
        sample += [replace(r, id=f"comprehension/{r.id}") for r in trait if _pair(r) in pairs]
    return sample
