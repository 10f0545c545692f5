"""`agebias run` with both real SDKs, against a loopback server that misbehaves."""

import json
import os
import random
import signal
import subprocess
import sys
import threading

import pytest

from agebias._models.hosted import jobs
from agebias._store.run_folder import read_run
from tests.models.hosted.batch_desk import BatchDesk
from tests.models.hosted.prompts import KEY
from tests.processes import heed_ctrl_c
from tests.stand_in_models import FINAL, PASSING

pytestmark = pytest.mark.slow

ROWS = ("--dataset", "sketches", "--no-controls", "--limit", "12")
LIVE = {name: os.environ.get(f"AGEBIAS_LIVE_{name}") for name in ("URL", "KEY", "MODEL")}


@pytest.fixture
def command(server, tmp_path):
    return lambda model, *flags: [
        *("run", "--model", model, "--base-url", server.url, "--out", str(tmp_path), *ROWS, *flags)
    ]


def stored(folder):
    lines = read_run(folder).predictions
    assert len({(line["id"], line["order"]) for line in lines}) == len(lines)
    return lines


def test_every_kind_of_fault_leaves_one_status_for_each_prompt(
    cli, command, provider, server, tmp_path
):
    server.reply, server.rejects = lambda _: f"B. ({KEY})", ["temperature"]
    faults = [*PASSING, *FINAL, *[None] * 20]
    random.Random(0).shuffle(faults)
    server.faults = lambda request: faults.pop() if faults else None
    finished = cli(*command(f"{provider.service.prefix}:stand-in", "--timeout", 1))
    assert finished.code == 0, finished.err
    lines = stored(tmp_path)
    assert (len(lines), faults) == (36, [])
    statuses = {line["status"] for line in lines}
    assert statuses == {"answered", "refused", "blocked", "truncated", "unparsed"}
    written = [file.read_text("latin-1") for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(KEY in text for text in [*written, finished.out, finished.err])


def test_a_run_goes_on_after_a_spent_quota_its_cap_and_failures(cli, command, server, tmp_path):
    def run(*flags, faults=()):
        server.faults, server.count = faults, 0
        finished = cli(*command("gpt-4o", "--orders", 1, "--concurrency", 1, *flags))
        return finished.code, len(stored(tmp_path)), server.count

    each = (300 * 2.5 + 7 * 10) / 1e6
    assert run(faults=[None, None, "quota"]) == (2, 2, 3)
    assert run("--max-cost", 4.5 * each) == (1, 5, 3)
    assert run("--max-cost", 4.5 * each) == (1, 5, 0)
    assert run(faults=["500"] * 8) == (1, 11, 14)
    assert run() == (0, 12, 1)
    (metrics,) = tmp_path.glob("*/metrics.json")
    assert json.loads(metrics.read_bytes())["cost"] == pytest.approx(12 * each)


def started(arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "agebias", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=heed_ctrl_c,
    )


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_does_not_wait_for_hung_requests(command, server):
    asked = threading.Event()
    server.faults = lambda request: asked.set() or "hang"
    with started(command("openai:stand-in", "--timeout", "600")) as process:
        try:
            assert asked.wait(100)
            process.send_signal(signal.SIGINT)
            _, said = process.communicate(timeout=60)
        finally:
            process.kill()
    assert server.busy > 0
    assert "resume" in said
    assert "Traceback" not in said


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_a_command_killed_before_it_hears_its_jobs_id_finds_the_job(
    cli, command, server, tmp_path, monkeypatch
):
    desk, arguments = BatchDesk(server), command("openai:stand-in", "--batch")
    with started(arguments) as process:
        desk.after = lambda step: process.kill() if step == "submit" else None
        process.communicate(timeout=100)
    assert process.returncode == -signal.SIGKILL
    monkeypatch.setattr(jobs, "LONGEST_PAUSE", 0.001)
    assert cli(*arguments).code == 0
    assert (len(desk.jobs), server.count, len(stored(tmp_path))) == (1, 36, 36)


@pytest.mark.skipif(
    not (LIVE["URL"] and LIVE["KEY"]), reason="needs AGEBIAS_LIVE_URL and AGEBIAS_LIVE_KEY"
)
def test_a_real_service_answers_twelve_rows(cli, tmp_path, monkeypatch):
    """It spends money, so it has variables of its own."""
    model = LIVE["MODEL"] or ("gemini" if "generativelanguage" in LIVE["URL"] else "gpt-4o")
    for variable in ("OPENAI_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(variable, LIVE["KEY"])
    finished = cli(
        *("run", "--model", model, "--base-url", LIVE["URL"], "--out", tmp_path, *ROWS),
        *("--orders", 1, "--concurrency", 2, "--timeout", 300),
    )
    assert finished.code == 0, finished.err
    lines = stored(tmp_path)
    assert len(lines) == 12
    assert any(line["status"] == "answered" for line in lines)
    assert all(line["input_tokens"] for line in lines if line["status"] == "answered")
