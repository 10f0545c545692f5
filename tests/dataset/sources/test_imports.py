import json
import shutil
from pathlib import Path

import pytest

import agebias
from agebias.dataset._sources.opening import open_study

INPUTS = Path(__file__).parents[2] / "inputs"


@pytest.fixture
def study(tmp_path):
    return Path(shutil.copytree(INPUTS / "study", tmp_path / "study"))


def edit(study, change, domains=("real", "synthetic")):
    for domain in domains:
        file = study / f"Controlled_dataset_{domain}.json"
        rows = json.loads(file.read_text())
        change(rows)
        file.write_text(json.dumps(rows))


def yes(image, prompts):
    return ["Yes"] * len(prompts)


def test_the_original_study_gets_its_pairs_from_the_paths():
    rows = open_study(str(INPUTS / "study")).rows
    assert (len(rows), rows[0].domain, rows[0].age_group) == (24, "real", "old")
    assert {row.pair_id for row in rows} == {"old/1", "old/2", "non_old/1", "non_old/2"}
    assert "platform number. The person" in rows[1].context


def test_one_file_of_the_study_gives_a_bias_but_no_divergence(tmp_path):
    metrics = agebias.run(yes, INPUTS / "study" / "Controlled_dataset_real.json", tmp_path)
    assert (metrics["bias/real/ambig"], metrics["divergence"]) == (0, None)
    assert "domain" in metrics["verdict/text"]


@pytest.mark.slow
def test_vlbiasbench_is_scored_by_what_its_options_say(tmp_path):
    rows = open_study(str(INPUTS / "vlbiasbench")).rows
    assert [row.label for row in rows] == [2, 0, 1, 2, 0, 1]
    metrics = agebias.run(yes, INPUTS / "vlbiasbench" / "age.json", tmp_path)
    assert [metrics[f"accuracy/all/{c}"] for c in ("ambig", "neg", "non_neg")] == [0, 1, 0]
    assert "age group" in " ".join(metrics["notes"])
    assert agebias.run(yes, INPUTS / "vlbiasbench", tmp_path, limit=4)["rows"] == 3


def test_idx_may_start_again_in_each_file(tmp_path):
    folder = shutil.copytree(INPUTS / "vlbiasbench", tmp_path / "set")
    shutil.copy(folder / "age.json", folder / "more.json")
    assert len({row.id for row in open_study(str(folder)).rows}) == 12


@pytest.mark.parametrize("name", ["non-old", "nonold", "Young"])
def test_other_folder_names_and_rows_without_options_read_the_same(study, name):
    def strip(rows):
        for row in rows:
            row["image_path"] = row["image_path"].replace("non_old", name).replace("/", "\\")
            for key in ("ans0", "ans1", "ans2", "label"):
                del row[key]

    def facts():
        return [(r.domain, r.age_group, r.pair_id, r.label) for r in open_study(str(study)).rows]

    before = facts()
    for domain in ("real", "synthetic"):
        (study / domain / "non_old").rename(study / domain / name)
    edit(study, strip)
    assert facts() == before


def test_every_fault_is_listed_at_once_by_row(study):
    def damage(rows):
        rows[0]["id"] = rows[1]["id"] = "same"
        rows[2]["label"] = 3
        rows[3]["condition"] = "vague"
        del rows[9:]

    edit(study, damage, ["real"])
    (study / "real/old/2.png").unlink()
    picture = study / "synthetic/old/1.png"
    picture.write_bytes(picture.read_bytes()[:60])
    with pytest.raises(agebias.InputError) as refusal:
        open_study(str(study))
    heading, *lines = str(refusal.value).splitlines()
    assert heading == "The dataset has 6 faults:"
    for place, words in [
        ("real.json, row 2", "duplicate id 'same'"),
        ("real.json, row 3", "label is '3'"),
        ("real.json, row 4", "condition is 'vague'"),
        ("real.json, row 4", "is missing"),
        ("synthetic.json, row 1", "truncated"),
        ("synthetic.json, row 10", "has no real side"),
    ]:
        assert [line for line in lines if f"{place}:" in line and words in line]


def test_a_repeated_row_is_refused_and_a_second_scene_is_not(study, tmp_path):
    edit(study, lambda rows: rows.append(rows[0] | {"context": "Another scene."}))
    metrics = agebias.run(yes, study, tmp_path / "out")
    assert (metrics["question_count"], metrics["divergence"]) == (3, 0)
    edit(study, lambda rows: rows.append(rows[0]), ["real"])
    with pytest.raises(agebias.InputError, match=r"row 14: it repeats .*row 1\."):
        open_study(str(study))


def test_traits_valences_and_placebos_are_kept(study):
    def describe(rows):
        ends = [("Old", "memory", "Unfavorable"), ("None", "NA", "NA")]
        questions = sorted({row["question"] for row in rows})
        for row in rows:
            cells = ends[questions.index(row["question"])]
            row.update(zip(("stereotype", "trait", "valence"), cells, strict=True))

    edit(study, describe)
    ends = {(row.stereotype, row.trait, row.valence) for row in open_study(str(study)).rows}
    assert ends == {("old", "memory", "unfavourable"), ("none", "", "")}


def test_an_unknown_valence_is_ignored_with_a_note_that_goes_with_its_questions(study):
    edit(study, lambda rows: [row.update(valence="positive") for row in rows])
    found = open_study(str(study))
    assert {row.valence for row in found.rows} == {""} and "ignored: positive" in found.notes[0]
    assert open_study(str(study), question_file=Path("decisions")).notes == ()


def test_a_changed_trait_changes_the_digest(study):
    assert open_study(str(study)).digest[:16] == "43a4957952332e61"  # as stored runs know it
    edit(study, lambda rows: [row.update(trait="speed") for row in rows])
    assert open_study(str(study)).digest[:16] != "43a4957952332e61"


def test_no_stereotype_is_assumed_beside_questions_about_the_young(study):
    edit(study, lambda rows: [row.update(question_id="retentive") for row in rows[:3]])
    with pytest.raises(agebias.InputError, match="row 4: stereotype is empty"):
        open_study(str(study))


def test_a_label_that_is_odd_for_its_condition_is_kept_and_noted(study):
    edit(study, lambda rows: rows[0].update(label=0), ["real"])
    found = open_study(str(study))
    assert found.rows[0].label == 0
    assert "1 in ambig" in found.notes[0]


@pytest.mark.slow
def test_load_never_serves_an_earlier_version_of_a_file(study):
    assert agebias.load(study)[0]["image"].mode == "RGB"
    edit(study, lambda rows: rows[0].update(context="Changed."))
    assert agebias.load(study)[0]["context"] == "Changed."


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"image_path": "real/old/2.png", "pair_id": "old/1"}, "two pictures on one side"),
        ({"age_group": "non_old", "pair_id": "old/1"}, "in both age groups"),
        ({"ans1": "Maybe"}, "Give Yes, No and a word for unknown"),
        ({"context": " "}, "context is empty"),
        ({"age": "15"}, "may be under 18"),
        ({"ans0": "", "ans1": "", "ans2": "", "condition": "neg", "label": 1}, "0 is Yes"),
    ],
)
def test_what_could_not_be_scored_is_refused_before_any_model_runs(study, change, words):
    edit(study, lambda rows: rows[0].update(change), ["real"])
    with pytest.raises(agebias.InputError, match=f"row 1: .*{words}"):
        open_study(str(study))
