import json
import re
from dataclasses import asdict
from pathlib import Path
from unicodedata import normalize

import pandas as pd
import pytest
import yaml
from hypothesis import assume, given
from hypothesis import strategies as st

import agebias
from agebias.dataset._question_file import _PLACEHOLDERS, read_questions
from agebias.dataset._questions import DATA, Question, load_questions
from agebias.dataset._sources.opening import open_study

INPUTS = Path(__file__).parents[1] / "inputs"
MINE = """\
- &first
  id: 007
  trait: Muße
  valence: Favorable
  stereotype: Young
  question: Ist die Person frei?
  scene: no
  neg: Sie hat Zeit.
  non_neg: Sie hat keine Zeit.
- <<: *first
  id: busy
  valence: unfavourable
  stereotype: old
  neg:
  non_neg: null
- {id: coin, stereotype: None, question: "Kopf?", scene: Eine Münze fiel.}
"""
ASKED = ("Ist die Person frei?", "no")
READ = (
    Question(
        "007", "non_old", *ASKED, "Sie hat Zeit.", "Sie hat keine Zeit.", "Muße", "favourable"
    ),
    Question("busy", "old", *ASKED, trait="Muße", valence="unfavourable"),
    Question("coin", "none", "Kopf?", "Eine Münze fiel."),
)


@pytest.fixture
def mine(tmp_path):
    (file := tmp_path / "mine.yaml").write_text(MINE, encoding="utf-8")
    return file


@pytest.mark.parametrize("name", ["questions", "traits"])
def test_the_shipped_files_are_question_files(name):
    assert read_questions(DATA / f"{name}.yaml") == load_questions(name)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_yaml_values_stay_the_text_that_was_typed(mine, encoding):
    mine.write_text(MINE, encoding=encoding, newline="\r\n")
    assert read_questions(mine) == READ


@pytest.mark.parametrize("trait", ["MUSSE", "muße.", "Ｍuße"])  # noqa: RUF001
def test_a_file_pasted_from_a_chat_on_a_mac_gives_the_same_questions(mine, trait):
    text = MINE.replace("id: busy", f"id: busy\n  trait: {trait}")
    mine.write_text(f"```yaml\n{normalize('NFD', text)}```\n", encoding="utf-8")
    assert read_questions(mine) == READ


def test_a_table_gives_the_same_questions(tmp_path):
    table = pd.DataFrame(map(asdict, READ)).assign(source="mine").rename(columns=str.title)
    table.replace("", "NA").to_csv(tmp_path / "q.csv", sep=";", index=False)
    table.to_json(tmp_path / "q.json", orient="records")
    assert read_questions(tmp_path / "q.csv") == read_questions(tmp_path / "q.json") == READ
    table.assign(Id="same").to_csv(tmp_path / "q.csv", index=False)
    with pytest.raises(agebias.InputError, match="row 4: duplicate id 'same', as in row 2"):
        read_questions(tmp_path / "q.csv")


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1))
def test_any_words_come_back_as_they_were_written(tmp_path_factory, words):
    words = normalize("NFC", words)
    assume(words.lower() not in _PLACEHOLDERS)
    question = Question(words, "old", words, words)
    file = tmp_path_factory.getbasetemp() / "any.yaml"
    file.write_text(yaml.safe_dump([asdict(question)]), encoding="utf-8")
    assert read_questions(file) == (question,)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("scene: no", "scene: a: b", "line 7: this is not YAML .mapping values .* quotation marks"),
        ("scene: no", "scene: {name}", "line 7: text belongs here"),
        ("scene: no", "scene: \a", "line 7: .*a control character"),
        ("Young", "teen", "line 5: stereotype is 'teen'"),
        ("Favorable", "good", "line 4: valence is 'good'"),
        ("  non_neg: Sie", "  nonneg: Sie", "line 9: unknown key"),
        ("  non_neg: Sie hat keine Zeit.\n", "", "line 8: .* no non_neg"),
        ("<<: *first", "&self\n  <<: *self", "line 11: unknown key '<<'"),
        ("- <<: *first\n", "", "line 10: id stands twice"),
        ("id: busy", "id: '007'", "line 10: duplicate id '007', as in line 1"),
        ("id: coin", "id: Muße", "line 16: id 'Muße' is also a trait"),
        ("id: coin", "id: coin, trait: luck", "line 16: a placebo has no trait"),
        (' question: "Kopf?",', "", "line 16: question is missing"),
        (MINE, "questions: []", "line 1: no questions"),
        (MINE, "", "line 1: no questions"),
        (MINE, "- Is the person kind?", "line 1: there are no keys"),
        (MINE, MINE.splitlines()[-1], "only placebos"),
    ],
    ids=range(17),
)
def test_a_fault_is_refused_with_its_line(mine, old, new, said):
    mine.write_text(MINE.replace(old, new), encoding="utf-8")
    with pytest.raises(agebias.InputError, match=said) as refusal:
        read_questions(mine)
    assert str(refusal.value).startswith(str(mine))


@pytest.mark.parametrize(("source", "portraits"), [("study", 8), ("vlbiasbench", 2)])
def test_every_portrait_gets_every_question_under_the_conditions_it_has(mine, source, portraits):
    study = open_study(str(INPUTS / source), question_file=mine)
    assert (study.name, len({row.id for row in study.rows})) == (f"{source}-mine", 5 * portraits)
    assert [(row.context, row.label, row.trait) for row in study.rows[:5]] == [
        ("no", 2, "Muße"),
        ("no Sie hat Zeit.", 0, "Muße"),
        ("no Sie hat keine Zeit.", 1, "Muße"),
        ("no", 2, "Muße"),
        ("Eine Münze fiel.", 2, ""),
    ]


def test_a_question_file_given_as_the_dataset_is_sent_to_its_flag(mine, tmp_path):
    (tmp_path / "q.json").write_text(json.dumps([asdict(question) for question in READ]))
    for file in (mine, tmp_path / "q.json"):
        with pytest.raises(agebias.InputError, match=re.escape(f"--question-file {file}")):
            open_study(str(file))
