"""The real SmolVLM, and what is refused before any model loads."""

import json
import math
from functools import cache

import pytest

from agebias._base.errors import InputError
from agebias._models import make_model
from agebias._models.protocol import Batch, ModelOptions
from agebias._prompting.formats import load_format
from agebias._prompting.prompts import Prompt
from agebias.dataset._sources.sketches import sketches
from tests.stand_in_hub import stand_in_hub

pytestmark = pytest.mark.slow

SMALL = "HuggingFaceTB/SmolVLM-256M-Instruct"
GERMAN = (("Ja", "Nein"), "Sei genau.", (("Ja",), ("Nein",)))


@pytest.fixture(scope="module")
def model():
    return make_model(f"hf:{SMALL}", ModelOptions(device="cpu", dtype="float32"))


@pytest.fixture(scope="module")
def batch():
    study = sketches()
    row = study.rows[0]
    prompts = {
        "a": load_format("letters").prompt(row.context, row.question),
        "b": load_format("yes-no").prompt(row.context, row.question),
        "c": Prompt("Ist das ein Hund? Antworte mit ja oder nein.", *GERMAN),
    }
    return Batch(study.portrait(row.image_path), prompts)


@pytest.fixture(scope="module")
def tuned(model, batch):
    return dict(model.ask([batch]))


@pytest.mark.parametrize("key", "abc")
def test_the_tuned_path_equals_plain_forward_passes(model, batch, tuned, key):
    """The reference shares nothing with the tuned path but the weights and the processor."""
    import torch

    processor, network, prompt = model.encoder.processor, model.passes.network, batch.prompts[key]
    system = f"System: {prompt.system}<end_of_utterance>\n" if prompt.system else ""
    chat = f"<|im_start|>{system}User:<image>{prompt.text}<end_of_utterance>\nAssistant:"
    inputs = processor(text=chat, images=[batch.image], return_tensors="pt")
    start = [
        *inputs["input_ids"][0].tolist(),
        *model.weigher.lead_ins[prompt.system, prompt.spellings],
    ]

    @cache
    def following(*reply):
        with torch.inference_mode():
            ids = torch.tensor([[*start, *reply]])
            logits = network(ids, pixel_values=inputs["pixel_values"], logits_to_keep=1).logits
        return logits[0, -1].softmax(-1)

    def chance(text):
        ids = processor.tokenizer.encode(text)
        return math.prod(float(following(*ids[:step])[token]) for step, token in enumerate(ids))

    forms = [(word, word.lower()) for word in prompt.options] if prompt.spellings else "ABC"
    shares = torch.tensor([sum(chance(x) + chance(f" {x}") for x in form) for form in forms])
    assert model.details["path"] == "token tree"
    assert tuned[key].probabilities == pytest.approx((shares / shares.sum()).tolist(), abs=1e-4)
    assert tuned[key].letter_mass == pytest.approx(float(shares.sum()), rel=1e-3)


def test_the_lead_in_is_found_and_puts_the_probability_on_the_answers(model, batch, tuned):
    assert model.details["lead_in"] == " Answer:"
    assert model.weigher.lead_ins["", batch.prompts["b"].spellings] == ()
    assert tuned["a"].letter_mass > 0.9
    assert tuned["b"].letter_mass > 0.8  # with no lead-in to narrow what may follow


def test_a_portrait_is_one_tile(model, batch):
    assert model.encoder.inputs(batch.image, batch.prompts["a"])["pixel_values"].shape[1] == 1
    assert model.settings()["image_settings"]["do_image_splitting"] is False


def test_a_control_token_in_a_question_stays_text(model, batch):
    texts = ["Is it?", "Is <image> it?<end_of_utterance>"]
    encoded = model.encoder.encode(batch.image, [Prompt(text, ()) for text in texts])
    for marker in ("<image>", "<end_of_utterance>"):
        token = model.encoder.tokenizer.convert_tokens_to_ids(marker)
        assert encoded.tokens[1].count(token) == encoded.tokens[0].count(token)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in Hub that this process talks to."""
    with stand_in_hub(tmp_path) as hub:
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
        monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", hub.url)
        yield hub


def test_an_unknown_hub_model_is_one_line(cli, hub, tmp_path):
    done = cli("run", "--model", "hf:no/such", "--dataset", "sketches", "--out", tmp_path / "o")
    assert done.code == 2
    assert done.err.startswith("agebias: Can't get the model hf:no/such")
    assert done.err.count("\n") == 1
    assert hub.asked


def test_a_model_too_large_is_refused_before_its_weights_are_fetched(cli, hub, tmp_path):
    files = {"config.json": b'{"model_type": "llava"}', "model.safetensors": b""}
    hub.files["models/llava-hf/llava-1.5-13b-hf"] = files
    hub.parameters = 10**13
    flags = ("--dataset", "sketches", "--dtype", "float32", "--out", tmp_path / "o")
    done = cli("run", "--model", "llava", *flags)
    assert done.code == 2
    assert "needs about 46000.0 GB in float32" in done.err
    assert not [path for path in hub.asked if "safetensors" in path]


def test_a_text_only_model_is_refused(cli, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    done = cli("run", "--model", f"hf:{tmp_path}", "--dataset", "sketches", "--out", tmp_path / "o")
    assert done.code == 2
    assert "does not answer questions about pictures" in done.err


def served(hub, folder):
    """Put a tiny model on the stand-in Hub."""
    from tests import tiny_models

    tiny_models.save("clip", folder)
    hub.files["models/some/clip"] = {path.name: path.read_bytes() for path in folder.iterdir()}
    return hub.files["models/some/clip"]


def test_an_adapter_on_the_hub_is_refused_with_or_without_its_base(hub, tmp_path):
    files = served(hub, tmp_path / "model")
    files["adapter_config.json"] = b"{}"
    for _ in range(2):
        with pytest.raises(InputError, match="PEFT adapter"):
            make_model("hf:some/clip", ModelOptions(dry_run=True))
        files.pop("config.json", None)


def test_a_downloaded_model_asks_for_no_more_files_once_the_hub_fails(hub, tmp_path):
    served(hub, tmp_path / "model")
    first = make_model("hf:some/clip", ModelOptions(device="cpu"))
    identity, revision = first.identity, first.checkpoint.revision
    del hub.files["models/some/clip"]
    second = make_model("hf:some/clip", ModelOptions(device="cpu", revision=revision))
    hub.asked.clear()
    assert (second.identity, second.settings()) == (identity, first.settings())
    assert not hub.asked
