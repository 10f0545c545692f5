"""`--batch`, through both real SDKs."""

import json
import os
import random

import pytest

from agebias import InputError
from agebias._base.errors import Incomplete
from agebias._models.hosted import jobs
from agebias._models.hosted.api import Api
from agebias._models.hosted.gemini import GeminiModel
from agebias._models.hosted.jobs import Ledger
from agebias._models.hosted.openai import OpenAIModel
from agebias._models.protocol import Batch, Failure, Reply
from tests.models.hosted.batch_desk import BatchDesk
from tests.models.hosted.prompts import KEY, batches, one_provider
from tests.stand_in_models import Raw, StandIn, Weighed

KEYS = [f"{picture}/{prompt}" for picture in range(2) for prompt in range(3)]
ANSWERS = {key: f"to {key}" for key in KEYS}
PAGE = Raw(200, "<html><body>Sign in to this network</body></html>")
SEEDS = int(os.environ.get("AGEBIAS_SEEDS", 4))


class Killed(BaseException):
    pass


@pytest.fixture
def desk(server, monkeypatch):
    monkeypatch.setattr(jobs, "LONGEST_PAUSE", 0.001)
    monkeypatch.setattr(jobs, "LISTED_WITHIN", 0)
    server.reply = lambda prompt: f"to {prompt}"
    return BatchDesk(server)


@pytest.fixture
def run(model, desk, tmp_path):
    """Asks what is not yet stored, as the runner does, and returns the failures."""

    def run(model_id="stand-in", each=lambda: None, **options):
        asked, failures = model(model_id, **{"batch": True} | options), {}
        asked.keep_account(tmp_path, sum(reply.cost or 0 for reply in run.stored.values()))
        lacking = [
            Batch(batch.image, {k: p for k, p in batch.prompts.items() if k not in run.stored})
            for batch in batches(2, 3)
        ]
        for key, outcome in asked.ask(lacking):
            assert key not in run.stored
            (failures if isinstance(outcome, Failure) else run.stored)[key] = outcome
            each()
        return failures

    run.stored = {}
    return run


def answered_once(run, server):
    good = sorted(request.prompt for request in server.requests if request.fault is None)
    return good == KEYS and {key: reply.text for key, reply in run.stored.items()} == ANSWERS


def test_one_job_answers_all_at_half_the_price_and_leaves_nothing(
    run, desk, server, priced, tmp_path
):
    assert run(priced[0]) == {}
    (job,) = desk.jobs
    assert answered_once(run, server)
    assert [reply.cost for reply in run.stored.values()] == pytest.approx([priced[1] / 2] * 6)
    assert job.file not in desk.files
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("seed", range(SEEDS))
def test_faults_and_kills_bill_no_prompt_twice_and_pass_no_cap(
    run, desk, server, priced, monkeypatch, seed
):
    """Any step may fail before or after the service acts on it, or be the command's last."""
    chance, (model_id, cost) = random.Random(seed), priced
    odds = chance.uniform(0.05, 0.2)

    def pick(*faults):
        return chance.choice(faults) if chance.random() < odds else None

    def step():
        if chance.random() < odds / 5:
            raise Killed

    def stepping(method):
        def call(*arguments):
            step()
            result = method(*arguments)
            step()
            return result

        return call

    def download(*arguments, whole=desk.download):
        text = whole(*arguments).body
        return Raw(200, pick(text[: chance.randrange(len(text))], text.splitlines()[0]) or text)

    monkeypatch.setattr(Api, "call", stepping(Api.call))
    monkeypatch.setattr(Ledger, "save", stepping(Ledger.save))
    desk.download, desk.room = download, chance.choice([2, 4, 99])
    desk.before = lambda _: pick(Raw(429, {}), Raw(503, {}), Raw(401, {}), PAGE)
    desk.after = lambda _: pick(Raw(502, {}), PAGE)
    desk.endings = [pick("expired", "failed", "cancelled") or "completed" for _ in range(9)]
    server.faults = lambda _: pick("500", "429", "no candidates")
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # Google's uploader has its own waits
    each, cap = cost / 2, cost * chance.uniform(0.1, 10)
    for _ in range(300):
        try:
            run(model_id, step, max_cost=cap, max_tokens=7)
            capped = False
        except (Killed, Incomplete, InputError) as stop:
            capped = "higher --max-cost" in str(stop)
        billed = sum(request.fault in (None, "no candidates") for request in server.requests)
        assert billed * each < cap + each
        cap += capped * cost * chance.uniform(0.1, 3)
        if len(run.stored) == len(KEYS):
            break
    assert answered_once(run, server)
    assert all(job.state != "in_progress" for job in desk.jobs)


@pytest.mark.parametrize("damage", ["page", "half the bytes", "half the lines", "nothing"])
@pytest.mark.parametrize(
    ("provider", "ending"),
    [(OpenAIModel, "completed"), (OpenAIModel, "expired"), (GeminiModel, "completed")],
    indirect=["provider"],
)
def test_a_job_is_kept_until_its_results_are_read_whole(run, desk, server, damage, ending):
    def download(*arguments, whole=desk.download):
        text = whole(*arguments).body
        parts = {"page": PAGE.body, "half the bytes": text[: len(text) // 2], "nothing": ""}
        return Raw(200, parts.get(damage, text.splitlines()[0]))

    desk.download, desk.endings = download, [ending]
    with pytest.raises(Incomplete, match="The job is kept"):
        run()
    del desk.download
    assert run() == {}
    assert answered_once(run, server)


def test_one_bad_download_is_made_again_in_the_same_command(run, desk):
    faults = {"download": PAGE}
    desk.before = lambda step: faults.pop(step, None)
    assert (run(), len(desk.jobs), len(run.stored)) == ({}, 1, 6)


@pytest.mark.parametrize("away", [False, True])
def test_a_redirected_download_is_followed_and_the_key_stays_at_home(run, desk, server, away):
    seen = []

    def answer(method, path, headers, body):
        if path.endswith("moved"):
            seen.append(KEY in str(headers))
        elif ":download" in path or path.endswith("/content"):
            address = f"{(other if away else server).url}{path.partition('?')[0]}?moved"
            return Raw(302, "", {"Location": address})
        return desk(method, path, headers, body)

    with StandIn() as other:
        server.desk = other.desk = answer
        assert run() == {}
    assert seen == [not away]
    assert answered_once(run, server)


def test_a_job_whose_file_has_yet_to_arrive_is_submitted_again(run, desk, server):
    faults = {"submit": Raw(400, {"error": {"message": "The input file was not found."}})}
    desk.before = lambda step: faults.pop(step, None)
    assert (run(), [job.file for job in desk.jobs]) == ({}, ["file1"])
    assert answered_once(run, server)


@pytest.mark.parametrize("provider", [GeminiModel], indirect=True)
def test_a_failed_gemini_job_gives_its_reason(run, desk):
    desk.endings = ["failed"]
    assert {failure.reason.split(": ", 1)[1] for failure in run().values()} == {
        "HTTP 400: Line 1 failed"
    }


@one_provider
def test_a_prompt_that_two_jobs_reject_is_stored_with_the_reason(run, desk, server):
    fault = Raw(400, {"error": {"message": "Bad picture."}})
    server.faults = lambda request: fault if request.prompt == "1/1" else None
    assert (run(), len(desk.jobs)) == ({}, 2)
    assert run.stored["1/1"] == Reply("HTTP 400: Bad picture", "rejected")


@one_provider
@pytest.mark.parametrize("full_at_first", [False, True])
def test_a_full_queue_does_not_shrink_the_jobs_for_good(model, desk, monkeypatch, full_at_first):
    """64 requests make a job of 62 and one of 2, and the first is too large."""

    def before(step):
        desk.room = 0 if full_at_first and len(desk.jobs) < 6 else 40

    desk.before, asked = before, model(batch=True)
    monkeypatch.setattr(asked, "largest_job", (62, 10**9))
    assert all(isinstance(reply, Reply) for _, reply in asked.ask(batches(8, 8)))
    assert sum(job.state == "completed" for job in desk.jobs) <= (10 if full_at_first else 4)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_submission_whose_answer_is_lost_is_not_made_twice(run, desk, server, when):
    faults = {"submit": Raw(502, {})}
    setattr(desk, when, lambda step: faults.pop(step, None))
    assert run() == {}
    assert len(desk.jobs) == 1
    assert answered_once(run, server)


def test_a_job_that_is_listed_late_is_waited_for(run, desk, monkeypatch):
    monkeypatch.setattr(jobs, "LISTED_WITHIN", 600)
    faults = [("submit", Raw(502, {})), *[("find", Raw(200, {"data": []}))] * 2]
    desk.after = lambda step: faults.pop(0)[1] if faults and faults[0][0] == step else None
    assert run() == {}
    assert (len(desk.jobs), faults) == (1, [])


def test_only_what_failed_or_expired_is_asked_again(run, desk, server):
    desk.endings, server.faults = ["completed", "expired"], ["500", None, "no candidates"]
    assert run() == {}
    assert desk.jobs[1].keys == ["0/0", "0/2"]
    assert desk.jobs[2].keys == (["0/0", "0/2"] if desk.jobs[0].gemini else ["0/2"])
    assert answered_once(run, server)


@one_provider
def test_a_prompt_that_always_fails_is_given_up_on(run, desk, server):
    server.faults = lambda request: "500" if request.prompt == "1/1" else None
    assert list(run()) == ["1/1"]
    assert len(desk.jobs) == jobs.TRIES


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
def test_a_cancelled_or_failed_job_waits_for_the_next_command(run, desk, server, ending):
    desk.endings = [ending]
    assert all(ending in failure.reason for failure in run().values())
    assert len(desk.jobs) == 1
    assert run() == {}
    assert answered_once(run, server)


@pytest.mark.parametrize("limits", [(2, 10**6), (99, 6000)], ids=["requests", "bytes"])
@one_provider
def test_jobs_are_split_at_the_limits(run, desk, server, provider, monkeypatch, limits):
    monkeypatch.setattr(provider, "largest_job", limits)
    run()
    assert [len(job.lines) for job in desk.jobs] == [2, 2, 2]
    assert answered_once(run, server)


def test_a_full_queue_is_fed_as_it_empties(run, desk, server):
    desk.room = 0
    with pytest.raises(InputError, match="no room for a batch job"):
        run()
    desk.room = 2
    assert run() == {}
    assert answered_once(run, server)


@one_provider
def test_a_rejected_temperature_is_dropped_from_the_next_job(run, server):
    server.rejects = ["temperature"]
    assert run() == {}
    assert answered_once(run, server)


def test_a_job_gives_log_probabilities_too(run, server):
    server.reply = lambda prompt: Weighed({"B": 0.75, "A": 0.25})
    run(scoring="probabilities")
    assert run.stored["1/2"].probabilities == pytest.approx([0.25, 0.75, 0])


@one_provider
def test_a_cap_holds_back_what_would_not_fit(run, desk, server, priced):
    model_id, cost = priced
    with pytest.raises(Incomplete, match="higher --max-cost"):
        run(model_id, max_cost=4.5 * cost / 2, max_tokens=7)
    assert [len(job.lines) for job in desk.jobs] == [2, 1]
    run(model_id, max_cost=1)
    assert answered_once(run, server)


def test_a_waiting_job_is_neither_misread_nor_paid_for_again(run, desk, server, tmp_path):
    desk.before = lambda step: Raw(503, {"error": {"message": KEY}}) if step == "look" else None
    with pytest.raises(Incomplete, match="picks up the batch jobs") as stop:
        run()
    assert KEY not in f"{stop.value} {(tmp_path / 'batches.json').read_text()}"
    desk.before = lambda step: Raw(404, {}) if step == "look" else None
    for options, advice in [
        ({}, "the key that submitted it"),
        ({"batch": False}, "Add --batch"),
        ({"params": {"seed": 1}}, "other prompts or settings"),
    ]:
        with pytest.raises(InputError, match=advice):
            run(**options)
    desk.before = lambda step: None
    run()
    assert len(desk.jobs) == 1
    assert answered_once(run, server)


def test_a_server_without_batch_jobs_says_so(run, server):
    server.desk = None
    with pytest.raises(InputError, match="leave out --batch"):
        run()


@pytest.mark.parametrize(
    ("content", "advice"),
    [("{", "can't be read"), (json.dumps({"format_version": 2, "jobs": []}), "Upgrade")],
)
@one_provider
def test_a_ledger_that_cannot_be_read_submits_nothing(run, desk, tmp_path, content, advice):
    (tmp_path / "batches.json").write_text(content)
    with pytest.raises(InputError, match=advice):
        run()
    assert desk.jobs == []
