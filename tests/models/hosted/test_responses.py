"""Responses of real servers' kinds, through `agebias run`, and the right thing to store of each."""

import json
from pathlib import Path

import pytest

from agebias._models.hosted import jobs
from agebias._store.run_folder import read_run
from tests.models.hosted.batch_desk import BatchDesk
from tests.stand_in_models import Raw

INPUTS = Path(__file__).parents[2] / "inputs" / "failing"
LINES = {
    line["name"]: line
    for line in map(json.loads, (INPUTS / "responses.jsonl").read_bytes().splitlines())
}


@pytest.fixture
def run(cli, server, tmp_path, monkeypatch):
    """Runs a line by its name, or else the flags, and leaves the answers in `run.stored`."""

    def run(what, *, report=False):
        if line := LINES.get(what):
            server.faults = lambda request: Raw(line["http_status"], line["body"])
        flags = (line["flags"] if line else what).split()
        with monkeypatch.context() as patch:
            if not report:  # which would take most of the time
                patch.setattr("agebias._run.model_run.write_report", lambda *_, **__: None)
            finished = cli(
                *("run", "--dataset", "sketches", "--limit", 12, "--no-controls"),
                *("--base-url", server.url, "--out", tmp_path),
                *(INPUTS / Path(f).name if f.endswith(".yaml") else f for f in flags),
            )
        (run.folder,) = (header.parent for header in tmp_path.glob("*/run.json"))
        answered = (run.folder / "predictions.jsonl").exists()
        run.stored = read_run(run.folder).predictions if answered else []
        return finished

    return run


def billing(read, written, text="B"):
    usage = {"prompt_tokens": read, "completion_tokens": written}
    return Raw(200, {"choices": [{"message": {"content": text}}], "usage": usage})


@pytest.mark.parametrize(
    ("name", "yes"),
    [
        ("written-token-not-listed", 0.74),
        ("space-mark-in-the-list", 0.81),
        ("space-mark-everywhere", 0.81),
        ("thought-starts-with-no", 0.9),
        ("thought-in-tags", 0.9),
        ("bytes-only", 0.8),
        ("minus-9999-in-the-list", 1),
    ],
)
def test_the_answers_own_token_is_weighed(run, name, yes):
    assert run(name).code == 0
    assert [r["probabilities"][0] for r in run.stored] == pytest.approx([yes] * 12, abs=0.005)


@pytest.mark.parametrize("name", ["minus-9999-everywhere", "nan", "null-for-the-written-token"])
def test_unusable_probabilities_give_a_non_answer_that_keeps_its_text(run, cli, name):
    assert "log-probabilities are unusable" in run(name).err
    assert [(r["reply"], r["status"]) for r in run.stored] == [("Yes", "unparsed")] * 12
    assert json.loads(cli("score", run.folder, "--reread", "--json").out)["reread/moved"] == 0


def test_a_server_that_lists_fewer_tokens_gets_the_flag_named(run):
    finished = run("at-most-5")
    assert finished.code == 2
    assert "--param top_logprobs=5" in finished.err


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("at most 8 top_logprobs", "top_logprobs=8"),
        ("This deployment caps top_logprobs at eight.", "top_logprobs=N"),
    ],
)
def test_any_rejection_of_top_logprobs_names_the_flag(run, server, said, advice):
    server.faults = lambda request: Raw(400, {"error": {"message": said}})
    finished = run("--model openai:m --scoring probabilities")
    assert (finished.code, f"--param {advice}" in finished.err) == (2, True)
    assert "gives no log-probabilities" not in finished.err


@pytest.mark.parametrize("name", ["reasoning-in-the-total", "reasoning-in-the-details"])
def test_thinking_counts_towards_the_cap(run, server, name):
    assert (run(name).code, server.count) == (1, 5)
    assert [record["cost"] for record in run.stored] == pytest.approx([0.01102] * 5)


def test_a_filter_with_an_unknown_code_leaves_a_complete_run(run):
    assert run("unknown-filter-code", report=True).code == 0
    assert [record["status"] for record in run.stored] == ["blocked"] * 36
    assert (run.folder / "report.html").exists()


def test_a_batch_keeps_its_cap_when_later_replies_are_longer(run, server, monkeypatch):
    monkeypatch.setattr(jobs, "LONGEST_PAUSE", 0.001)
    desk = BatchDesk(server)
    server.faults = lambda request: billing(400, 2 if len(desk.jobs) == 1 else 1000)
    assert run("--model openai:gpt-4o --batch --max-cost 0.02").code == 1
    assert 0.01 < sum(record["cost"] for record in run.stored) <= 0.02
    assert len(run.stored) == server.count


def test_what_was_billed_and_not_stored_counts_on_resuming(run, server):
    server.faults = lambda request: billing(400, 0, "")
    for _ in range(3):
        finished = run("--model openai:gpt-4o --max-cost 0.003 --concurrency 1")
        assert (finished.code, server.count, run.stored) == (1, 3, [])
        assert "having spent $0.0030" in finished.err
