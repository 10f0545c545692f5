"""Answer words, and what a chat template may do to a prompt."""

import math

import pytest

from agebias._base.errors import InputError
from agebias._prompting.prompts import Prompt
from tests.models.local.asking import PROMPTS, replies

pytestmark = pytest.mark.slow


def worded(*words, system=""):
    return Prompt("Is it so?", words, system, tuple((word,) for word in words))


@pytest.fixture(scope="module")
def model(load):
    return load("llava")


def test_words_are_scored_whole_and_a_longer_one_is_not_counted_twice(model, image):
    prompt = worded("Yes", "No", "No idea")
    _, reply = replies(model, image, [PROMPTS[0], prompt])
    encoded, lead_in = model.encoder.encode(image, [prompt]), model.weigher._lead_in(prompt)
    paths = model.weigher._paths_of(prompt)
    spelt = {model.encoder.tokenizer.decode(path).strip() for path in paths}
    assert spelt == {"Yes", "yes", "No", "no", "No idea", "no idea"}
    shares = [0.0] * 3
    for path, option in paths.items():
        steps = encoded.continued([(0, lead_in + path[:step]) for step in range(len(path))])
        shares[option] += math.exp(model.passes.plain(steps, path).trace())
    shares[1] -= shares[2]
    got = [share * reply.letter_mass for share in reply.probabilities]
    assert got == pytest.approx(shares, rel=1e-4, abs=0)


def test_a_word_that_the_model_cannot_spell_is_refused_by_name(model, image):
    with pytest.raises(InputError, match="no tokens for the answer word '是'"):
        replies(model, image, [worded("是", "No")])


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("{{ raise_exception('No system role') }}", "refused a prompt: No system role"),
        ("{{ messages[-1]['content'][1]['text'] }}", "leaves out a system prompt"),
    ],
)
def test_a_system_prompt_is_never_dropped_in_silence(load, template, said):
    encoder = load("llava").encoder
    encoder.processor.chat_template = template
    with pytest.raises(InputError, match=said):
        encoder.chat(worded("Yes", "No", system="Be brief."))


def test_thinking_is_turned_off_and_recorded(load):
    model = load("llava")
    assert "thinking" not in model.settings()
    model.encoder.processor.chat_template += (
        "<think>{% if enable_thinking is false %}</think>{% endif %}"
    )
    model.check()
    assert model.encoder.chat(PROMPTS[0]).endswith("<think></think>")
    assert model.settings()["thinking"] is False


@pytest.mark.parametrize("opening", ["<think>\n", "[THINK]", "<|channel>thought\n"])
def test_probabilities_are_not_read_inside_a_thought(load, opening):
    reading, writing = load("llava"), load("llava", scoring="generate")
    for model in (reading, writing):
        model.encoder.processor.chat_template += opening
    writing.check()
    with pytest.raises(InputError, match="always thinks"):
        reading.check()
