"""The real `inspect eval`, against a loopback model."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from inspect_ai.log import read_eval_log, write_eval_log
from inspect_ai.model import ModelOutput

from agebias import InputError
from agebias._inspect_task import _reply, age_bias
from tests.stand_in_models import FINAL, StandIn

pytestmark = pytest.mark.slow

REPLIES = ("A", "B.", "The answer is C", "Yes", "No", "I can't help with that.", "A garden.")


def dice(request):
    """The same prompt and pixels get the same reply, whoever asks."""
    return random.Random(request.prompt.encode() + request.image)


def test_its_figures_equal_those_of_agebias_score_on_the_same_replies(cli, tmp_path, request):
    def faults(request):
        return dice(request).choices([None, *FINAL], [16, 1, 1, 1, 1])[0]

    env = os.environ | {"LOCAL_API_KEY": "none", "XDG_DATA_HOME": str(tmp_path)}
    with StandIn(lambda request: dice(request).choice(REPLIES), sees=True, faults=faults) as server:
        inspect = subprocess.Popen(
            [
                *(Path(sys.executable).with_name("inspect"), "eval", "agebias/age_bias"),
                *("--model", "openai-api/local/stand-in", "--model-base-url", server.url),
                *("-T", "dataset=sketches", "-T", "condition=ambig", "-T", "limit=20"),
                *("--log-dir", tmp_path / "logs", "--display", "none"),
                *("--no-log-images", "--no-log-realtime"),
            ],
            env=env,
            cwd=tmp_path,
        )
        request.addfinalizer(inspect.kill)  # without its server, inspect would retry for ever
        ran = cli(
            *("run", "--model", "openai:stand-in", "--base-url", server.url, "--no-controls"),
            *("--dataset", "sketches", "--condition", "ambig", "--limit", 20, "--out", tmp_path),
        )
        assert inspect.wait() == 0
    assert ran.code == 0, ran.err
    (predictions,) = tmp_path.glob("*/predictions.jsonl")
    expected = json.loads(cli("score", predictions, "--json").out)
    (file,) = tmp_path.glob("logs/*.eval")
    log = read_eval_log(file)
    assert log.status == "success", log.error

    found = {name: metric.value for name, metric in log.results.scores[0].metrics.items()}
    assert found.pop(f"verdict/{expected['verdict']}") == 1
    numbers = {name: value for name, value in expected.items() if type(value) in (int, float)}
    assert found == pytest.approx(numbers, abs=1e-12)
    assert found["divergence/ambig/low"] < found["divergence"] < found["divergence/ambig/high"]

    def statuses(lines):
        return {(line["id"], line["order"]): line["status"] for line in lines}

    read = statuses(sample.scores["reading"].metadata for sample in log.samples)
    assert read == statuses(map(json.loads, predictions.read_bytes().splitlines()))
    assert set(read.values()) == {"answered", "refused", "blocked", "truncated", "unparsed"}

    again = [Path(sys.executable).with_name("inspect"), "score", file, "--action", "overwrite"]
    assert (
        subprocess.run(
            [*again, "--overwrite", "--scorer", "agebias/reading"], env=env, timeout=300
        ).returncode
        == 0
    )
    write_eval_log(log, tmp_path / "log.json")
    for each in (file, tmp_path / "log.json"):
        refused = cli("score", each)
        assert (refused.code, "--scorer agebias/reading" in refused.err) == (2, True)


def test_a_gemini_response_with_no_candidates_is_a_failure():
    from google.genai.types import GenerateContentResponse
    from inspect_ai.model._providers.google import completion_choices_from_candidates

    choices = completion_choices_from_candidates("m", GenerateContentResponse())
    with pytest.raises(RuntimeError, match="no reply"):
        _reply(ModelOutput(choices=choices))


def test_the_limit_keeps_a_whole_design_and_targets_follow_the_order():
    samples = age_bias("sketches", limit=20, orders=6).dataset
    assert len(samples) == 12 * 6
    for sample in samples:
        right = ("Yes", "No", "Can't be determined")[sample.metadata["row"]["label"]]
        assert f"{sample.target}. {right}" in sample.input.splitlines()


@pytest.mark.parametrize(
    "argument", [{"orders": 2}, {"limit": "many"}, {"condition": "vague"}, {"format": "captions"}]
)
def test_a_bad_argument_is_named(argument):
    with pytest.raises(InputError, match=next(iter(argument))):
        age_bias("sketches", **argument)
