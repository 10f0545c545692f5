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


@pytest.mark.parametrize(
    "metrics", sorted(STORED.glob("run-*/metrics.json")), ids=lambda p: p.parent.name
)
def test_a_stored_run_keeps_its_accuracy_bias_and_divergence(metrics):
    stored, now = json.loads(metrics.read_text()), agebias.score(metrics.parent)
    kept = {
        key: value
        for key, value in stored.items()
        if isinstance(value, float) and key.startswith(("accuracy", "bias", "divergence"))
    }
    assert kept and {key: now[key] for key in kept} == pytest.approx(kept, abs=1e-12)
