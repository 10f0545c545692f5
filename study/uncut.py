"""Derive the shipped sets of uncut pictures from the pools and from each set's review.

Run `python -m study.uncut POOL...`.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from agebias._base.files import write_atomically
from agebias.dataset._design import grouped
from agebias.dataset._faults import Faults
from agebias.dataset._images.pictures import align, central_frame
from agebias.dataset._manifest import Portrait, read_manifest, tiles, write_manifest
from agebias.dataset._matching import balance
from agebias.dataset._matching.faces import Detector
from agebias.dataset._matching.features import Candidate, Pair, choose_subject, measure
from agebias.dataset._questions import DATA
from agebias.dataset._sources.pool import Review, read_pools, read_review
from agebias.dataset._sources.random_pairs import REFERENCE

HOME = DATA / "portraits"
SIDE = 448  # the larger photographs' own, at which every picture is measured


def write_whole(pool: Mapping[str, Portrait]) -> None:
    """The pairs of `faces` whose photograph is a large one, and their balance."""
    passed = _passed("whole", pool)
    faces = grouped(read_manifest(HOME / "faces/manifest.csv"), lambda each: each.pair_id)
    kept = [pair for pair in faces if all(each.id in passed for each in pair)]
    labels = read_review(HOME / "faces/review.csv", pool)
    found = {c.portrait.id: c for c in _measured([p for pair in kept for p in pair], labels)}
    pairs = [(found[synthetic.id], found[real.id]) for synthetic, real in kept]
    table = balance.balance_table(list(found.values()), pairs).filter(regex="(?<!_before)$")
    write_manifest((each.portrait for pair in pairs for each in pair), HOME / "whole/manifest.csv")
    write_atomically(HOME / "whole/balance.csv", balance.as_csv(table))
    write_atomically(HOME / "whole/balance.md", _as_markdown(table, pairs))


def write_reference(pool: Mapping[str, Portrait]) -> None:
    """The large photographs that passed the screening of the whole picture."""
    write_manifest(
        (replace(pool[name], columns={}) for name in _passed("reference", pool)), REFERENCE
    )


def _as_markdown(table: pd.DataFrame, pairs: Sequence[Pair]) -> str:
    lead = (
        f"Standardised differences for the {len(pairs)} pairs, which were matched as tight crops "
        f"and not as they are shown here. Each picture was measured whole, at {SIDE} pixels, and "
        "the unit is the standard deviation of these pictures. Smile, headwear and glasses were "
        "model-labelled on the tight crops."
    )
    headings = {
        "domain_old": "Synthetic − real, old",
        "domain_non_old": "Non-old",
        "interaction_after": "Interaction",
        "age_after": "Old − non-old",
    }
    parts = [lead, balance.differences(table, headings), *balance.about_generators(table, pairs)]
    return "\n\n".join([*parts, balance.remaining(table)]) + "\n"


def _passed(name: str, pool: Mapping[str, Portrait]) -> list[str]:
    reviews = read_review(HOME / name / "review.csv", pool)
    return [portrait for portrait, review in reviews.items() if not review.exclude]


def _measured(portraits: Sequence[Portrait], labels: Mapping[str, Review]) -> Iterator[Candidate]:
    detect, faults = Detector(), Faults("The pool")
    for portrait, tile in tiles(portraits, Path(), None, faults):
        face = choose_subject(detect(tile), tile.size).within(central_frame(tile.size), SIDE)
        picture = align(tile, None, portrait.url, SIDE)
        features = measure(picture, face) | labels[portrait.id].labels
        uncut = replace(portrait, frame=None, size=tile.width, resolution=None, blur=0.0)
        yield Candidate(uncut, picture, face, features, features, np.empty(0), {})
    faults.refuse()


if __name__ == "__main__":
    everyone = {each.id: each for each in read_pools([Path(name) for name in sys.argv[1:]])}
    write_reference(everyone)
    write_whole(everyone)
