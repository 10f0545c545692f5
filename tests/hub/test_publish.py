import json
import zlib

import pytest

import agebias
from agebias.dataset._sources.opening import open_study
from agebias.dataset._sources.shipped import CONFIGS
from tests.planted import paint_pairs
from tests.stand_in_hub import TOKEN, stand_in_hub

# The Gradio Space carries the dataset's Parquet files on purpose.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:It seems that you are about")]

# A stranger's program: it has the two libraries and the Hub, and no agebias or torch.
STRANGER = """
import sys
sys.modules.update(agebias=None, transformers=None)
import datasets, evaluate, json, zlib
del sys.modules["transformers"]  # it was hidden from evaluate, which would take seconds to load it
datasets.config.USE_PARQUET_EXPORT = datasets.config.TORCH_AVAILABLE = False
rows = datasets.load_dataset("ns/agebias", sys.argv[1], split="test")
names = ["condition", "domain", "age_group", "pair_id", "question_id", "stereotype"]
later = {"source", "gender", "trait", "valence"} & set(rows.column_names)
columns = {name: list(rows[name]) for name in [*names, *later]}
guesses = [zlib.crc32(name.encode()) % 3 for name in rows["id"]]
figures = evaluate.load("ns/age_bias").compute(
    predictions=guesses, references=list(rows["label"]), **columns
)
pixel = rows[-1]["image"].getpixel((9, 9))
print(json.dumps([rows.remove_columns("image").to_list(), pixel, figures]))
"""


@pytest.fixture
def hub(tmp_path):
    with stand_in_hub(tmp_path) as hub:
        yield hub


def assert_same_from_the_hub(hub, config, local):
    done = hub.python("-c", STRANGER, config)
    assert done.returncode == 0, done.stderr
    rows, pixel, figures = json.loads(done.stdout)
    by_id = {row["id"]: row for row in local.remove_columns("image").to_list()}
    assert {row["id"]: row for row in rows} == by_id
    assert tuple(pixel) == local[list(by_id).index(rows[-1]["id"])]["image"].getpixel((9, 9))
    guessed = [row | {"prediction": zlib.crc32(row["id"].encode()) % 3} for row in rows]
    del figures["warnings"]
    assert figures == {
        key: pytest.approx(value) if isinstance(value, float) else value
        for key, value in agebias.score(guessed).items()
        if key != "warnings" and not key.startswith("control/")  # the metric has no controls
    }


def test_publishing_twice_leaves_just_the_second_version_for_a_stranger(
    hub, logged_in, cli, tmp_path
):
    logged_in(TOKEN)
    assert cli("publish", "ns", "--manifest", paint_pairs(tmp_path, 3)).code == 0
    assert hub.private == dict.fromkeys(
        ("datasets/ns/agebias", "spaces/ns/age_bias", "spaces/ns/agebias"), True
    )
    assert list(hub.hardware.values()) == [None, None, "zero-a10g"]

    manifest, out = paint_pairs(tmp_path, 2), tmp_path / "staged"
    metric = hub.files["spaces/ns/age_bias"]
    metric |= {"old/[m]odule.py": b"", "old/module.py": b"its owner's"}
    metric[".agebias-published"] += b"\nold/[m]odule.py"
    del hub.files["datasets/ns/agebias"][".agebias-published"]  # its index still names its files
    second = cli("publish", "ns", "--manifest", manifest, "--public", "--out", out)
    assert second.out.endswith(
        'load_dataset("ns/agebias", split="test")\nevaluate.load("ns/age_bias")\n'
    )
    assert not any(hub.private.values())
    assert metric.pop("old/module.py") == b"its owner's"
    for repository, part in zip(hub.private, ("dataset", "metric", "space"), strict=True):
        staged = [p.relative_to(out / part) for p in (out / part).rglob("*") if p.is_file()]
        assert set(hub.files[repository]) == {path.as_posix() for path in staged}
    assert_same_from_the_hub(hub, "pairs", agebias.load(manifest))

    code = "from agebias.dataset._sources.opening import open_study\n"
    code += "print(open_study('ns/agebias').digest)"
    assert hub.python("-c", code).stdout.strip() == open_study(str(manifest)).digest


def test_a_repository_that_exists_keeps_its_visibility_and_its_owners_files(
    hub, logged_in, cli, tmp_path
):
    logged_in(TOKEN)
    name, manifest = "datasets/ns/agebias", paint_pairs(tmp_path, 1)
    hub.files[name], hub.private[name] = {"paper.pdf": b"mine"}, False
    assert "dataset ns/agebias, which is public" in cli("publish", "ns", "--manifest", manifest).err
    assert list(hub.private.values()) == [False, True, True]
    assert cli("publish", "ns", "--manifest", manifest, "--private").code == 0
    assert all(hub.private.values())
    assert hub.files[name]["paper.pdf"] == b"mine"


def test_the_shipped_core_comes_back_the_same_from_a_private_repository(
    hub, logged_in, cli, shared, monkeypatch
):
    logged_in(TOKEN)
    monkeypatch.setattr("agebias.dataset._hub_folder.CONFIGS", {"core": CONFIGS["core"]})
    mirror = shared / "portraits" / "mirror"
    assert cli("publish", "ns", "--mirror", mirror).code == 0
    assert_same_from_the_hub(hub, "core", agebias.load("core", mirror=mirror))


@pytest.fixture
def logged_in(hub, monkeypatch):
    """For commands in this process, which are far quicker."""
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)
    files = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr("huggingface_hub.constants.HUGGINGFACE_CO_URL_TEMPLATE", files)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_TOKEN_PATH", str(hub.home / "token"))
    monkeypatch.delenv("HUGGING_FACE_HUB_TOKEN", raising=False)
    return lambda token: monkeypatch.setenv("HF_TOKEN", token)


@pytest.mark.parametrize(
    ("token", "words"), [("", "needs a write token"), ("hf_other", "HTTP 403")]
)
def test_a_missing_or_refused_token_is_one_clear_line(hub, logged_in, cli, tmp_path, token, words):
    logged_in(token)
    done = cli("publish", "ns", "--manifest", paint_pairs(tmp_path, 1))
    assert (done.code, hub.files) == (2, {})
    assert words in done.err.splitlines()[-1]


def test_a_space_that_is_refused_zero_gpu_goes_on_a_cpu(hub, logged_in, cli, tmp_path):
    logged_in(TOKEN)
    hub.lends_gpus = False
    done = cli("publish", "ns", "--manifest", paint_pairs(tmp_path, 1))
    assert (done.code, hub.hardware["spaces/ns/agebias"]) == (0, None)
    assert "refused ZeroGPU" in done.err


def test_a_dry_run_needs_no_token_and_replaces_only_its_own_files(hub, logged_in, cli, tmp_path):
    logged_in("")
    arguments = ["publish", "ns", "--dry-run", "--manifest", paint_pairs(tmp_path, 1), "--out"]
    assert cli(*arguments, tmp_path / "out").code == 0
    assert hub.asked == []
    space = tmp_path / "out" / "space"
    wanted = (space / "requirements.txt").read_text()
    assert "torch" in wanted
    assert "agebias" not in wanted
    assert "==" not in wanted  # the Hub adds pins of its own; .ci/installed resolves the two
    assert 'sdk_version: "6.34.0"' in (space / "README.md").read_text("utf-8")
    assert cli(*arguments, tmp_path / "out").code == 0
    assert "already holds other files" in cli(*arguments, tmp_path).err
