"""Estimates, each reply's cost, and the cap."""

import pytest
from PIL import Image

from agebias import InputError
from agebias._base.errors import Incomplete
from agebias._models.hosted.gemini import GeminiModel
from agebias._models.hosted.openai import OpenAIModel
from agebias._models.protocol import Batch, ModelOptions
from agebias._prompting.prompts import OPTIONS, Prompt
from tests.models.hosted.prompts import ask_one, batches, one_provider
from tests.stand_in_models import Raw

AZURE = "https://lab.openai.azure.com/openai/v1/"


@pytest.mark.parametrize(
    ("provider", "model_id", "options", "millionths"),
    [
        # 100 tokens of text and 10 of template, the picture's, and 10 or 310 written.
        (OpenAIModel, "gpt-4o", {}, (110 + 255) * 2.5 + 10 * 10),
        (OpenAIModel, "gpt-4o", {"base_url": AZURE}, (110 + 255) * 2.5 + 10 * 10),
        (OpenAIModel, "gpt-4o", {"batch": True}, ((110 + 255) * 2.5 + 10 * 10) / 2),
        (OpenAIModel, "gpt-4o", {"params": {"detail": "low"}}, (110 + 85) * 2.5 + 10 * 10),
        (OpenAIModel, "gpt-6-luna", {}, (110 + 59) * 0.1 + 310 * 0.5),
        (OpenAIModel, "gpt-6-luna", {"params": {"reasoning_effort": "none"}}, 169 * 0.1 + 5),
        *(
            (GeminiModel, "gemini-4-hydrogen", {"params": tier}, 1230 * 2.7 + 310 * 13.5)
            for tier in ({"serviceTier": "PRIORITY"}, {"service_tier": "SERVICE_TIER_PRIORITY"})
        ),
        (GeminiModel, "gemini-4-hydrogen", {}, (110 + 1120) * 1.5 + 310 * 7.5),
        (
            GeminiModel,
            "models/gemini-4-hydrogen",
            {"params": {"media_resolution": "low"}, "max_tokens": 50},
            (110 + 280) * 1.5 + 50 * 7.5,
        ),
    ],
)
def test_an_estimate_follows_the_list_prices(provider, model_id, options, millionths):
    prompts = {key: Prompt("word" * 100, OPTIONS) for key in "ab"}
    asked = [Batch(Image.new("RGB", (224, 224)), prompts)] * 1000
    model = provider(model_id, ModelOptions(**options))
    estimate = model.estimate(asked)
    assert estimate.likely == pytest.approx(2000 * millionths / 1e6)
    assert estimate.most >= estimate.likely and "--max-tokens" in estimate.assumption


def test_an_unknown_price_gives_no_figure_and_allows_no_cap(model, server):
    assert model().estimate(batches()) is None
    assert ask_one(model()).cost is None
    with pytest.raises(InputError, match=r"--max-cost can't be kept.* unknown"):
        model(max_cost=1).check()


def test_a_reply_costs_its_tokens_and_cached_ones_less(model, server, priced):
    model_id, cost = priced
    assert ask_one(model(model_id)).cost == pytest.approx(cost)
    body = {
        "choices": [{"message": {"content": "C"}}],
        "usage": {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 1000}},
        "candidates": [{"content": {"parts": [{"text": "C"}]}}],
        "usageMetadata": {"promptTokenCount": 1000, "cachedContentTokenCount": 1000},
    }
    server.faults = lambda request: Raw(200, body)
    assert ask_one(model(model_id)).cost == {"gpt-4o": 0.00125}.get(model_id, 0.000075)


@pytest.mark.parametrize(("asked", "served"), [(None, "priority"), ("flex", "default")])
def test_a_reply_is_priced_by_the_tier_that_it_reports(model, server, priced, asked, served):
    body = {
        "choices": [{"message": {"content": "C"}}],
        "usage": {"prompt_tokens": 1000},
        "service_tier": served,
        "candidates": [{"content": {"parts": [{"text": "C"}]}}],
        "usageMetadata": {"promptTokenCount": 1000, "serviceTier": served},
    }
    server.faults = [Raw(200, body)]
    rates = {"gpt-4o": (2.5, 4.25), "gemini-4-hydrogen": (1.5, 2.7)}[priced[0]]
    reply = ask_one(model(priced[0], params={"service_tier": asked}))
    assert reply.cost == pytest.approx(rates[served == "priority"] / 1000)


@one_provider
def test_tokens_written_to_the_cache_cost_a_quarter_more(model, server):
    usage = {"prompt_tokens": 1000, "prompt_tokens_details": {"cache_write_tokens": 400}}
    server.faults = [Raw(200, {"choices": [{"message": {"content": "C"}}], "usage": usage})]
    assert ask_one(model("gpt-6-luna")).cost == pytest.approx((600 + 400 * 1.25) * 0.1 / 1e6)


@pytest.mark.parametrize("concurrency", [1, 8])
@one_provider
def test_a_cap_is_passed_by_no_more_than_the_requests_in_flight(
    model, server, priced, tmp_path, concurrency
):
    model_id, cost = priced
    asked, kept = model(model_id, max_cost=15.5 * cost, concurrency=concurrency), []
    asked.keep_account(tmp_path, 5 * cost)
    server.delay = 0.01
    with pytest.raises(Incomplete, match="higher --max-cost"):
        kept.extend(asked.ask(batches(10, 9)))
    assert 11 <= len(kept) == server.count <= 10 + concurrency


@one_provider
def test_a_run_that_ends_at_its_cap_is_complete(model, priced):
    model_id, cost = priced
    assert len(list(model(model_id, max_cost=2.5 * cost, concurrency=1).ask(batches(3)))) == 3


def test_a_capped_run_stops_when_it_loses_count(model, server, priced):
    choices, parts = [{"message": {"content": "C"}}], {"parts": [{"text": "C"}]}
    server.faults = [Raw(200, {"choices": choices, "candidates": [{"content": parts}]})]
    with pytest.raises(Incomplete, match="without token counts"):
        list(model(priced[0], max_cost=9, concurrency=1).ask(batches(5)))
    assert server.count == 1


@one_provider
@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 2, "completion_tokens_details": {"reasoning_tokens": 1000}},
        {"completion_tokens": 1002, "completion_tokens_details": {"reasoning_tokens": 1000}},
        {"completion_tokens": 1002, "total_tokens": 1402},
    ],
)
def test_thinking_is_counted_once_wherever_it_is_reported(model, server, usage):
    body = {"choices": [{"message": {"content": "C"}}], "usage": {"prompt_tokens": 400} | usage}
    server.faults = [Raw(200, body)]
    assert ask_one(model()).output_tokens == 1002


@one_provider
@pytest.mark.parametrize("batch", [False, True])
def test_answers_that_were_stored_without_a_cost_count_at_the_list_price(
    model, server, tmp_path, batch
):
    asked = model("gpt-4o", max_cost=3, batch=batch)
    asked.keep_account(tmp_path, 0, (1_000_000, 100_000))
    with pytest.raises(Incomplete, match=r"having spent \$3\.5000"):
        ask_one(asked)
    assert server.count == 0


@one_provider
@pytest.mark.parametrize("content", ["{", "[]", '{"dollars": "some"}'])
def test_a_damaged_account_is_named(model, tmp_path, content):
    (tmp_path / "unstored.json").write_text(content)
    with pytest.raises(InputError, match=r"unstored\.json should read like"):
        model().keep_account(tmp_path, 0)
