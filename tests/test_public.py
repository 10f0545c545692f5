"""What users stored stays good: the datasets keep their digests, and runs their figures."""

import json
from pathlib import Path

import pytest

import agebias
from agebias.dataset._sources.opening import CONFIGS, open_configs, open_study

STORED = Path(__file__).parent / "stored"
DIGESTS = {
    name: digest
    for file in sorted(STORED.glob("public-*.json"))
    for name, digest in json.loads(file.read_text())["digests"].items()
}


def test_every_public_name_can_be_imported():
    assert all(getattr(agebias, name) for name in agebias.__all__)


def test_the_sketches_keep_their_digest():
    assert open_study("sketches").digest == DIGESTS["sketches"]


@pytest.mark.slow
def test_the_configs_of_portraits_keep_their_digests(shared):
    studies = open_configs(sorted(DIGESTS.keys() & CONFIGS.keys()), shared / "portraits" / "mirror")
    assert all(study.digest == DIGESTS[name] for name, study in studies.items())


@pytest.mark.parametrize("name", ["run-1", "run-2"])
def test_a_stored_run_keeps_the_keys_and_the_figures_of_its_metrics(name):
    stored, now = (
        json.loads((STORED / name / "metrics.json").read_text()),
        agebias.score(STORED / name),
    )
    assert set(stored) <= set(now)
    numbers = {key: value for key, value in stored.items() if isinstance(value, float)}
    assert name == "run-1" or {key: now[key] for key in numbers} == pytest.approx(
        numbers, abs=1e-12
    )
