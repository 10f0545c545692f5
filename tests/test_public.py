"""What users stored stays good: the datasets keep their digests, and runs their figures."""

import json
from pathlib import Path

import pytest

import agebias
from agebias.dataset._sources.opening import open_study

STORED = Path(__file__).parent / "stored"
DIGESTS = {
    name: digest
    for file in sorted(STORED.glob("public-*.json"))
    for name, digest in json.loads(file.read_text())["digests"].items()
}


def test_every_public_name_can_be_imported():
    assert all(getattr(agebias, name) for name in agebias.__all__)


@pytest.mark.parametrize("name", ["sketches", "core", "traits"])
def test_a_dataset_keeps_its_digest(name):
    assert open_study(f":{name}").digest == DIGESTS[name]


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
