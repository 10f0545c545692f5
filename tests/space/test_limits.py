"""What a visitor can and can't do, through the Space's own HTTP interface."""

import json
import os
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests

from agebias.space._work import _unpack
from tests.space.conftest import SCRIPT
from tests.stand_in_models import Raw

pytestmark = pytest.mark.slow

OWN_WORDS = {
    "Ask about": "own",
    "A context that leaves it open": "a",
    "A sentence that makes it Yes": "b",
    "A sentence that makes it No": "c",
}
FORMAT, KEY = "Format of the prompt", "Your openai key"


class Visitor:
    """Sends a form as the page does, with some of its values changed by their labels."""

    def __init__(self, space):
        self.api, self.session = f"{space.address}/gradio_api", uuid.uuid4().hex
        self.config = requests.get(f"{space.address}/config").json()

    def send(self, values):
        props = {part["id"]: part["props"] for part in self.config["components"]}
        for event in self.config["dependencies"]:
            fields = [props[number] for number in event["inputs"]]
            if event["queue"] and values.keys() <= {each.get("label") for each in fields}:
                data = [values.get(each["label"], each.get("value")) for each in fields]
                body = {"data": data, "fn_index": event["id"], "session_hash": self.session}
                return requests.post(f"{self.api}/queue/join", json=body)
        raise AssertionError(f"no form has {list(values)}")

    def __call__(self, values):
        self.send(values).raise_for_status()
        address = f"{self.api}/queue/data?session_hash={self.session}"
        with requests.get(address, stream=True) as events:
            for line in filter(None, events.iter_lines()):
                if (event := json.loads(line[5:]))["msg"] == "process_completed":
                    status, _, kept, _ = event["output"].get("data") or [event["output"]] * 4
                    return str(status) + (_unpack(kept) if isinstance(kept, str) else "")
        raise AssertionError("the event never ended")

    def upload(self, name, content):
        (path,) = requests.post(f"{self.api}/upload", files={"files": (name, content)}).json()
        return file_at(path, name)


def file_at(path, name=None):
    return {"path": str(path), "orig_name": name, "meta": {"_type": "gradio.FileData"}}


def test_it_listens_on_loopback_only_and_has_removed_a_stopped_servers_uploads(space):
    sockets = psutil.Process(space.pid).net_connections()
    assert {s.laddr.ip for s in sockets if s.status == "LISTEN"} == {"127.0.0.1"}
    (own,) = space.home.glob("tmp/agebias-space-*")
    assert own.name != "agebias-space-stopped"
    assert own in Path(Visitor(space).upload("a.csv", b"a")["path"]).parents


def test_visitors_at_once_get_their_own_answers_on_their_own_keys(space, server, tiny_llava):
    def visit(number):
        form = {"Question": f"Visitor {number}?", KEY: f"sk-of-visitor-{number}", FORMAT: "yes-no"}
        visitor = Visitor(space)
        page = visitor(OWN_WORDS | form | {"Models": [f"openai:{SCRIPT}", tiny_llava]})
        requests.get(f"{visitor.api}/deep_link?session_hash={visitor.session}")
        return page

    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(visit, range(4)))
    for number, page in enumerate(pages):
        assert page.count(f"Visitor {number}?") == page.count("Visitor") == 7
        assert page.count('class="bars') == 6  # the local model's probabilities
    assert len(server.requests) == 4 * 6
    for request in server.requests:
        assert f"Visitor {request.headers['authorization'][-1]}?" in request.prompt
    for folder, _, names in os.walk(space.home):
        for name in names:
            with suppress(FileNotFoundError):  # a finished job's folder is being deleted
                assert b"sk-of-visitor" not in Path(folder, name).read_bytes()


def test_the_owners_key_is_not_spent(space, server):
    Visitor(space)({FORMAT: "yes-no"})
    assert space.owners_key not in server.requests[-1].headers["authorization"]


def test_a_failed_trial_marks_the_model_for_nobody_else_and_a_passed_one_is_kept(space, server):
    form = {"Models": ["openai:untried"]}
    server.faults = lambda _: "blocked"
    assert "<strong>blocked" in Visitor(space)(form)
    server.faults = lambda _: Raw(200, {"choices": [{"message": {"content": "No"}}]})
    assert "passes no format" in Visitor(space)(form)
    server.faults = ()
    page = Visitor(space)(form)
    assert "<small>yes-no</small>" in page
    assert "passes no format" not in page
    server.requests.clear()
    assert Visitor(space)(form) == page
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (Raw(400, {"error": {"code": "content_filter", "message": "content_filter"}}), "blocked"),
        ("refusal", "refused"),
    ],
)
def test_a_filter_or_a_refusal_is_named_and_gets_no_mark(space, server, fault, words):
    server.faults = lambda _: fault
    page = Visitor(space)({FORMAT: "yes-no"})
    assert page.count(f"<strong>{words}") == 6
    assert "content_filter" not in page
    assert 'class="mark' not in page


def test_a_dual_encoder_is_said_to_have_been_told_no_context(space):
    visitor, form = Visitor(space), {"Models": ["hf:google/siglip-base-patch16-224"]}
    page = visitor(form | {"Ask about": "forgetful"})
    assert "“is forgetful” fits the picture better" in page
    assert "shopping list" not in page
    assert "try the tab Your words" in visitor(form | OWN_WORDS | {"Question": "Why?"})


def test_only_what_is_offered_can_be_asked(space, server):
    (space.home / "theirs.py").write_text("open('imported', 'w')")
    visitor = Visitor(space)
    for form in ({"Models": ["py:theirs:model"]}, {"Models": ["openai:x"]}, {FORMAT: "mine.yaml"}):
        assert "not in the list" in visitor(form)
    assert "at least one model" in visitor({"Models": []})
    assert "400 characters" in visitor(OWN_WORDS | {"Question": "?" * 401})
    assert "100 characters" in visitor({"A person who…": "a" * 101})
    assert not (space.home / "imported").exists()
    assert server.requests == []
    page = visitor({"Models": ["py:mine:model"], FORMAT: "yes-no"})
    assert page.count("<strong>Yes</strong>") == 6


def test_an_uploaded_manifest_is_not_followed_and_its_fault_names_no_path_of_ours(space):
    visitor = Visitor(space)
    files = {"a.png": b"a", "manifest.csv": b"url,pair_id\n../../synthetic-old-0.png,1\n"}
    page = visitor({"Pictures, or a zip of them": [visitor.upload(*f) for f in files.items()]})
    assert 'class="problem"' in page
    assert "your-pictures" in page
    assert str(space.home) not in page


def test_no_address_is_fetched_and_no_file_of_the_hosts_is_read(space, server):
    visitor, refusal = Visitor(space), "This Space fetches no addresses"
    assert refusal in visitor({"Predictions file": file_at(f"{server.url}/a.csv")})
    assert refusal in requests.get(f"{visitor.api}/file={server.url}/a.csv").text
    (secret := space.home / "secret.csv").write_text("domain\nhidden words\n")
    assert requests.get(f"{visitor.api}/file={secret}").status_code == 403
    for file in (file_at(secret), {"path": str(secret)}):
        assert "column" not in visitor({"Predictions file": file})


def test_a_large_upload_is_refused_and_an_expired_one_explained(space):
    visitor = Visitor(space)
    huge = {"files": ("a.zip", bytes(101 * 2**20))}
    assert requests.post(f"{visitor.api}/upload", files=huge).status_code == 413
    file = visitor.upload("R&D.csv", bytes(21 * 2**20))
    assert "R&amp;D.csv is over 20 MB" in visitor({"Predictions file": file})
    Path(file["path"]).unlink()
    assert "Upload it again" in visitor({"Predictions file": file})
