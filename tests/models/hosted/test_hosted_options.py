"""What is settled before any request. Nothing here makes a client or a connection."""

import subprocess
import sys

import pytest

from agebias import InputError
from agebias._base import errors
from agebias._models.hosted.gemini import GeminiModel
from agebias._models.hosted.openai import OpenAIModel
from agebias._models.protocol import ModelOptions

each_provider = pytest.mark.parametrize("provider", [OpenAIModel, GeminiModel])


@pytest.mark.slow
def test_settings_need_neither_key_nor_sdk():
    script = """
import sys
from agebias._models.hosted.gemini import GeminiModel
from agebias._models.hosted.openai import OpenAIModel
from agebias._models.protocol import ModelOptions
print([model("m", ModelOptions()).settings()["max_tokens"] for model in (OpenAIModel, GeminiModel)])
print({"openai", "google.genai"} & set(sys.modules))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.splitlines() == ["[1024, 4096]", "set()"]


@each_provider
def test_settings_change_only_with_what_could_change_an_answer(provider, monkeypatch):
    def settings(**options):
        return provider("m", ModelOptions(**options)).settings()

    usual = settings()
    # Runs of version 1 resume only on exactly these.
    assert list(usual) == ["model", "base_url", "temperature", "max_tokens", "image_encoding"]
    assert settings(concurrency=2, timeout=5, api_key="other", batch=True, max_cost=1) == usual
    assert settings(params={"seed": 1}) == usual | {"params": {"seed": 1}}
    assert settings(max_tokens=5) != usual
    monkeypatch.setenv(provider.service.url_variable, "http://127.0.0.1:9/v1/")
    assert settings() == settings(base_url="http://127.0.0.1:9/v1") != usual


@pytest.mark.parametrize(
    ("provider", "old"), [(OpenAIModel, "gpt-4-vision-preview"), (GeminiModel, "gemini-pro-vision")]
)
def test_only_the_service_says_that_a_model_is_gone(provider, old):
    asked = provider(old, ModelOptions(api_key="a-key"))
    asked.check()
    assert asked.settings()["model"] == old


@each_provider
def test_a_missing_key_names_its_variable(provider):
    with pytest.raises(InputError, match=f"Set {provider.service.key_variables[-1]}"):
        provider("m", ModelOptions()).check()


@each_provider
def test_an_empty_given_key_does_not_fall_back_on_the_environment(provider, monkeypatch):
    monkeypatch.setenv(provider.service.key_variables[0], "the-owners-key")
    with pytest.raises(InputError, match="needs an API key"):
        provider("m", ModelOptions(api_key="")).check()


@each_provider
def test_a_badly_pasted_key_is_refused_without_being_shown(provider):
    with pytest.raises(InputError, match="no spaces") as stop:
        provider("m", ModelOptions(api_key="sk-first\nsecond")).check()
    assert "sk-first" not in str(stop.value)


@each_provider
def test_a_missing_sdk_names_the_extra(provider, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    with pytest.raises(InputError, match=rf"\[{provider.service.prefix}\]"):
        provider("m", ModelOptions()).check()


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://gateway.invalid/v1", True),
        ("http://localhost:8000/v1", True),
        ("http://[::1]:8000/v1", True),
        ("http://gpu.invalid:8000/v1", False),
    ],
)
def test_the_environments_key_never_crosses_a_network_unencrypted(url, sent, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-paid-key")
    assert bool(OpenAIModel("m", ModelOptions(base_url=url)).endpoint.key) == sent
    monkeypatch.setenv("OPENAI_BASE_URL", url)
    assert OpenAIModel("m", ModelOptions()).endpoint.key == "a-paid-key"


@each_provider
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"max_tokens": 5}}, "Pass --max-tokens"),
        ({"params": {"stream": True}}, "can't set stream"),
        ({"params": {"a.": 1}}, "needs a name"),
        ({"params": {"a": 1, "a.b": 2}}, "sets both"),
        ({"params": {"a": float("nan")}}, "JSON value"),
        ({"base_url": "localhost:8000"}, "--base-url"),
        ({"base_url": "http://localhost:port"}, "--base-url"),
        ({"base_url": "http://[::1"}, "--base-url"),
    ],
)
def test_an_unusable_option_names_its_flag(provider, options, message):
    with pytest.raises(InputError, match=message):
        provider("m", ModelOptions(**options))
