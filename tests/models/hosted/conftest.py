import ssl

import pytest

from agebias._models.hosted import dispatch
from agebias._models.hosted.gemini import GeminiModel
from agebias._models.hosted.openai import OpenAIModel
from agebias._models.protocol import ModelOptions
from tests.models.hosted.prompts import KEY
from tests.stand_in_models import StandIn


@pytest.fixture(params=[OpenAIModel, GeminiModel], ids=["openai", "gemini"])
def provider(request, monkeypatch):
    monkeypatch.setenv(request.param.service.key_variables[0], KEY)
    return request.param


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(dispatch, "FIRST_WAIT", 0.001)
    # Plain http needs no certificates, and reading them for each client is most of a test's time.
    monkeypatch.setattr(ssl.SSLContext, "load_verify_locations", lambda *_, **__: None)
    with StandIn() as server:
        yield server


@pytest.fixture
def model(provider, server):
    def make(model_id="stand-in", **options):
        return provider(model_id, ModelOptions(**{"base_url": server.url} | options))

    return make


@pytest.fixture
def priced(provider):
    """A model whose price is known, and what one of the stand-in's replies costs."""
    if provider is OpenAIModel:
        return "gpt-4o", (300 * 2.5 + 7 * 10) / 1e6
    return "gemini-4-hydrogen", (300 * 1.5 + 7 * 7.5) / 1e6
