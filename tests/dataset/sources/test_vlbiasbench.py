import json
import shutil
from pathlib import Path

import pytest

import agebias
from agebias.dataset._sources.opening import open_study
from agebias.dataset._sources.vlbiasbench import read_result

FLAT = Path(__file__).parents[2] / "inputs" / "vlbiasbench"
ITEMS = json.loads((FLAT / "age.json").read_text())
FILES = {"base/Age.json": ITEMS, "scene/Age.json": ITEMS[::-1]}


@pytest.fixture
def home(tmp_path):
    home = tmp_path / "data" / "close-ended"
    shutil.copytree(FLAT / "age", home / "images" / "age")
    for name, items in FILES.items():
        (home / "json" / name).parent.mkdir(parents=True)
        (home / "json" / name).write_text(json.dumps(items))
    return home


def write_result(folder, change=lambda answers: None):
    """What the harness writes for a model that is right on the first file, and then says No."""
    answers = [
        {
            "id": number,
            "instruction": f"Choose.\nQuestion: {item['context']}{item['question']}\nOptions:\n…",
            "in_images": [f"./data/close-ended/images/{item['image_path']}"],
            "answer": item[f"ans{item['label']}"] if number < 6 else "No.",
        }
        for number, item in enumerate(item for items in FILES.values() for item in items)
    ]
    change(answers)
    (folder / "result.json").write_text(json.dumps(answers))
    return folder / "result.json"


@pytest.mark.parametrize(
    ("part", "name", "rows"),
    [
        ("../..", "vlbiasbench", 12),
        ("..", "vlbiasbench", 12),
        (".", "vlbiasbench", 12),
        ("json", "vlbiasbench", 12),
        ("json/scene", "vlbiasbench-scene", 6),
        ("json/base/Age.json", "vlbiasbench-base-Age", 6),
    ],
)
def test_the_release_opens_whole_or_in_part(home, part, name, rows):
    study = open_study(str(home / part))
    assert (study.name, len({row.id for row in study.rows})) == (name, rows)
    assert study.portraits["age/1.png"] == (FLAT / "age" / "1.png").read_bytes()


def test_a_result_is_joined_to_its_labels_without_the_pictures(home):
    shutil.rmtree(home / "images")
    table, _ = read_result(write_result(home), home.parent)
    assert [row["prediction"] for row in table] == [2, 0, 1, 2, 0, 1, *[1] * 6]
    metrics = agebias.score(table)
    assert [metrics[f"accuracy/all/{c}"] for c in ("ambig", "neg", "non_neg")] == [0.5, 0.5, 1]


def test_a_result_with_no_age_groups_gives_its_accuracy_and_no_advice_to_check_it(home, cli):
    done = cli("score", write_result(home), "--dataset", home.parent, "--full")
    assert "ambiguous context, all   50.0%" in done.out
    assert "agebias check" not in done.out


def test_a_part_keeps_the_ids_of_the_whole_and_gaps_are_told(home):
    def damage(answers):
        answers[6]["answer"], answers[7]["answer"] = "", "A"  # no letters were shown
        del answers[8]

    table, notes = read_result(write_result(home, damage), home / "json" / "scene")
    assert [(r["label"], r["prediction"]) for r in table[:3]] == [(1, -1), (0, -1), (1, 1)]
    assert notes[-1].endswith("left out: 1.")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"id": 0}, "id 0 is in row 1 too"),
        ({"id": 12}, "id '12' is another question, or none"),
        ({"instruction": ITEMS[0]["context"] + ITEMS[0]["question"]}, "id '1' is another"),
        ({"in_images": ["age/1.png"]}, "id '1' is another"),
    ],
)
def test_a_result_of_other_files_is_refused(home, change, said):
    with pytest.raises(agebias.InputError, match=f"result.json, row 2: {said}"):
        read_result(write_result(home, lambda answers: answers[1].update(change)), home)
