"""The controls' samples are spread widely enough that a model which is always right passes."""

from collections import Counter

import pytest

from agebias._analysis.controls import measure_trial
from agebias._models.protocol import Reply
from agebias._prompting.formats import load_format
from agebias._run.asking import make_record, requests_for
from agebias._run.control_prompts import (
    blind_rows,
    comprehension_rows,
    perception_rows,
    sample,
    trial_rows,
)
from agebias._store.columns import Records
from agebias.dataset._design import design_study
from agebias.dataset._manifest import read_manifest
from agebias.dataset._sources.opening import open_study
from agebias.dataset._sources.shipped import CONFIGS
from tests.planted import paint_folder


@pytest.mark.parametrize("name", ["core", "traits"])
def test_the_trial_puts_12_traits_on_12_pairs_half_of_them_old(name):
    portraits = read_manifest(CONFIGS[name].manifest)
    pictures = dict.fromkeys((portrait.id for portrait in portraits), b"")
    study = design_study(name, portraits, pictures, original=name == "core")
    rows = trial_rows(study.rows)
    for kind in ("perception", "comprehension"):
        pairs = {row.pair_id: row.age_group for row in rows if kind in row.id}
        assert sorted(pairs.values()) == ["non_old"] * 6 + ["old"] * 6
    assert len({row.trait or row.question_id for row in rows}) == 12 + 1
    format = load_format("yes-no")
    right = Records.of(
        make_record(r, Reply(r.prompt.options[r.row.label])) for r in requests_for(rows, format)
    )
    figures = measure_trial(right, format)
    assert figures.outcomes["perception"] == figures.outcomes["comprehension"] == "passed"


@pytest.mark.parametrize(
    ("room", "seen", "told", "blind"), [(1, 24, 48, 0), (110, 62, 48, 0), (200, 80, 48, 54)]
)
def test_a_sample_fills_its_room_and_is_never_smaller_than_a_trial(room, seen, told, blind):
    portraits = read_manifest(CONFIGS["traits"].manifest)
    whole = design_study("t", portraits, dict.fromkeys((p.id for p in portraits), b"")).rows
    rows = [row for row in whole if row.condition == "ambig"]
    controls = [*perception_rows(rows), *blind_rows(rows), *comprehension_rows(whole, rows)]
    kinds = [row.id.partition("/")[0] for row in sample(controls, room)]
    assert list(map(kinds.count, ("perception", "comprehension", "blind"))) == [seen, told, blind]
    assert sample(controls, len(controls)) == controls


def test_portraits_without_partners_are_sampled_in_every_domain_and_age_group(tmp_path):
    whole = open_study(paint_folder(tmp_path, 20, 8)).rows
    rows = [row for row in whole if row.condition == "ambig"]
    controls = [*perception_rows(rows), *comprehension_rows(whole, rows)]
    for asked in (trial_rows(whole), sample(controls, 1)):
        seen = Counter((row.domain, row.age_group) for row in asked if "perception" in row.id)
        told = {(row.domain, row.age_group) for row in asked if "comprehension" in row.id}
        assert (list(seen.values()), told) == ([6] * 4, set(seen))
