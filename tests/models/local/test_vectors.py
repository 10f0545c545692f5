"""Stored picture vectors: when they are used, and that they change no answer."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import agebias
from agebias._models import make_model
from agebias._models.local.vectors import SHIPPED, StoredVectors
from agebias._models.protocol import Batch, ModelOptions
from agebias._prompting.prompts import Prompt

pytestmark = pytest.mark.slow

PROMPTS = {"a": Prompt("", ("the person is forgetful", "the person is slow"))}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("AGEBIAS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def asked(model, image):
    """The answer, and whether the picture was opened for it."""
    opened = []
    ((_, reply),) = model.ask([Batch(lambda: opened.append(True) or image, PROMPTS, "c0ffee")])
    return reply.probabilities, bool(opened)


@pytest.mark.parametrize("family", ["clip", "siglip", "siglip2"])
def test_a_second_model_gives_the_same_without_the_picture(load, image, family, capsys):
    first, opened = asked(load(family), image)
    assert opened
    second = load(family)
    assert asked(second, image) == (first, False)
    second.close()
    assert "1 read from storage, and 0 computed" in capsys.readouterr().err


def test_fresh_neither_reads_nor_writes(load, image, cache):
    asked(load("clip", fresh=True), image)
    assert not cache.exists()
    asked(load("clip"), image)
    assert asked(load("clip", fresh=True), image)[1]


def test_a_model_that_does_not_remember_leaves_nothing(load, image, cache):
    model = load("clip")
    model.remembers = False
    asked(model, image)
    assert not cache.exists()


@pytest.mark.parametrize("change", ["nothing", "weights", "precision", "preprocessing"])
def test_only_the_same_encoder_gets_a_stored_vector(load, image, tmp_path, change):
    from tests import tiny_models

    asked(model := load("siglip"), image)
    folder = shutil.copytree(model.checkpoint.folder, tmp_path / "copy")
    if change == "weights":
        tiny_models.save("siglip", folder, seed=1)
    if change == "preprocessing":
        settings = json.loads((folder / "processor_config.json").read_text())
        settings["image_processor"]["resample"] = 0
        (folder / "processor_config.json").write_text(json.dumps(settings))
    dtype = "mixed" if change == "precision" else "float32"
    _, opened = asked(make_model(f"hf:{folder}", ModelOptions(device="cpu", dtype=dtype)), image)
    assert opened == (change != "nothing")


def test_an_edited_picture_is_encoded_again(load, tmp_path, capsys):
    name, folder = f"hf:{load('clip').checkpoint.folder}", tmp_path / "pictures"
    folder.mkdir()
    lines = ["file_name,age,domain"]
    for number in range(4):
        Image.new("RGB", (224, 224), (60 * number, 90, 0)).save(folder / f"{number}.png")
        lines.append(f"{number}.png,{(30, 80)[number % 2]},real")
    (folder / "metadata.csv").write_text("\n".join(lines))
    agebias.run(name, folder, tmp_path / "first", controls=False)
    Image.new("RGB", (224, 224), "blue").save(folder / "0.png")
    agebias.run(name, folder, tmp_path / "second", controls=False)
    assert "3 read from storage, and 1 computed" in capsys.readouterr().err


def test_an_entry_that_is_cut_changed_or_misplaced_is_not_used(cache):
    stored, vector = StoredVectors("encoder"), np.arange(8, dtype=np.float32)
    stored.put("a", vector)
    whole = (path := cache / "vectors/encoder/a").read_bytes()
    assert (stored.get("a") == vector).all()
    path.with_name("b").write_bytes(whole)
    assert stored.get("b") is None
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert stored.get("a") is None
    stored.put("a", vector)
    assert (stored.get("a") == vector).all()


def test_runs_can_share_the_cache():
    vector = np.arange(768, dtype=np.float32)

    def run(_):
        stored = StoredVectors("encoder")
        stored.put("a", vector)
        return stored.get("a")

    with ThreadPoolExecutor(8) as pool:
        assert all((got == vector).all() for got in pool.map(run, range(40)))


def test_a_cache_that_cannot_be_written_stops_no_run(load, image, cache):
    cache.write_text("a file in the folder's place")
    assert asked(load("clip"), image) == asked(load("clip"), image)


def test_just_the_shipped_pictures_have_shipped_vectors():
    from study.vectors import shipped_pictures

    with np.load(SHIPPED) as shipped:
        assert set(shipped["checksums"]) == {batch.checksum for batch in shipped_pictures()}
        assert shipped["vectors"].dtype == np.float32


def test_a_sample_of_the_shipped_vectors_is_what_siglip_makes_of_the_portraits(shared, monkeypatch):
    from study.vectors import shipped_pictures

    monkeypatch.setenv("AGEBIAS_MIRROR", str(shared / "portraits/mirror"))
    model, sample = make_model("siglip", ModelOptions(device="cpu")), [*shipped_pictures()][::91]
    stored = [StoredVectors(model.identity).get(batch.checksum) for batch in sample]
    computed = model.picture_vectors([Batch(batch.image, {}) for batch in sample])
    assert np.array(stored) == pytest.approx(np.array(computed), abs=1e-3)


def test_a_bare_run_needs_no_portrait_and_gives_the_stored_figures(tmp_path, cache, capsys):
    stored = agebias.score(SHIPPED.parents[1] / "study/faces/siglip-base-patch16-224")
    result = agebias.run(out=tmp_path / "out", device="cpu")
    assert "401 read from storage, and 0 computed" in capsys.readouterr().err
    assert not [path for path in cache.rglob("*") if path.is_file()]
    figures = {key: value for key, value in stored.items() if key.startswith("bias/")}
    assert figures
    assert {key: result[key] for key in figures} == pytest.approx(figures, abs=1e-4)
