"""Findings shows the stored answers, with the portraits or without."""

import pytest

import agebias
from agebias.space._findings_tab import behind
from agebias.space._pairs import open_album
from agebias.space._stored import HOME, stored_runs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run():
    return stored_runs()[0]


def test_a_run_has_the_verdict_and_the_ratio_of_its_own_report(run):
    own = agebias.score(HOME / run.design / run.folder)
    assert run.result.findings.contrast.verdict.text == own["verdict/text"]
    assert run.ratio == pytest.approx([own.ratio.value, own.ratio.low, own.ratio.high], abs=1e-4)


def test_a_trait_has_its_pairs_in_sight_and_quotes_no_context_for_siglip(run, shared):
    album = open_album(":faces", shared / "portraits" / "mirror")
    pages = [behind(run.result, "memory", turn, album) for turn in (0, 1, 50)]
    assert pages[0].count("<img") == 8
    assert pages[1] != pages[0] == pages[2]
    assert "This person is forgetful." in pages[0]
    assert "shopping list" not in pages[0]


def test_without_portraits_a_pair_says_what_it_lacks(tmp_path):
    album = open_album(":faces", tmp_path)
    album.fetched.result()
    assert "could not download the portraits" in album.lack(next(iter(album.pairs)))
