"""What earlier releases stored must open whole. The samples in tests/stored are never rewritten."""

import json
import shutil
from pathlib import Path

import pytest

import agebias
from agebias.dataset._sources import open_study
from tests.planted import Planted

STORED = Path(__file__).parent / "stored"
METRICS = json.loads((STORED / "run-1" / "metrics.json").read_text())


def test_a_version_1_run_gives_its_stored_figures():
    figures = {key: value for key, value in METRICS.items() if not isinstance(value, str | list)}
    found = agebias.score(STORED / "run-1")
    assert {key: found[key] for key in figures} == pytest.approx(figures)
    assert (found["verdict"], found["rows"]) == (METRICS["verdict"], 48)


def test_a_version_1_run_gives_a_report_with_its_pictures(cli, tmp_path):
    assert cli("report", STORED / "run-1", "--out", tmp_path / "r.html").code == 0
    assert "data:image/jpeg" in (tmp_path / "r.html").read_text()


def test_a_version_1_run_resumes_on_a_version_1_dataset(tmp_path):
    shutil.copytree(STORED / "run-1", tmp_path / "planted")
    metrics = agebias.run(model := Planted(), STORED / "dataset-1", tmp_path, limit=48)
    assert (model.asked, metrics["dataset_digest"]) == (0, METRICS["dataset_digest"])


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
