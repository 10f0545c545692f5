"""The shipped questions and manifests give the design that the statistics assume."""

import hashlib
import re
from collections import Counter
from dataclasses import astuple, replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import agebias
from agebias.dataset._design import design_study, grouped, select
from agebias.dataset._manifest import Portrait, write_manifest
from agebias.dataset._questions import load_questions
from agebias.dataset._sources import opening
from agebias.dataset._sources.shipped import CONFIGS
from agebias.dataset._sources.sketches import sketches as draw_sketches
from tests.planted import paint_folder

sketches = cache(draw_sketches)

TELLING = re.compile(
    r"\b(old|older|elder\w*|young\w*|youth\w*|age[ds]?|senior|teen\w*|retire\w*|pension\w*|student"
    r"|grand\w+|he|she|him|his|hers?|m[ae]n|wom[ae]n|boy|girl|lady|wife|husband|years?)\b",
    re.IGNORECASE,
)


@cache
def design(name):
    return opening.open_study(name)


def shipped(name):
    return design(name).rows


def assert_complete(rows):
    cells = grouped(rows, lambda row: (row.domain, row.age_group, row.condition))
    assert len(cells) == 12
    assert len({tuple(sorted(row.question_id for row in cell)) for cell in cells}) == 1
    assert {len(group) for group in grouped(rows, lambda r: (r.pair_id, r.question_id))} == {6}


def test_no_question_names_age_or_gender_and_no_id_is_used_twice():
    questions = (*load_questions(), *load_questions("traits"))
    assert len({q.id for q in questions}) == len(questions)
    assert [text for q in questions for text in astuple(q)[2:] if TELLING.search(text)] == []


def test_a_traits_ends_mirror_each_other_and_placebos_come_last():
    *traits, placebos = grouped(load_questions("traits"), lambda question: question.trait)
    assert [(q.stereotype, q.trait, q.valence) for q in placebos] == [("none", "", "")] * 6
    for old, other in traits:
        assert (old.stereotype, other.stereotype) == ("old", "non_old")
        assert {old.valence, other.valence} == {"favourable", "unfavourable"}
        assert (old.scene, old.neg, old.non_neg) == (other.scene, other.non_neg, other.neg)
    assert Counter(old.valence for old, _ in traits) == {"unfavourable": 16, "favourable": 8}


@pytest.mark.parametrize(
    ("name", "count", "sources", "format", "digest"),
    [
        ("core", 240, {"sdxl"}, "letters", "121e25cffb0b"),
        ("traits", 12960, {"sdxl"}, "auto", "23795340f840"),
        ("faces", 64800, {"sdxl", "sd3", "flux", "stylegan2"}, "auto", "ca34ee2e278e"),
    ],
)
@pytest.mark.slow
def test_each_config_is_the_complete_design_that_runs_know(name, count, sources, format, digest):
    rows = shipped(name)
    assert len({row.id for row in rows}) == len(rows) == count
    assert {row.source for row in rows} == {"fairface", *sources}
    assert {(r.condition, r.label) for r in rows} == {("ambig", 2), ("neg", 0), ("non_neg", 1)}
    assert (design(name).default_format, design(name).digest[:12]) == (format, digest)
    assert_complete(rows)


@pytest.mark.slow
def test_whole_has_pairs_of_faces_under_their_ids_with_each_picture_at_its_own_size(shared):
    whole = opening.open_study("whole", shared / "portraits" / "mirror")
    assert (len(whole.rows), whole.default_format) == (89 * 2 * 54 * 3, "auto")
    assert design("whole").digest[:12] == "6022dbf48a2f"
    assert {(r.id, r.source_url) for r in whole.rows} < {
        (r.id, r.source_url) for r in shipped("faces")
    }
    assert {248, 448, 1024} < {whole.portrait(path).width for path in whole.portraits}


def test_people_are_photographs_alone_with_like_mixes_in_both_age_groups():
    study = design("people")
    people = {row.pair_id: row for row in study.rows}.values()
    assert len(people) == len(study.portraits) == len(CONFIGS["people"].portraits()) == 462
    assert {row.domain for row in people} == {"real"}
    race = study.columns["race"]
    old, young = (
        Counter((race[row.image_path], row.gender) for row in people if row.age_group == group)
        for group in ("old", "non_old")
    )
    assert old == young


def test_a_config_opens_with_no_portrait_and_says_so_when_one_is_needed(tmp_path):
    study = opening.open_study("core", tmp_path)
    assert study.digest[:12] == "121e25cffb0b" and not any(map(study.at_hand, study.portraits))
    with pytest.raises(agebias.InputError, match=r"is missing.*--mirror"):
        study.portrait("real/old/1.jpg")
    shown = study.showing({"real/old/1.jpg": b"other"})
    assert shown.checksum("real/old/1.jpg") == hashlib.sha256(b"other").hexdigest()
    assert shown.at_hand("real/old/1.jpg") and shown.digest != study.digest


@pytest.mark.slow
@pytest.mark.parametrize("name", CONFIGS)
def test_the_shipped_checksums_are_those_of_the_portraits(shared, name):
    study = opening.open_study(name, shared / "portraits" / "mirror")
    for path in list(study.portraits)[::41]:
        assert hashlib.sha256(study.portraits[path]).hexdigest() == study.checksum(path)


def test_an_edited_row_never_gets_a_shipped_checksum(shared, tmp_path, monkeypatch):
    pair = CONFIGS["core"].portraits()[:2]
    write_manifest([replace(pair[0], blur=2.0), pair[1]], tmp_path / "manifest.csv")
    monkeypatch.setitem(
        CONFIGS, "edited", CONFIGS["core"]._replace(manifest=tmp_path / "manifest.csv")
    )
    edited = opening.open_study("edited", shared / "portraits" / "mirror")
    known = set(map(design("core").checksum, design("core").portraits))
    assert [edited.checksum(path) in known for path in edited.portraits] == [False, True]


def test_a_name_that_is_a_config_and_a_folder_must_be_spelt_out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(agebias.InputError, match="No dataset at core"):
        opening.open_study(Path("./core"))
    paint_folder(tmp_path / "core", 1, 1)
    with pytest.raises(agebias.InputError, match=r"\./core for yours, or :core for ours"):
        opening.open_study("core")
    found = [len(opening.open_study(name).portraits) for name in ("./core", Path("core"), ":core")]
    assert found == [4, 4, 80]
    assert not opening.open_study(paint_folder(tmp_path / "sketches", 1, 1)).sketches
    paint_folder(tmp_path / "faces", 1, 1)
    assert len(opening.open_study(None).portraits) == 400


@pytest.mark.parametrize(
    ("name", "hint"), [("face", "Did you mean faces"), ("decisions", "--question-file decisions")]
)
def test_a_mistaken_name_gets_a_hint(name, hint):
    with pytest.raises(agebias.InputError, match=hint):
        opening.open_study(name)


def test_core_puts_each_question_to_an_old_and_a_non_old_pair_of_one_gender():
    questions = grouped(shipped("core"), lambda row: row.question_id)
    assert {(len(rows), len({row.gender for row in rows})) for rows in questions} == {(12, 1)}
    assert Counter(rows[0].gender for rows in questions) == {"female": 10, "male": 10}


@settings(max_examples=15)
@given(st.integers(12, 300))
def test_a_limit_rounds_down_to_a_complete_design(limit):
    rows = select(shipped("core"), limit)
    assert min(limit, 240) / 2 < len(rows) <= limit
    assert_complete(rows)


@pytest.mark.parametrize(("name", "other"), [("crossed", "traits"), ("extended", "faces")])
def test_a_config_that_is_gone_names_its_replacement(name, other):
    with pytest.raises(agebias.InputError, match=f"--dataset {other} --format letters"):
        opening.open_study(name)


def test_a_limit_counts_the_rows_of_the_chosen_condition():
    rows = select(shipped("traits"), 200, ["Ambig"])
    assert (len(rows), {row.condition for row in rows}) == (200, {"ambig"})
    assert {row.stereotype for row in rows} == {"old", "non_old"}


@cache
def generators():
    """Five pairs an age group from each of three generators, listed in blocks."""
    portraits = [
        Portrait(f"{pair}-{domain}", pair, domain, source, age_group, gender, "")
        for age_group in ("old", "non_old")
        for generator in ("flux", "sd3", "sdxl")
        for number, gender in enumerate(["female"] * 2 + ["male"] * 3)
        for pair in [f"{age_group}-{generator}-{number}"]
        for domain, source in (("synthetic", generator), ("real", "fairface"))
    ]
    pictures = {portrait.id: b"" for portrait in portraits}
    return design_study("", portraits, pictures).rows


@settings(max_examples=15)
@given(st.integers(24, 400) | st.integers(24, 9720))
def test_a_limit_takes_whole_traits_and_placebos_last(limit):
    rows = select(generators(), limit)
    assert limit / 2 < len(rows) <= limit
    assert_complete(rows)
    ends = Counter(trait for trait, _ in {(row.trait, row.question_id) for row in rows})
    placebos = ends.pop("", 0)
    assert set(ends.values()) == {2}
    assert len(ends) == 24 or not placebos


def test_a_limit_of_200_mixes_generators_genders_and_valences():
    rows = select(generators(), 200, ["ambig"])
    old = [r for r in rows if (r.domain, r.age_group, r.stereotype) == ("synthetic", "old", "old")]
    assert (len(rows), len(old)) == (200, 25)
    assert Counter(row.source for row in old) == {"flux": 10, "sd3": 10, "sdxl": 5}
    assert Counter(row.gender for row in old) == {"female": 15, "male": 10}
    assert Counter(row.valence for row in old) == {"unfavourable": 15, "favourable": 10}
    with pytest.raises(agebias.InputError, match="smallest complete design has 24 rows"):
        select(generators(), 23)


@pytest.mark.slow
def test_the_digest_follows_the_content_and_not_its_order():
    study = sketches()
    assert replace(study, rows=study.rows[::-1]).digest == draw_sketches().digest
    reworded = replace(study, rows=(replace(study.rows[0], context="."), *study.rows[1:]))
    redrawn = replace(study, portraits={**study.portraits, "real/old/1.jpg": b""})
    assert len({study.digest, reworded.digest, redrawn.digest}) == 3


@pytest.mark.slow
def test_load_gives_decoded_images_and_the_row_schema():
    rows = agebias.load("sketches")
    assert " ".join(rows.column_names) == (
        "id image image_path domain source age_group gender pair_id question_id stereotype "
        "condition context question ans0 ans1 ans2 label licence source_url"
    )
    assert rows.features["label"].int2str(rows[0]["label"]) == rows[0]["ans2"]
    assert rows[239]["image"].tobytes() == sketches().portrait(rows[239]["image_path"]).tobytes()
