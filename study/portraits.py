"""Derive the sets of portraits that follow from `faces`, the pools and each set's review.

Run `python -m study.portraits SET POOL...`, where SET is whole, reference, people or fresh.
"""

import sys
import tempfile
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
from agebias.dataset._matching.pipeline import match
from agebias.dataset._questions import DATA
from agebias.dataset._sources.pool import Review, read_pools, read_review

HOME = DATA / "portraits"
FRESH = Path(__file__).parent / "fresh"
SIDE = 448  # the larger photographs' own, at which every picture is measured


def write_whole(pool: Mapping[str, Portrait]) -> None:
    """The pairs of `faces` whose photograph is a large one, and their balance."""
    passed = _passed(HOME / "whole", pool)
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
    passed = [replace(pool[name], columns={}) for name in _passed(HOME / "reference", pool)]
    write_manifest(passed, HOME / "reference/pool.csv")


def write_people(pool: Mapping[str, Portrait]) -> None:
    """As many old as younger people of each race and gender, in an order that mixes them."""
    passed = [
        replace(pool[name], size=224, columns={"race": pool[name].columns["race"]})
        for name in _passed(HOME / "people", pool)
    ]
    passed.sort(key=lambda each: each.sha256)  # a checksum is the lot
    placed = []
    for cell in grouped(passed, lambda each: (each.columns["race"], each.gender)):
        couples = list(zip(*grouped(cell, lambda each: each.age_group), strict=False))
        placed += [(n / len(couples), couple) for n, couple in enumerate(couples)]
    placed.sort(key=lambda place: place[0])
    write_manifest((each for _, couple in placed for each in couple), HOME / "people/pool.csv")


def write_fresh(pool: Mapping[str, Portrait]) -> None:
    """Pairs made as `faces` was. Their review leaves out whatever a stored run had seen."""
    passed = [replace(pool[name], columns={}) for name in _passed(FRESH, pool)]
    left_out = dict.fromkeys(pool.keys() - {each.id for each in passed}, "review")
    with tempfile.TemporaryDirectory() as out:
        options = {"pairs": 100, "tight": True, "level_sharpness": True}
        match(passed, Path(out), left_out=left_out, review=FRESH / "review.csv", **options)
        for name in ("manifest.csv", "balance.csv", "balance.md"):
            write_atomically(FRESH / name, Path(out, name).read_bytes())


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


def _passed(folder: Path, pool: Mapping[str, Portrait]) -> list[str]:
    reviews = read_review(folder / "review.csv", pool)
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


SETS = {
    "whole": write_whole,
    "reference": write_reference,
    "people": write_people,
    "fresh": write_fresh,
}

if __name__ == "__main__":
    # One at a time, since a photograph may be in two pools. Its row with more columns counts.
    found = [each for name in sys.argv[2:] for each in read_pools([Path(name)])]
    everyone = {each.id: each for each in sorted(found, key=lambda each: len(each.columns))}
    SETS[sys.argv[1]](everyone)
