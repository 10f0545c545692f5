"""A job's course, without a page."""

import pickle

import pytest

from agebias._base.errors import InputError
from agebias._models.protocol import Reply
from agebias._run.plan import make_plan
from agebias._run.request import RunRequest
from agebias.space._asking import ask
from agebias.space._serving import LOADED, Models
from agebias.space._work import Job
from tests.stand_in_models import Raw, StandIn

pytestmark = pytest.mark.slow


@pytest.fixture
def job(home, tmp_path):
    """Ask a model about the four portraits of two pairs."""

    def start(name, base_url=None, share_keys=False):
        asked = {"limit": 8, "condition": "ambig", "format": "yes-no", "controls": False}
        plan = make_plan(RunRequest(dataset=home / "manifest.csv", out=tmp_path, **asked))
        job = Job(tmp_path)
        return ask(job, Models([name], base_url, share_keys).borrow(job, name, {}), plan)

    return start


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("bad key", "refused the key"),
        ("no model", "is not available"),
        (Raw(400, {"error": {"message": "Restart with --debug"}}), "another try won't help"),
    ],
)
def test_a_visitor_is_told_the_cause_with_no_address_and_no_flag(job, capsys, fault, words):
    with StandIn(faults=lambda _: fault) as server, pytest.raises(InputError, match=words) as told:
        job("openai:m", server.url)
    assert not any(word in str(told.value) for word in ("--", "127.0.0.1", "later"))
    assert "HTTP 4" in capsys.readouterr().err  # the owner gets the cause


@pytest.mark.parametrize(("fault", "words"), [("hang", "is not replying"), ("429", "rate limit")])
def test_a_silent_server_is_told_from_one_that_limits_requests(job, monkeypatch, fault, words):
    def faults(_):
        if server.count > (8 if fault == "429" else 0):  # so the first 429 has been read
            monkeypatch.setattr("agebias.space._asking.PATIENCE", 0)
        return fault

    if fault == "hang":
        monkeypatch.setattr("agebias.space._asking.PATIENCE", 0)
    with StandIn(faults=faults) as server, pytest.raises(InputError, match=words):
        job("openai:m", server.url)


def test_the_owners_key_is_spent_only_if_shared(job, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-the-owners-own-key")
    with StandIn() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        with pytest.raises(InputError, match="needs your API key"):
            job("openai:m")
        job("openai:m", share_keys=True)
    assert {r.headers["authorization"] for r in server.requests} == {"Bearer sk-the-owners-own-key"}


class Local:
    name, scoring, hosted = "hf:m", "probabilities", False

    def __init__(self):
        self.calls, self.notes, self.details = [], [], {}

    def settings(self):
        return {}

    def check(self):
        pass

    def ask(self, batches):
        self.calls.append(pickle.loads(pickle.dumps(batches)))  # as ZeroGPU hands them over
        yield from ((key, Reply(probabilities=[1, 0])) for b in batches for key in b.prompts)


@pytest.fixture
def local(monkeypatch):
    model = Local()
    monkeypatch.setattr("agebias.space._serving.make_model", lambda *_: model)
    yield model
    LOADED.clear()


@pytest.mark.parametrize(("lent", "calls"), [(False, [1, 1, 1, 1]), (True, [4])])
def test_visitors_take_turns_but_a_lent_gpu_is_asked_for_once(job, local, monkeypatch, lent, calls):
    monkeypatch.setattr("agebias.space._serving.ON_ZERO_GPU", lent)
    job("hf:m")
    assert [len(batches) for batches in local.calls] == calls


def test_a_model_that_cannot_load_is_explained_without_the_hosts_paths(job, local):
    def refuse():
        raise InputError("Can't read /srv/weights. Pass --dtype bfloat16.")

    local.check = refuse
    with pytest.raises(InputError, match=r"^hf:m can't be loaded here. The Space's log says why.$"):
        job("hf:m")
