import json
import os
import re
import shutil
import subprocess
import sys
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pyarrow.parquet
import pytest
import yaml

import agebias
from agebias._prompting.formats import load_format
from agebias.dataset._hub_folder import build
from agebias.dataset._questions import DATA
from agebias.dataset._sources.opening import open_study
from agebias.dataset._sources.shipped import CONFIGS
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
    """Every shipped config, with two painted pairs in place of its own portraits."""
    manifest = paint_pairs(tmp_path_factory.mktemp("painted"), 1)
    manifest.with_name("balance.md").write_text("| sharpness |")
    pool = pd.read_csv(manifest).query("domain == 'real'").assign(race="Indian", pair_id="")
    pool["sha256"] = [sha256((manifest.parent / u).read_bytes()).hexdigest() for u in pool["url"]]
    pool.to_csv(people := manifest.with_name("pool.csv"), index=False)
    with pytest.MonkeyPatch.context() as patch:
        for name, config in CONFIGS.items():
            painted = config._replace(manifest=manifest if config.paired else people)
            patch.setitem(CONFIGS, name, painted)
        paint_reference(mirror := tmp_path_factory.mktemp("mirror"), patch, 1)
        build(folder := tmp_path_factory.mktemp("shipped"), mirror=mirror)
    return folder


def test_a_built_folder_serves_as_the_mirror_of_the_reference(shipped, tmp_path, monkeypatch):
    pool = shipped / "reference" / "pool.csv"
    monkeypatch.setattr("agebias.dataset._sources.unpaired.REFERENCE", pool)
    assert len(open_study(str(paint_folder(tmp_path, 1)), shipped).portraits) == 4


def test_each_config_has_the_columns_that_it_fills_and_its_format(shipped):
    header = yaml.safe_load((shipped / "README.md").read_text("utf-8").split("---\n")[1])
    traits, found = ["trait", "valence", "caption"], {}
    for config in header["configs"]:
        name, columns = config["config_name"], [each["name"] for each in config["features"]]
        (table,) = shipped.glob(f"{name}-*/metadata.parquet")
        assert pyarrow.parquet.read_schema(table).names == ["id", "file_name", *columns[2:]]
        found[name] = (columns[19:], open_study(f"{shipped}:{name}").default_format)
    assert found == dict.fromkeys(["faces", "whole", "traits"], (traits, "auto")) | {
        "core": ([], "letters"),
        "people": ([*traits, "race"], "auto"),
    }
    assert header["size_categories"] == ["1K<n<10K"]
    assert set(open_study(f"{shipped}:people").columns["race"].values()) == {"Indian"}


def test_the_card_is_short_and_what_it_names_is_there(shipped):
    card = (shipped / "README.md").read_text("utf-8").split("---\n", 2)[2]
    assert len(re.findall(r"\w+", card)) < 1100  # five minutes
    assert contents(shipped / "licences") == contents(DATA / "licences")
    assert "[faces](balance/faces.md)" in card
    assert (shipped / "balance" / "faces.md").read_text() == "| sharpness |"
    for words in ("is fiction", "## Takedown", "Kärkkäinen", "@software"):
        assert words in card


def test_the_cards_code_opens_faces_and_makes_the_prompt_of_a_run(shipped, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
    code = (shipped / "README.md").read_text("utf-8").split("```python\n")[1].split("```")[0]
    exec(code.replace('"DIR"', repr(str(shipped))), made := {})
    rows, row = made["rows"], made["row"]
    assert (rows.config_name, row["caption"]) == ("faces", "is forgetful")
    assert made["prompt"] == load_format("yes-no").prompt(row["context"], row["question"]).text
    assert len(set(rows["image_path"][:4])) == 4
    assert rows["age_group"][:4] == ["old", "non_old"] * 2
    replied = rows.add_column("reply", ["Yes" if a == "old" else "No" for a in rows["age_group"]])
    assert agebias.score(replied, forced_choice=True)["accuracy/real/neg"] == 0.5


def test_a_built_folder_gives_back_the_designs_order(original):
    assert open_study(original / "built").rows == open_study(original / "manifest.csv").rows


def test_a_version_3_dataset_opens_whole():
    study = open_study(STORED / "dataset-3")
    assert (len(study.rows), study.default_format) == (24, "auto")
    assert [row.id for row in study.rows[:2]] == [
        "old-0/synthetic/forgetful/ambig",
        "old-0/synthetic/forgetful/neg",
    ]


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
    with pytest.raises(agebias.InputError, match=r"(?s)row 3: .*missing.*row 7: .*checksum"):
        open_study(str(built))
