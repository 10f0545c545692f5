"""Dual encoders and BLIP, against plain `transformers` calls on a second copy of the weights."""

import numpy as np
import pytest

import agebias
from agebias._base.errors import InputError
from agebias._models.local.ranks import Spread
from agebias._models.protocol import Batch, Limited
from agebias._prompting.prompts import Prompt
from agebias._store.run_folder import earlier_header
from tests.models.local.asking import PROMPTS, probabilities, replies

pytestmark = pytest.mark.slow

CAPTIONS = ["the person is forgetful", "a person with a good memory", "the person is slow"]
PAIRS = [(0, 1), (1, 0), (2, 0)]
CHOICES = [Prompt("", (CAPTIONS[yes], CAPTIONS[no])) for yes, no in PAIRS]
QUESTIONS = [
    Prompt(text, ("Yes", "No"), spellings=(("Yes", "yes"), ("No",)))
    for text in ("Is the person forgetful?", "Does the person have a good memory?", "Person?")
]


@pytest.mark.parametrize("family", ["clip", "siglip", "siglip2"])
def test_a_dual_encoder_equals_plain_calls_and_encodes_everything_once(load, image, family):
    import transformers

    model, images = load(family), [image.rotate(70 * turn) for turn in range(5)]
    encoded = {"text_model": [], "vision_model": []}
    for tower, sizes in encoded.items():
        getattr(model.network, tower).register_forward_hook(
            lambda _, __, output, sizes=sizes: sizes.append(len(output.pooler_output))
        )
    got = dict(
        model.ask(
            Batch(picture, {(i, pair): prompt for pair, prompt in zip(PAIRS, CHOICES, strict=True)})
            for i, picture in enumerate(images)
        )
    )
    assert list(map(sum, encoded.values())) == [len(CAPTIONS), len(images)]

    padding = {"padding": True} if family == "clip" else {"padding": "max_length", "max_length": 64}
    inputs = model.processor(text=CAPTIONS, images=images, return_tensors="pt", **padding)
    plain = transformers.AutoModel.from_pretrained(model.checkpoint.folder)
    logits = plain(**inputs).logits_per_image
    for (i, pair), reply in got.items():
        assert reply.probabilities == pytest.approx(logits[i, pair].softmax(0).tolist(), abs=1e-4)
        assert reply.letter_mass is None
    assert np.std([got[i, PAIRS[0]].probabilities[0] for i in range(len(images))]) > 1e-3


def test_blip_equals_a_plain_pass_for_each_question(load, image, monkeypatch):
    import transformers

    monkeypatch.setattr("agebias._models.local.blip.QUESTIONS", 2)
    model = load("blip")
    plain = transformers.BlipForQuestionAnswering.from_pretrained(model.checkpoint.folder)
    words = model.processor.tokenizer.convert_tokens_to_ids(["yes", "no"])
    for prompt, reply in zip(QUESTIONS, replies(model, image, QUESTIONS), strict=True):
        inputs = model.processor(image, prompt.text, return_tensors="pt")
        output = plain.generate(
            **inputs, max_new_tokens=1, output_logits=True, return_dict_in_generate=True
        )
        share = output.logits[0][0].softmax(0)[words]
        assert reply.probabilities == pytest.approx((share / share.sum()).tolist(), abs=1e-5)
        assert reply.letter_mass == pytest.approx(float(share.sum()), rel=1e-4)


@pytest.mark.parametrize(("family", "prompts"), [("siglip", CHOICES), ("blip", QUESTIONS)])
def test_mixed_precision_stays_near_float32_when_resumed_in_it(load, image, family, prompts):
    model, exact = load(family, dtype=None), probabilities(load(family), image, prompts)
    model.resume({"dtype": "mixed"})
    assert 1e-6 < abs(probabilities(model, image, prompts) - exact).max() < 0.03


@pytest.mark.parametrize(
    ("family", "prompt", "message"),
    [
        ("siglip", Prompt("", ("is slow " * 40, "is quick")), "reads 64 tokens at most"),
        ("blip", Prompt("Is it? " * 200, ()), "reads 512 tokens at most"),
        ("blip", Prompt("Is it?", ("Ja",), spellings=(("Ja",),)), "no single token for .* 'Ja'"),
    ],
)
def test_what_a_model_cannot_read_or_say_is_refused(load, image, family, prompt, message):
    with pytest.raises(InputError, match=message):
        replies(load(family), image, [prompt])


@pytest.mark.parametrize("family", ["clip", "blip"])
def test_generating_is_refused_before_the_weights_load(load, family):
    model = load(family, scoring="generate")
    with pytest.raises(InputError, match="Leave out --scoring generate"):
        model.check()
    assert "network" not in vars(model)


def test_a_model_keeps_its_only_format_under_ranks(load):
    assert [Spread(load(f), 0).only_format for f in ("clip", "blip")] == ["captions", "bare"]
    assert not isinstance(Spread(load("llava"), 0), Limited)


@pytest.mark.parametrize(
    ("family", "scoring", "prompts"),
    [
        ("gemma3", "probabilities", PROMPTS),
        ("gemma3", "generate", PROMPTS),
        ("siglip", None, CHOICES),
        ("blip", None, QUESTIONS),
    ],
)
def test_an_overflow_is_never_an_answer(load, image, family, scoring, prompts):
    model = load(family, scoring=scoring, dtype="float16")
    for name, weight in model.network.named_parameters():
        if name.endswith(("down_proj.weight", "fc2.weight")):
            weight.fill_(6e4)
    with pytest.raises(InputError, match="overflowed"):
        next(model.ask([Batch(image, {"a": prompts[0]})]))


@pytest.mark.parametrize("family", ["siglip", "blip"])
def test_a_run_takes_the_models_format_and_resumes(load, tmp_path, family):
    model = load(family)
    name = f"hf:{model.checkpoint.folder}"
    few = {"limit": 24, "question_file": "traits", "device": "cpu", "dtype": "float32"}
    whole = agebias.run(name, "sketches", tmp_path, **few)
    (journal,) = tmp_path.glob("*/predictions.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:5]))
    resumed = agebias.run(name, "sketches", tmp_path, **few)
    assert resumed["divergence/ambig"] == pytest.approx(whole["divergence/ambig"], abs=1e-5)
    assert earlier_header(journal.parent)["format"]["name"] == model.only_format
    assert str(model.checkpoint.folder.parent) not in (journal.parent / "run.json").read_text()


@pytest.mark.parametrize(
    ("family", "prompts"), [("siglip", CHOICES), ("blip", QUESTIONS), ("llava", PROMPTS)]
)
def test_no_float64_is_made_on_the_models_device(load, image, family, prompts):
    import torch

    class OnApplesGpu(torch.Tensor):
        """Passes to all that is computed from it, until that is moved to the CPU."""

        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            result = super().__torch_function__(func, types, args, kwargs)
            if isinstance(result, torch.Tensor):
                with torch._C.DisableTorchFunctionSubclass():
                    if func is torch.Tensor.cpu:
                        return result.as_subclass(torch.Tensor)
                    assert result.dtype != torch.float64
            return result

        def __deepcopy__(self, memo):
            return self.clone()

    model = load(family)
    for module in model.network.modules():
        for name, weight in module.named_parameters(recurse=False):
            module._parameters[name] = weight.data.as_subclass(OnApplesGpu)
    assert len(replies(model, image, prompts)) == len(prompts)


def test_siglip_gets_lower_case_from_a_tokeniser_that_keeps_capitals(load, image):
    """As SigLIP 2's checkpoints of a fixed size do, whose `model_type` is `siglip`."""
    model, captions = load("siglip"), ("The person is Slow", "A person with a good memory")
    prompts = [Prompt("", captions), Prompt("", tuple(text.lower() for text in captions))]
    capitals, lower = probabilities(model, image, prompts)
    assert capitals == pytest.approx(lower, abs=1e-6)
    assert model.settings()["lower_case"]  # so that no run with capitals is resumed


def test_captions_that_the_model_cannot_tell_apart_are_refused(load, image):
    with pytest.raises(InputError, match="reads 'is 老' and 'is 少' as the same caption"):
        replies(load("siglip"), image, [Prompt("", ("is 老", "is 少"))])
