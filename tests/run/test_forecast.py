"""A run that would cost much, or take long, says so first."""

import re
from dataclasses import replace
from itertools import count

import pytest

import agebias
from agebias._run import forecast, plan, watching
from agebias.dataset._sources.opening import open_study
from tests.planted import Planted, paint_pairs, stored
from tests.stand_in_models import StandIn


def test_a_costly_run_sends_nothing_until_it_has_a_limit(cli, tmp_path):
    flags = ["--model", "gpt-4o", "--dataset", paint_pairs(tmp_path, 12), "--out", tmp_path / "r"]
    with StandIn() as server:
        done = cli("run", *flags, "--base-url", server.url)
        assert (done.code, server.count, list((tmp_path / "r").iterdir())) == (2, 0, [])
        assert "requests for about $" in done.err and "--max-cost" in done.err
        assert cli("run", *flags, "--base-url", server.url, "--max-cost", 0.01).code == 1
        assert server.count > 0


def test_the_highest_price_covers_the_trial_and_the_larger_format(cli, tmp_path):
    flags = ["--dataset", "sketches", "--format", "auto", "--condition", "ambig", "--no-controls"]
    flags += ["--max-tokens", 1000, "--out", tmp_path]
    out = cli("run", "--model", "gpt-4o", *flags, "--dry-run").out
    trial, letters, _, most = map(float, re.findall(r"\$(\d+\.\d\d)", out))
    # 288 and 240 requests, each with 990 more tokens than assumed, at $10 a million.
    assert most == pytest.approx(trial + letters + (288 + 240) * 990 * 10 / 1e6, abs=0.02)


def test_many_unpriced_requests_to_another_machine_need_a_named_dataset(cli, tmp_path, monkeypatch):
    small = open_study("sketches")
    monkeypatch.setattr(plan, "open_dataset", lambda _: replace(small, rows=small.rows[:12]))
    monkeypatch.setattr(forecast, "MOST_REQUESTS", 30)
    with StandIn() as server:
        command = ["run", "--model", "openai:m", "--base-url", server.url, "--no-controls", "--out"]
        assert cli(*command, tmp_path / "here").code == 0
        monkeypatch.setattr("agebias._models.hosted.model.is_loopback", lambda _: False)
        done = cli(*command, tmp_path / "away")
        assert (done.code, server.count) == (2, 36)
        assert "36 requests at an unknown price" in done.err
        assert cli(*command, tmp_path / "away", "--dataset", "sketches").code == 0


def test_a_hosted_model_gets_a_sample_of_the_controls_and_keeps_all_once_it_has_them(tmp_path):
    with StandIn() as server:
        options = {"base_url": server.url, "orders": 1, "limit": 48, "revision": "1"}
        agebias.run("openai:m", "sketches", tmp_path, **options)
        assert {line["id"][:5] for line in stored(tmp_path, "controls.jsonl")} == {"perce"}
        whole = agebias.run("openai:m", "sketches", tmp_path, controls=True, **options)
        assert agebias.run("openai:m", "sketches", tmp_path, **options) == whole


@pytest.mark.parametrize(("seconds", "said"), [(0.1, False), (30, True)])
def test_a_long_run_says_once_how_long_and_how_to_shorten_it(
    tmp_path, monkeypatch, capsys, seconds, said
):
    monkeypatch.setattr(watching, "monotonic", count(step=seconds).__next__)
    agebias.run(Planted(), "sketches", tmp_path, format="yes-no", controls=False)
    told = capsys.readouterr().err
    assert told.count("will take about 2 hours") == told.count("At this pace") == said
    assert ("--condition ambig the main result" in told) == said
    assert ("--limit 20 gives a first look" in told) == said


def test_an_unknown_keyword_is_named():
    with pytest.raises(TypeError, match="api_key"):
        agebias.run(Planted(), api_key="k")
