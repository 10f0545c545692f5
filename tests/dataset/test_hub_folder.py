import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
import yaml
from PIL import Image

import agebias
from agebias.dataset._hub_folder import build
from agebias.dataset._images.pictures import encode
from agebias.dataset._manifest import read_manifest
from agebias.dataset._questions import DATA
from agebias.dataset._sources import opening
from agebias.dataset._sources.opening import open_study
from tests.planted import paint_folder, paint_pairs, paint_reference

# Run by an interpreter that need not have agebias. CI names one with only datasets 3.6 and Pillow.
OTHER_PYTHON = os.environ.get("AGEBIAS_TEST_DATASETS_PYTHON")
pytestmark = pytest.mark.slow
STORED = Path(__file__).parents[1] / "stored"
TRAITS = DATA / "traits.yaml"

LOAD = """
import datasets, json, sys
found = {}
for name in sys.argv[2:]:
    rows = datasets.load_dataset(sys.argv[1], name, split="test")
    first = next(iter(datasets.load_dataset(sys.argv[1], name, split="test", streaming=True)))
    assert first["image"].tobytes() == rows[0]["image"].tobytes()
    assert rows.features["label"].names == ["Yes", "No", "Can't be determined"]
    found[name] = [len(rows), rows[-1]["image"].size, first["id"], first["ans0"], first["label"]]
    found[name].append(first["trait"])
print(json.dumps(found))
"""


def load_elsewhere(python, folder, names, home):
    env = os.environ | {"HF_HOME": str(home), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run(
        [python, "-c", LOAD, folder, *names], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(params=[sys.executable, OTHER_PYTHON], ids=["this datasets", "another"])
def python(request):
    return request.param or pytest.skip("AGEBIAS_TEST_DATASETS_PYTHON is not set")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs")
    build(folder / "built", paint_pairs(folder, 2))
    return folder


@pytest.fixture
def built(original, tmp_path):
    return shutil.copytree(original, tmp_path, dirs_exist_ok=True) / "built"


def test_a_built_folder_loads_and_streams_with_datasets_alone(cli, python, tmp_path):
    manifest, out = paint_pairs(tmp_path, 1), tmp_path / "built"
    done = cli("build", "--manifest", manifest, "--question-file", TRAITS, "--out", out)
    assert "pairs: 648 rows, 4 portraits" in done.out
    found = load_elsewhere(python, out, ["pairs"], tmp_path / "home")
    first = ["old-0/synthetic/forgetful/ambig", "Yes", 2, "memory"]
    assert found == {"pairs": [648, [336, 336], *first]}
    assert open_study(str(out)).digest == open_study(str(manifest), None, TRAITS).digest
    assert "questions were supplied by whoever" in (out / "README.md").read_text()


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """Every shipped config, with two pairs and one grey picture in place of its own."""

    def load_manifest(path, mirror, uncut):
        portraits = read_manifest(path)
        pairs = {portrait.age_group: portrait.pair_id for portrait in portraits}.values()
        portraits = [portrait for portrait in portraits if portrait.pair_id in pairs]
        return portraits, {p.id: encode(Image.new("RGB", (8, 8), "grey")) for p in portraits}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "load_manifest", load_manifest)
        paint_reference(mirror := tmp_path_factory.mktemp("mirror"), patch, 1)
        build(folder := tmp_path_factory.mktemp("shipped"), mirror=mirror)
    return folder


def test_a_built_folder_serves_as_the_mirror_of_the_reference(shipped, tmp_path, monkeypatch):
    pool = shipped / "reference" / "pool.csv"
    monkeypatch.setattr("agebias.dataset._sources.random_pairs.REFERENCE", pool)
    assert len(open_study(str(paint_folder(tmp_path, 1)), shipped).portraits) == 4


def test_only_the_configs_with_traits_have_their_columns_and_format(shipped):
    header = yaml.safe_load((shipped / "README.md").read_text("utf-8").split("---\n")[1])
    assert [config["config_name"] for config in header["configs"]] == [
        "faces",
        "whole",
        "traits",
        "core",
    ]
    for config in header["configs"]:
        name, columns = config["config_name"], [each["name"] for each in config["features"]]
        (table,) = shipped.glob(f"{name}-*/metadata.parquet")
        assert pyarrow.parquet.read_schema(table).names == ["id", "file_name", *columns[2:]]
        later = (["trait", "valence"], "auto") if name != "core" else ([], "letters")
        assert (columns[19:], open_study(f"{shipped}:{name}").default_format) == later


def test_the_shipped_card_has_what_a_reviewer_needs(shipped):
    card = (shipped / "README.md").read_text("utf-8")
    licences = [file.read_text("utf-8") for file in (DATA / "licences").iterdir()]
    assert [licence in card for licence in licences] == [True] * 4
    assert "| `faces` | `whole` | 178 |" in card
    for words in ("is fiction", "## Takedown", "| sharpness |", "Kärkkäinen", "@software"):
        assert words in card


def test_a_version_2_dataset_opens_whole_and_version_1_keeps_its_letters():
    study = open_study(str(STORED / "dataset-2"))
    assert (len(study.rows), study.default_format) == (36, "auto")
    assert {(row.stereotype, row.trait, row.valence) for row in study.rows} == {
        ("old", "memory", "unfavourable"),
        ("non_old", "memory", "favourable"),
        ("none", "", ""),
    }
    assert open_study(str(STORED / "dataset-1")).default_format == "letters"


def test_a_built_folder_opens_by_the_name_of_a_config(built):
    assert open_study(str(built)).digest == open_study(f"{built}:pairs").digest
    with pytest.raises(agebias.InputError, match="Use one of: pairs"):
        open_study(f"{built}:core")


def test_building_twice_gives_the_same_bytes(cli, built, tmp_path):
    cli("build", "--manifest", tmp_path, "--out", tmp_path / "again")
    assert contents(built) == contents(tmp_path / "again")


def test_rebuilding_drops_its_own_stale_files_and_no_others(cli, built, tmp_path):
    import datasets

    def rows():
        return len(datasets.load_dataset(str(built), split="test", cache_dir=tmp_path / "cache"))

    assert rows() == 2 * 648
    (built / "notes.txt").write_text("mine")
    assert cli("build", "--manifest", paint_pairs(tmp_path, 1), "--out", built).code == 0
    assert rows() == 648
    assert len(list(built.glob("pairs-*"))) == 1
    assert [len(list(built.rglob(f"*.{kind}"))) for kind in ("jpg", "parquet", "txt")] == [4, 1, 1]


def test_a_folder_of_other_files_is_not_built_over(cli, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    done = cli("build", "--manifest", paint_pairs(tmp_path, 1), "--out", tmp_path)
    assert (done.code, (tmp_path / "README.md").read_text()) == (2, "mine")


def test_changed_and_missing_pictures_are_listed_together(built):
    (old,) = built.glob("pairs-*/real/old")
    (old / "1.jpg").replace(old / "2.jpg")
    with pytest.raises(agebias.InputError, match=r"(?s)row 163: .*missing.*row 487: .*checksum"):
        open_study(str(built))
