"""`--param`, and the addresses of other sellers."""

from contextlib import nullcontext
from datetime import date

import pytest

from agebias import InputError
from agebias._models.hosted.gemini import GeminiModel
from agebias._models.hosted.openai import OpenAIModel
from agebias._models.protocol import ModelOptions
from agebias._prompting.prompts import OPTIONS, Prompt
from tests.models.hosted.prompts import ask_one

VERTEX = "/v1/projects/lab/locations/global"


def sent(provider, server, params):
    ask_one(provider("m", ModelOptions(base_url=server.url, params=params)))
    return server.requests[-1]


def test_openais_parameters_arrive_where_it_reads_them(server):
    params = {"reasoning_effort": "none", "detail": "low", "chat_template_kwargs.think": False}
    request = sent(OpenAIModel, server, params | {"temperature": None})
    assert request.parameters == {
        "max_tokens": 1024,
        "reasoning_effort": "none",
        "chat_template_kwargs": {"think": False},
    }
    assert request.body["messages"][0]["content"][0]["image_url"]["detail"] == "low"


@pytest.mark.parametrize("level", ["thinking_level", "thinking_config.thinking_level"])
def test_geminis_parameters_arrive_where_it_reads_them(server, level):
    params = {level: "low", "media_resolution": "low", "service_tier": "flex", "temperature": 1}
    request = sent(GeminiModel, server, params | {"cache_control.ttl": "60s"})
    assert request.parameters == {
        "temperature": 1,
        "maxOutputTokens": 4096,
        "mediaResolution": "MEDIA_RESOLUTION_LOW",
        "thinkingConfig": {"thinkingLevel": "LOW"},
    }
    assert request.body["serviceTier"] == "flex"
    assert request.body["cacheControl"] == {"ttl": "60s"}


@pytest.mark.parametrize("name", ["seed", "temperature"])
def test_a_users_parameter_is_never_dropped(model, server, name):
    server.rejects = [name]
    with pytest.raises(InputError, match=f"rejects {name} .* Correct that --param"):
        ask_one(model(params={name: 1}))
    assert server.count == 1


@pytest.fixture
def signed_in(monkeypatch):
    from google.oauth2.credentials import Credentials

    monkeypatch.setattr("google.auth.default", lambda **_: (Credentials("owners-token"), None))


def test_vertex_gets_the_users_google_credentials(server, signed_in):
    assert ask_one(GeminiModel("m", ModelOptions(base_url=server.url + VERTEX))).text == "C"
    (request,) = server.requests
    assert request.path == f"{VERTEX}/publishers/google/models/m:generateContent"
    assert request.headers["authorization"] == "Bearer owners-token"


@pytest.mark.parametrize("key", ["visitors-key", ""])
def test_a_given_key_keeps_the_owners_credentials_from_vertex(server, signed_in, key):
    ask_one(GeminiModel("m", ModelOptions(base_url=server.url + VERTEX, api_key=key)))
    assert "owners-token" not in str(server.requests[0].headers)


def test_batch_jobs_are_refused_on_vertex():
    url = f"https://aiplatform.googleapis.com{VERTEX}"
    with pytest.raises(InputError, match="Leave out --batch"):
        GeminiModel("m", ModelOptions(base_url=url, batch=True))


@pytest.mark.parametrize(
    ("provider", "url", "official", "store"),
    [
        (OpenAIModel, None, True, False),
        (OpenAIModel, "https://eu.api.openai.com/v1", True, False),
        (OpenAIModel, "https://api.openai.com.invalid/v1", False, None),
        (OpenAIModel, "http://127.0.0.1:8000/v1", False, None),
        (GeminiModel, None, True, False),
        (GeminiModel, f"https://aiplatform.googleapis.com{VERTEX}", True, None),
        (GeminiModel, "https://gateway.invalid", False, None),
    ],
)
def test_the_makers_own_services_are_known_and_told_not_to_log(provider, url, official, store):
    model = provider("m", ModelOptions(base_url=url))  # the request is made, and not sent
    body = model._asker.body("", Prompt("Kind?", OPTIONS), {})
    assert (model.official, body.get("store")) == (official, store)


def test_gemini_gets_the_key_that_its_sdk_would_choose(server, monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "the-second-key")
    monkeypatch.setenv("GOOGLE_API_KEY", "the-first-key")
    assert sent(GeminiModel, server, {}).headers["x-goog-api-key"] == "the-first-key"


@pytest.mark.parametrize(("batch", "version"), [(False, "v1"), (True, "v1beta")])
def test_geminis_batch_jobs_go_to_the_version_that_documents_them(server, batch, version):
    api = GeminiModel("m", ModelOptions(base_url=server.url, batch=batch))
    with api.connect() as client:
        api.post(client, api.body("", Prompt("Kind?", OPTIONS), {}))
    assert f"/{version}/models/" in server.requests[0].path


@pytest.mark.parametrize(("day", "ended"), [(13, False), (15, True)])
def test_a_model_that_has_ended_is_named_with_a_current_one_in_a_dry_run(
    cli, monkeypatch, day, ended
):
    class Then(date):
        @classmethod
        def today(cls):
            return date(2027, 1, day)

    monkeypatch.setattr("agebias._models.hosted.model.date", Then)
    done = cli("run", "--model", "gpt-4o", "--dataset", "sketches", "--limit", 12, "--dry-run")
    assert (done.code, "2027-01-14. A current model is openai:gpt-6" in done.err) == (0, ended)


@pytest.mark.parametrize(
    ("asked", "refused"),
    [("gpt-old", True), ("gpt-new", False), ("gpt-new-2-001", False), ("gpt-latest", False)],
)
def test_an_official_service_may_not_answer_with_another_model(asked, refused):
    asker = OpenAIModel(asked, ModelOptions())._asker
    response = {"model": "gpt-new-2", "choices": [{"message": {"content": "C"}}]}
    with pytest.raises(InputError, match="--model openai:gpt-new-2") if refused else nullcontext():
        assert asker.settle(response, Prompt("Kind?", OPTIONS), (), "key").text == "C"
