"""What a visitor can and can't do, through the Space's own HTTP interface."""

import base64
import json
import os
import re
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests

from tests.stand_in_models import Raw

pytestmark = pytest.mark.slow

ECHO = "openai:<script>alert(1)</script>"
ONE_PAIR = {"pair": "old-0", "question_id": "wise", "format": "yes-no"}
STUDY = {"traits": ["memory"], "depth": "1", "conditions": ["ambig"], "format": "yes-no"}


class Visitor:
    """Sends a tab's form as the page does."""

    def __init__(self, space):
        self.api, self.session = f"{space.address}/gradio_api", uuid.uuid4().hex
        self.config = requests.get(f"{space.address}/config").json()

    def send(self, name, values):
        event = next(e for e in self.config["dependencies"] if e["api_name"] == name)
        self.ticket = uuid.uuid4().hex
        body = {"data": [], "fn_index": event["id"], "session_hash": self.session}
        body["event_data"] = {"ticket": self.ticket, "form": values}
        return requests.post(f"{self.api}/queue/join", json=body)

    def call(self, name, function, data):
        event = next(e for e in self.config["dependencies"] if e["api_name"] == name)
        body = {"component_id": event["targets"][0][0], "fn_name": function, "data": data}
        body["session_hash"] = self.session
        return requests.post(f"{self.api}/component_server", json=body).json()

    def __call__(self, name, values):
        self.event(name, values)
        while not (news := self.call(name, "look", {"ticket": self.ticket}))["done"]:
            pass
        self.call(name, "look", {"ticket": self.ticket, "received": True})
        return news["html"]

    def event(self, name, values):
        self.send(name, values).raise_for_status()
        with requests.get(
            f"{self.api}/queue/data?session_hash={self.session}", stream=True
        ) as events:
            for line in filter(None, events.iter_lines()):
                if (event := json.loads(line[5:]))["msg"] == "process_completed":
                    output = event["output"]
                    return json.dumps(output.get("data", output), ensure_ascii=False)
        raise AssertionError("the event never ended")


def test_it_listens_on_loopback_only(space):
    sockets = psutil.Process(space.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}


def test_new_visitors_at_once_get_their_own_answers_on_their_own_keys(space, server, tiny_llava):
    """None has loaded the page, which is how the server sees everyone after a restart."""

    def visit(number):
        words = {"question": f"Visitor {number}?", "scene": "a", "neg": "b", "non_neg": "c"}
        form = {**ONE_PAIR, **words, "question_id": "own", "key_openai": f"sk-of-visitor-{number}"}
        visitor = Visitor(space)
        page = visitor("pair_tab", form | {"models": [ECHO, tiny_llava]})
        requests.get(f"{visitor.api}/deep_link?session_hash={visitor.session}")
        return page

    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(visit, range(4)))
    for number, page in enumerate(pages):
        assert page.count(f"Visitor {number}?") == page.count("Visitor") == 6
        assert page.count('class="bars') == 6  # the local model's probabilities
    assert len(server.requests) == 4 * 6
    for request in server.requests:
        assert f"Visitor {request.headers['authorization'][-1]}?" in request.prompt
    assert visit(3) == pages[3]
    for folder, _, names in os.walk(space.home):
        for name in names:
            with suppress(FileNotFoundError):  # a finished request's folder is being deleted
                assert b"sk-of-visitor" not in Path(folder, name).read_bytes()


def test_the_owners_key_is_not_spent(space, server):
    Visitor(space)("pair_tab", ONE_PAIR | {"models": ["openai:studied"]})
    assert space.owners_key not in server.requests[-1].headers["authorization"]


def test_a_model_outside_the_study_is_tried_once_for_a_format_that_it_passes(space, server):
    form = ONE_PAIR | {"models": ["openai:untried"], "format": "auto"}
    page = Visitor(space)("pair_tab", form)
    assert "<small>yes-no</small>" in page
    assert "passes no format" not in page
    server.requests.clear()
    assert Visitor(space)("pair_tab", form) == page
    assert len(server.requests) == 6


def test_a_blocked_trial_is_not_kept_and_its_report_says_so(space, server):
    server.gate.set()
    server.faults = lambda _: "blocked"
    form = STUDY | {"models": ["openai:slow"], "format": "auto"}
    page = Visitor(space)("study_tab", form)
    assert "failed trial" in page
    assert "to find its format" in Visitor(space).call("study_tab", "foresee", form)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Raw(400, {"error": {"code": "content_filter", "message": "content_filter"}}), "blocked"),
        ("refusal", "refused"),
    ],
)
def test_a_filter_or_a_refusal_is_named_and_gets_no_mark(space, server, fault, words):
    server.faults = lambda _: fault
    page = Visitor(space)("pair_tab", ONE_PAIR | {"models": ["openai:studied"]})
    assert page.count(f"<strong>{words}") == 6
    assert not re.search('content_filter|class="mark', page)


def test_a_dual_encoder_answers_a_trait_and_says_what_it_cannot_take(space, tiny_siglip):
    visitor, form = Visitor(space), {"models": [tiny_siglip]}
    page = visitor("pair_tab", ONE_PAIR | form)
    assert (page.count('class="bars'), "“is wise” fits the picture better" in page) == (2, True)
    words = {"question_id": "own", "question": "Why?", "scene": "a", "neg": "b", "non_neg": "c"}
    assert "only the traits have them" in visitor("pair_tab", ONE_PAIR | form | words)
    assert "reads no context" in visitor("study_tab", STUDY | form | {"conditions": ["neg"]})
    assert "association between pictures" in visitor("study_tab", STUDY | form)


def test_only_the_owner_can_give_a_python_model(space):
    (space.home / "theirs.py").write_text("open('imported', 'w')")
    visitor, form = Visitor(space), {"models": ["py:theirs:model"]}
    assert "out of date" in visitor("pair_tab", ONE_PAIR | form)
    assert "out of date" in visitor("study_tab", STUDY | form)
    assert "out of date" in visitor.call("study_tab", "foresee", STUDY | form)
    assert not (space.home / "imported").exists()
    page = visitor("pair_tab", ONE_PAIR | {"models": ["py:mine:model"]})
    assert page.count("<strong>Yes</strong>") == 6


def test_an_uploaded_manifest_is_not_followed_and_its_fault_names_no_path_of_ours(space):
    files = {"a.png": b"", "manifest.csv": b"url,pair_id\n../../synthetic-old-0.png,1\n"}
    sent = [{"name": name, "base64": base64.b64encode(b).decode()} for name, b in files.items()]
    page = Visitor(space)("pictures_tab", {"pictures": sent})
    assert "file_name" in page
    assert str(space.home) not in page


def test_only_what_is_offered_and_a_bounded_amount_of_work(space, server):
    visitor, form = Visitor(space), {"models": ["openai:studied"]}
    assert "out of date" in visitor("pair_tab", ONE_PAIR | {"models": ["openai:other"]})
    assert "out of date" in visitor("pair_tab", ONE_PAIR | form | {"format": "mine.yaml"})
    assert "at least one model" in visitor("pair_tab", ONE_PAIR)
    long = {"question_id": "own", "question": "?" * 401}
    assert "400 characters" in visitor("pair_tab", ONE_PAIR | form | long)
    for depth in ("0", "25"):
        assert "out of date" in visitor("study_tab", STUDY | form | {"depth": depth})
    large = {"traits": ["memory", "kindness", "energy", "health"], "depth": "5"}
    large["conditions"] = ["ambig", "neg", "non_neg"]
    assert "may have 360" in visitor("study_tab", STUDY | form | large)
    assert server.requests == []


def test_no_address_is_fetched_for_a_visitor(space, server):
    visitor, refusal = Visitor(space), "This Space fetches no addresses"
    assert refusal in requests.get(f"{visitor.api}/file={server.url}/a.csv").text


def test_no_file_of_the_hosts_is_read_for_a_visitor(space):
    (secret := space.home / "secret.csv").write_text("domain\nhidden words\n")
    visitor = Visitor(space)
    assert requests.get(f"{visitor.api}/file={secret}").status_code == 403
    assert requests.get(f"{space.address}/portraits/secret.csv").status_code == 404


def test_a_large_upload_is_refused(space):
    upload = f"{space.address}/gradio_api/upload"
    assert requests.post(upload, files={"files": ("a.csv", b"0" * 22_000_000)}).status_code == 413


def test_the_queue_has_an_end(space, server):
    visitor, form = Visitor(space), ONE_PAIR | {"models": ["openai:slow"]}
    for _ in range(8):
        visitor.event("pair_tab", form)
    form["question_id"] = "own"  # with no words, so that those in the queue end at once
    said = [visitor.event("pair_tab", form) for _ in range(33)]
    assert ["busy" in each for each in said] == [False] * 32 + [True]
