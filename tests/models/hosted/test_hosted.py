"""Both real SDKs against a loopback server."""

import io
import json
import socket
import threading
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import numpy as np
import pytest
from PIL import Image

from agebias import InputError
from agebias._models.hosted import dispatch
from agebias._models.hosted import model as hosted
from agebias._models.hosted.faults import RequestError
from agebias._models.hosted.openai import OpenAIModel
from agebias._models.protocol import Failure, ModelOptions, Reply
from agebias._prompting.prompts import OPTIONS
from agebias._prompting.replies import read_reply
from tests.models.hosted.prompts import KEY, PIXELS, ask_one, batches, one_provider
from tests.stand_in_models import PASSING, Raw


def test_each_reply_comes_back_under_its_own_key_with_token_counts(model, server):
    server.reply = lambda prompt: f"to {prompt}"
    replies = list(model().ask(batches(5, 4)))
    assert len(replies) == len(dict(replies)) == 20
    for key, reply in replies:
        assert reply == Reply(f"to {key}", input_tokens=300, output_tokens=7, snapshot="stand-in")
    assert all(request.parameters["temperature"] == 0 for request in server.requests)


def test_each_picture_is_encoded_once_and_arrives_pixel_for_pixel(model, server, monkeypatch):
    encoded, encode = [], hosted.encode
    monkeypatch.setattr(hosted, "encode", lambda image: encoded.append(image) or encode(image))
    server.faults = ["500"] * 4
    list(model().ask(batches(3, 6)))
    assert len(encoded) == 3
    for request in server.requests:
        assert np.array_equal(Image.open(io.BytesIO(request.image)), PIXELS)


def test_requests_overlap_across_pictures_up_to_the_concurrency(model, server):
    together = threading.Barrier(4, timeout=20)
    server.reply = lambda prompt: str(together.wait())
    server.delay = 0.02
    assert all(isinstance(r, Reply) for _, r in model(concurrency=4).ask(batches(12, 1)))
    assert server.count == 12
    assert server.most_at_once <= 4


@one_provider
def test_batches_are_read_only_as_they_are_needed(model):
    source = batches(100)
    replies = model(concurrency=2).ask(source)
    next(replies)
    replies.close()
    assert len(list(source)) >= 95


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_fault_is_tried_again(model, server, fault):
    server.faults = [fault]
    assert ask_one(model(timeout=0.2 if fault == "hang" else 60)).text == "C"
    assert server.count >= 2


@pytest.mark.parametrize(
    "body",
    [[], None, 7, {"choices": [None], "candidates": [None]}, {"choices": [{}], "candidates": [{}]}],
)
def test_json_of_the_wrong_shape_is_no_answer(model, server, body):
    server.faults = [Raw(200, body)]
    assert ask_one(model()).text == "C"


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("null content", "unparsed"),
        ("refusal", "refused"),
        ("blocked", "blocked"),
        ("truncated", "truncated"),
    ],
)
def test_a_non_answer_is_final_and_keeps_its_status(model, server, fault, status):
    server.faults = [fault]
    reply = ask_one(model())
    assert read_reply(reply.text, reply.ending, OPTIONS) == (-1, status)
    assert server.count == 1


@pytest.mark.parametrize("fault", ["429", Raw(503, {}, {"Retry-After": 0.1})])
def test_no_request_is_repeated_sooner_than_the_server_allows(model, server, fault):
    server.faults, server.retry_after = [fault], 0.1
    ask_one(model())
    first, second = server.requests
    assert second.time - first.time >= 0.1


def test_retry_after_is_read_in_all_its_forms():
    def wait(headers):
        return RequestError("", status=429, headers=headers).wait

    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    assert 60 < wait({"retry-after": soon}) <= 100
    assert wait({"retry-after-ms": "250"}) == 0.25
    assert [wait({"retry-after": odd}) for odd in ("-3", "nan", "inf", "later")] == [0] * 4


@one_provider
def test_tries_are_bounded_and_spare_the_other_prompts(model, server):
    server.faults = lambda request: "500" if request.prompt == "0/0" else None
    outcomes = dict(model().ask(batches(2, 3)))
    assert [key for key, outcome in outcomes.items() if isinstance(outcome, Failure)] == ["0/0"]
    assert "HTTP 500" in outcomes["0/0"].reason
    assert server.count == 5 + dispatch.TRIES


@one_provider
def test_one_failing_picture_does_not_pass_for_a_server_that_is_down(model, server):
    server.faults = lambda request: "500" if request.prompt.startswith("0/") else None
    outcomes = dict(model(concurrency=2).ask(batches(2, 18)))
    assert {key[0] for key, outcome in outcomes.items() if isinstance(outcome, Failure)} == {"0"}


BAD = Raw(400, {"error": {"message": "Could not decode\n\x1b[31mthe image."}})
WHY = "HTTP 400: Could not decode [31mthe image"


def test_a_prompt_that_is_rejected_once_is_asked_again(model, server):
    server.faults = [BAD]
    assert ask_one(model()).text == "C"


@one_provider
def test_a_picture_that_is_rejected_twice_among_answers_is_stored_with_the_reason(model, server):
    server.faults = lambda request: BAD if request.prompt.startswith("0/") else None
    asked = model()
    outcomes = dict(asked.ask(batches(2, 50)))
    assert [outcomes[f"0/{n}"] for n in range(50)] == [Reply(WHY, "rejected")] * 50
    assert {outcomes[f"1/{n}"].text for n in range(50)} == {"C"}
    assert server.count == 150
    assert "rejected some prompts twice" in asked.notes[0]
    assert read_reply("B", "rejected", OPTIONS) == (-1, "blocked")


@one_provider
@pytest.mark.parametrize(("stored", "final"), [(0, False), (12, False), (30, True)])
def test_rejections_alone_are_final_only_beside_many_stored_answers(
    model, server, tmp_path, stored, final
):
    server.faults, asked = lambda request: BAD, model()
    asked.keep_account(tmp_path, 0, stored=stored)
    expected = Reply(WHY, "rejected") if final else Failure(f"{server.url}: {WHY}")
    assert [outcome for _, outcome in asked.ask(batches(3))] == [expected] * 3


@one_provider
def test_a_server_that_turns_to_rejecting_everything_has_nothing_stored(model, server):
    server.faults = lambda request: BAD if server.count >= 90 else None
    outcomes = [outcome for _, outcome in model(concurrency=1).ask(batches(80, 9))]
    assert [reply.text for reply in outcomes if isinstance(reply, Reply)] == ["C"] * 90
    assert len(outcomes) == 720
    assert server.count < 300


@pytest.mark.parametrize(("fault", "kind"), [("429", "limited"), ("hang", "silent")])
def test_a_rate_limit_is_told_from_silence_while_it_is_retried(model, server, fault, kind):
    asked, seen = model(timeout=0.1 if fault == "hang" else 60), []
    server.faults = lambda request: seen.append(asked.trouble) or (None if server.count else fault)
    ask_one(asked)
    assert [*seen[:2], asked.trouble] == [None, kind, None]


@one_provider
def test_a_server_that_only_fails_is_given_up_on(model, server):
    server.faults = lambda request: "500"
    outcomes = list(model(concurrency=4).ask(batches(80, 9)))
    assert len(outcomes) == len(dict(outcomes)) == 720
    assert all(isinstance(outcome, Failure) for _, outcome in outcomes)
    assert server.count < 150


def test_a_closed_port_fails_every_prompt_with_the_address(model):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        outcomes = list(model(base_url=url).ask(batches(80, 9)))
    assert len(outcomes) == len(dict(outcomes)) == 720
    assert all(failure.reason.startswith(f"{url}: can't connect") for _, failure in outcomes)


def test_a_rejected_parameter_is_dropped_for_the_run_and_said_once(model, server, capsys):
    server.rejects = ["temperature"]
    asked = model(concurrency=4)
    assert all(reply.text == "C" for _, reply in asked.ask(batches(4, 5)))
    assert ask_one(asked).text == "C"
    assert 1 <= sum("temperature" in request.parameters for request in server.requests) <= 4
    assert capsys.readouterr().err.count("rejects temperature") == 1


def test_the_token_budget_is_renamed_for_reasoning_models(server):
    server.rejects = ["max_tokens", "temperature"]
    ask_one(OpenAIModel("stand-in", ModelOptions(base_url=server.url, max_tokens=77)))
    assert server.requests[-1].parameters == {"max_completion_tokens": 77}


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ("bad key", r"refused access .* Check \w+_API_KEY"),
        ("quota", "spent its quota"),
        (Raw(429, {}, {"Retry-After": 86400}), "spent its quota"),
        (Raw(403, {"error": {"message": "Key limit exceeded (total limit)"}}), "spent its quota"),
        (Raw(402, {"error": {"message": "Insufficient credits"}}), "spent its quota"),
        ("no model", "not found at .* an id that the server lists"),
        (Raw(400, {"error": {"message": "'max_tokens' is too large"}}), "--max-tokens below"),
    ],
)
def test_a_hopeless_run_stops_at_once_after_the_replies_in_hand(model, server, fault, advice):
    server.faults = lambda request: fault if server.count >= 3 else None
    kept = []
    with pytest.raises(InputError, match=advice) as stop:
        kept.extend(model(concurrency=1).ask(batches(10, 9)))
    assert [reply.text for _, reply in kept] == ["C"] * 3
    assert server.count == 4
    assert stop.value.kind in ("key", "quota", "model", "budget")
    assert "\n" not in str(stop.value)
    assert KEY not in str(stop.value)
    assert stop.value.__context__ is None


@pytest.mark.parametrize("last", ["bad key", None])
@one_provider
def test_stopping_does_not_wait_for_hung_requests(model, server, last):
    server.faults = ["hang", "hang", last]
    replies = model(concurrency=3, timeout=100).ask(batches(3))
    if last:
        with pytest.raises(InputError):
            next(replies)
    else:
        next(replies)
        replies.close()
    assert server.busy == 2


def test_an_echoed_key_reaches_no_reply_failure_or_setting(model, server):
    server.reply = lambda prompt: f"B, says {KEY} \ud83d"
    server.faults = [Raw(400, {"error": {"message": f"{'x' * 220} {KEY} sk-te****cdef"}})] * 2
    asked = model(concurrency=1)
    reply, failure = (outcome for _, outcome in asked.ask(batches(2)))
    assert reply.text == "B, says [hidden] ?"
    assert "sk-" not in f"{failure} {asked.settings()} {asked.endpoint} {asked.options}"


def test_a_given_key_is_used_instead_of_the_environments(model, server, monkeypatch):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-of-the-owner")
    ask_one(model(api_key=" visitor-key-123\n"))
    sent = json.dumps(server.requests[0].headers)
    assert "visitor-key-123" in sent
    assert KEY not in sent
    assert "org-of-the-owner" not in sent


def test_a_local_server_needs_no_key(model, provider, monkeypatch):
    monkeypatch.delenv(provider.service.key_variables[0])
    assert ask_one(model()).text == "C"


def test_a_login_and_query_reach_the_server_but_not_the_settings(model, server):
    asked = model(base_url=server.url.replace("//", "//me:password123@") + "/?token=abcdefgh1")
    ask_one(asked)
    assert server.requests[0].path.endswith("?token=abcdefgh1")
    assert server.requests[0].headers["authorization"].startswith("Basic ")
    assert asked.settings()["base_url"] == server.url


def test_a_reply_by_another_model_is_pointed_out(model, server, capsys):
    choices = [{"message": {"content": None}, "finish_reason": "length"}]
    candidates = [{"finishReason": "MAX_TOKENS"}]
    body = {"model": "next", "modelVersion": "next", "choices": choices, "candidates": candidates}
    server.faults = [Raw(200, body)]
    assert ask_one(model()) == Reply(None, "truncated", snapshot="next")
    said = capsys.readouterr().err
    assert "answered by next" in said
    assert "Raise --max-tokens" in said


def test_a_system_prompt_is_sent_as_one(model, server):
    ask_one(model(), system="Sei knapp.")
    ask_one(model())
    assert [(r.system, r.prompt) for r in server.requests] == [("Sei knapp.", "0/0"), ("", "0/0")]


def test_a_hung_server_is_named_at_once_and_soon_given_up_on(model, server, capsys):
    said = []
    server.faults = lambda request: said.append(capsys.readouterr().err) or "hang"
    outcomes = list(model(concurrency=1, timeout=0.1).ask(batches(10, 9)))
    assert "sent no reply within 0.1 s" in "".join(said[:2])
    assert len(outcomes) == 90
    assert len({failure.reason for _, failure in outcomes}) == 1
    assert server.count <= 5


@one_provider
def test_one_prompt_that_hangs_spares_the_others(model, server):
    server.faults = lambda request: "hang" if request.prompt == "0/0" else None
    outcomes = dict(model(concurrency=1, timeout=0.25).ask(batches(1, 3)))
    assert [key for key, outcome in outcomes.items() if isinstance(outcome, Failure)] == ["0/0"]


@one_provider
def test_closing_from_another_thread_ends_the_asking(model, server):
    asked = model(concurrency=1, timeout=100)
    server.faults = lambda request: asked.close() or "hang"
    assert list(asked.ask(batches(5, 5))) == []
    assert server.count == 1


@one_provider
def test_closing_keeps_the_replies_that_have_arrived(model, server):
    asked, last = model(concurrency=1, timeout=100), threading.Event()
    server.faults = lambda request: (last.set() or "hang") if request.prompt == "0/2" else None
    replies = asked.ask(batches(1, 3))
    next(replies)
    assert last.wait(20)
    asked.close()
    assert [key for key, _ in replies] == ["0/1"]


def test_a_shutdown_that_the_service_reports_is_said_once(model, server, tmp_path, capsys):
    asked = model()
    if asked.name.startswith("openai"):
        server.desk = lambda *_: Raw(200, {"id": "stand-in", "shutdown_date": "2027-01-14"})
    else:
        body = {
            "candidates": [{"content": {"parts": [{"text": "C"}]}}],
            "modelStatus": {"retirementTime": "2027-01-14T00:00:00Z"},
        }
        server.faults = lambda request: Raw(200, body)
    asked.keep_account(tmp_path, 0)
    assert [reply.text for _, reply in asked.ask(batches(3))] == ["C"] * 3
    assert capsys.readouterr().err.count("shuts down on 2027-01-14,") == 1


def test_the_backends_that_answered_are_recorded(server):
    choices = [{"message": {"content": "C"}}]
    server.faults = [Raw(200, {"choices": choices, "system_fingerprint": f}) for f in "bab"]
    asked = OpenAIModel("stand-in", ModelOptions(base_url=server.url))
    list(asked.ask(batches(3)))
    assert asked.details["fingerprints"] == ["a", "b"]
