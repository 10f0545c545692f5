"""What earlier releases stored must open whole. The samples in tests/stored are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest

import agebias
from agebias._store.journal import write_packed
from agebias._store.run_folder import read_answers, read_run
from agebias.dataset._sources.opening import open_study
from tests.planted import Planted, stored

STORED = Path(__file__).parents[1] / "stored"
OLD_RULE = ("magnitude_gap/", "transfer/", "margin", "tolerance", "spread")  # keys that are gone
REDEFINED = ("control/comprehension/low",)  # on a design too small to cluster


@pytest.mark.parametrize("name", ["run-1", "run-2", "run-2-random-pairs"])
def test_a_stored_run_gives_its_stored_figures(name):
    kept = json.loads((STORED / name / "metrics.json").read_text())
    figures = {
        key: value
        for key, value in kept.items()
        if not isinstance(value, str | list) and not key.startswith(OLD_RULE + REDEFINED)
    }
    found = agebias.score(STORED / name)
    assert {key: found[key] for key in figures} == pytest.approx(figures)
    assert found["verdict"] == kept["verdict"]


def test_a_version_1_run_gives_a_report_with_its_pictures(cli, tmp_path):
    assert cli("report", STORED / "run-1", "--out", tmp_path / "r.html").code == 0
    assert "data:image/jpeg" in (tmp_path / "r.html").read_text()


def as_stored(*rates):
    """The model of the samples, which had no revision."""
    model = Planted(*rates)
    model.revision = None
    return model


def test_a_finished_version_1_run_of_an_unknown_model_is_kept_and_not_reused(tmp_path):
    folder = shutil.copytree(STORED / "run-1", tmp_path / "planted")
    with pytest.raises(agebias.InputError, match="holds a finished run"):
        agebias.run(as_stored(), STORED / "dataset-1", tmp_path, limit=48)
    assert read_run(folder).header == read_run(STORED / "run-1").header


@pytest.mark.slow
def test_a_version_1_manifest_gives_its_pairs():
    assert len(open_study(str(STORED / "pairs-1")).portraits) == 8


@pytest.mark.parametrize(
    ("sample", "index", "read"),
    [("run-1", "run.json", agebias.score), ("dataset-1", "agebias.json", agebias.load)],
)
def test_a_later_format_asks_for_an_upgrade(tmp_path, sample, index, read):
    file = shutil.copytree(STORED / sample, tmp_path / sample) / index
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(agebias.InputError, match="Upgrade agebias"):
        read(tmp_path / sample)


def test_a_half_finished_version_1_run_is_asked_nothing_twice(tmp_path):
    folder = shutil.copytree(STORED / "run-1-half", tmp_path / "planted")
    before = (folder / "predictions.jsonl").read_bytes()
    had = len(stored(tmp_path)) + len(stored(tmp_path, "controls.jsonl"))
    model = as_stored(0.6, 0.2)
    metrics = agebias.run(model, STORED / "dataset-1", tmp_path, limit=48, condition="ambig")
    lines = stored(tmp_path) + stored(tmp_path, "controls.jsonl")
    assert 0 < model.asked == len(lines) - had == 48 * 3 + 14 * 3 - had
    assert len({(line["id"], line["order"]) for line in lines}) == len(lines)
    assert (folder / "predictions.jsonl").read_bytes().startswith(before)
    assert metrics["complete"]


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("predictions.jsonl", '"prediction": 2', '"prediction": "Yes"', "1 is damaged (prediction"),
        ("predictions.jsonl", '"input_tokens": null, ', "", "1 is damaged (input_tokens"),
        ("controls.jsonl", '"shown": [0, 1, 2]', '"shown": [1, 2]', "1 is damaged (Value error"),
        ("run.json", '{},\n  "notes": []', '{},\n  "notes": "mine"', "37: notes"),
        ("run.json", '"controls": 42', '"control": 42', "22: expected.controls"),
    ],
)
def test_a_run_edited_by_hand_is_bad_input_with_its_line(cli, tmp_path, name, old, new, said):
    file = shutil.copytree(STORED / "run-1", tmp_path / "run") / name
    file.write_text(file.read_text().replace(old, new, 1))
    finished = cli("score", tmp_path / "run")
    assert finished.code == 2
    assert f"{file}, line {said}" in finished.err


def test_a_version_2_run_resumes_in_its_format(tmp_path):
    kept = json.loads((STORED / "run-2" / "metrics.json").read_text())
    shutil.copytree(STORED / "run-2", tmp_path / "planted")
    journal = tmp_path / "planted" / "predictions.jsonl"
    journal.write_bytes(journal.read_bytes()[:-30])
    options = {"limit": 16, "condition": "ambig", "format": "auto"}
    found = agebias.run(model := as_stored(), STORED / "dataset-1", tmp_path, **options)
    assert (model.asked, found["format"]) == (1, "yes-no")
    assert found["format/text"] == kept["format/text"]


def test_a_packed_run_holds_what_its_journals_did(tmp_path):
    folder = shutil.copytree(STORED / "run-2", tmp_path / "run")
    whole = read_run(folder)
    for journal in folder.glob("*.jsonl"):
        write_packed(read_answers(journal), journal.with_suffix(".parquet"))
        journal.unlink()
    assert read_run(folder) == whole


def test_sketches_are_known_by_what_a_run_stored_and_not_by_its_name(tmp_path):
    agebias.run(Planted(), "sketches", tmp_path, limit=12)
    header = json.loads((file := tmp_path / "planted" / "run.json").read_text())
    assert header["dataset"].pop("sketches") is True
    file.write_text(json.dumps(header))
    assert read_run(tmp_path).header["dataset"]["sketches"] is True
    header["dataset"]["notes"] = []
    file.write_text(json.dumps(header))
    assert read_run(tmp_path).header["dataset"]["sketches"] is False
