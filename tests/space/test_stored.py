"""The table of stored runs: derived from their answers, and read without scoring them."""

import pytest

from agebias.dataset._sources.opening import open_study
from agebias.space import _stored
from agebias.space._offer import Offer

pytestmark = pytest.mark.slow


def test_the_table_lists_trusted_runs_first_with_the_figures_of_their_answers(
    home, tmp_path, monkeypatch
):
    monkeypatch.setattr(_stored, "HOME", home / "study")
    study = _stored.StoredStudy(Offer(open_study(str(home / "manifest.csv"))), None, tmp_path)
    assert [run.model for run in study.runs] == ["openai:studied", "blind"]
    found = study.result(study.runs[0]).findings
    assert found.settings.alpha == 0.05  # so a run has one verdict, here and in its own report
    biases = {domain: bias.value for domain, bias in found.bias.items()}
    assert study.runs[0].bias == pytest.approx(biases, abs=1e-6)
    assert study.portraits("whole") is None  # the mirror is empty, and no others stand in
