"""A checkpoint loads whole or not at all, and is known by its weights."""

import json

import pytest

import agebias
from agebias._base.errors import InputError
from agebias._models import make_model
from agebias._models.protocol import ModelOptions

pytestmark = pytest.mark.slow


def save(family, folder, **more):
    from tests import tiny_models

    return tiny_models.save(family, folder, **more)


def rewrite(folder, change):
    from safetensors.torch import load_file, save_file

    path = folder / "model.safetensors"
    weights = {name: weight.clone() for name, weight in load_file(path).items()}
    save_file(change(weights), path, {"format": "pt"})


def opened(folder, **options):
    return make_model(f"hf:{folder}", ModelOptions(device="cpu", dtype="float32", **options))


def without(part):
    return lambda weights: {name: w for name, w in weights.items() if part not in name}


def beside(name):
    return lambda weights: weights | {name: weights["logit_scale"].clone()}


@pytest.mark.parametrize(
    ("family", "change", "message"),
    [
        ("siglip", without("logit_scale"), "lacks weights .*: logit_scale\\. Save"),
        (
            "clip",
            lambda weights: {f"_orig_mod.{n}": w for n, w in weights.items()},
            "and \\d+ more",
        ),
        ("llava", without("projector"), "lacks weights .*multi_modal_projector"),
        ("blip", without("text_encoder"), "lacks weights .*text_encoder"),
        ("siglip", lambda w: w | {"logit_bias": w["logit_bias"].repeat(2)}, "shape: logit_bias"),
        ("clip", beside("text_model.encoder.layers.2.mlp.fc1.bias"), "no place for: .*layers.2"),
        ("clip", beside("text_projection.lora_A.weight"), "no place for: .*lora_A"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_name(tmp_path, family, change, message):
    save(family, tmp_path)
    rewrite(tmp_path, change)
    with pytest.raises(InputError, match=message):
        opened(tmp_path).load()


def test_a_trainers_spare_head_is_let_through(tmp_path):
    save("clip", tmp_path)
    rewrite(tmp_path, beside("v_head.summary.bias"))
    opened(tmp_path).load()


@pytest.mark.parametrize("family", ["clip", "siglip", "siglip2", "blip", "gemma3", "qwen2_vl"])
def test_a_folder_with_no_tokeniser_is_refused(tmp_path, family):
    save(family, tmp_path)
    for file in tmp_path.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(InputError, match="tokeniser's files"):
        opened(tmp_path).check()


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["adapter_config.json"], "PEFT adapter .* Merge it"),
        (["adapter_config.json", "config.json"], "PEFT adapter .* Merge it"),
        (["open_clip_config.json"], "open_clip's format. Convert it .* py:"),
        ([], "has no config.json"),
    ],
)
def test_a_folder_of_another_kind_is_told_what_it_is(tmp_path, files, message, dry_run):
    for name in files:
        (tmp_path / name).write_text('{"model_type": "clip"}')
    with pytest.raises(InputError, match=message):
        opened(tmp_path, dry_run=dry_run)


def test_changed_weights_never_get_the_old_answers(tmp_path):
    def run(seed):
        name = save("clip", tmp_path / "model", seed=seed)
        agebias.run(name, "sketches", tmp_path / "out", limit=24, question_file="traits")

    run(seed=0)
    with pytest.raises(InputError, match="revision was"):
        run(seed=1)


def test_a_shard_counts_wherever_it_lies(tmp_path):
    versions = set()
    for seed in (0, 1):
        save("clip", tmp_path, seed=seed)
        (tmp_path / "shards").mkdir(exist_ok=True)
        (tmp_path / "model.safetensors").replace(tmp_path / "shards/1.safetensors")
        index = {"weight_map": {"logit_scale": "shards/1.safetensors"}}
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
        checkpoint = opened(tmp_path).checkpoint
        versions |= {checkpoint.revision, checkpoint.checksum()}
    assert len(versions) == 4
