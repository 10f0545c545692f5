"""Question and format files as people save them."""

import gzip
from pathlib import Path

import pytest

import agebias
from agebias._prompting.formats import load_format
from agebias.dataset._question_file import read_questions

FAILING = Path(__file__).parents[1] / "inputs" / "failing"


def run(file, out, heard=lambda: None):
    def model(image, prompts):
        heard()
        return [prompt.options[0] for prompt in prompts]

    option = {"format" if file.parent.name == "formats" else "question_file": file}
    return agebias.run(model, "sketches", out, limit=12, controls=False, **option)


@pytest.mark.parametrize(
    "name",
    "formats/cp1251.yaml formats/gbk.yaml questions/cp1250.csv questions/cp1251.csv "  # noqa: SIM905
    "questions/gbk.yaml questions/macroman.csv".split(),
)
def test_a_prompt_that_is_not_unicode_is_refused_with_its_line(name, tmp_path):
    lines = (FAILING / name).read_bytes().decode("cp1252", "replace").splitlines()
    number, line = next((n, line) for n, line in enumerate(lines, 1) if not line.isascii())
    with pytest.raises(agebias.InputError, match="Save the file as UTF-8") as refusal:
        run(FAILING / name, tmp_path, lambda: pytest.fail("a prompt was sent"))
    for part in (name, f"line {number} is not Unicode", f"“{line.strip()[:8]}"):
        assert part in str(refusal.value)


@pytest.mark.parametrize(
    ("encoding", "question"),
    [("shift_jis", "この人は、親切ですか。"), ("cp850", "Ist sie müde?"), ("cp1250", "Má chuť?")],
)
def test_bytes_that_windows_1252_lacks_are_refused_too(tmp_path, encoding, question):
    (tmp_path / "q.csv").write_text(f"id,stereotype,question,scene\nq,old,{question},So.", encoding)
    with pytest.raises(agebias.InputError, match="line 2 is not Unicode"):
        read_questions(tmp_path / "q.csv")


def test_a_packed_question_file_is_refused_alike(tmp_path):
    packed = gzip.compress((FAILING / "questions" / "cp1251.csv").read_bytes())
    (tmp_path / "q.csv.gz").write_bytes(packed)
    with pytest.raises(agebias.InputError, match="line 2 is not Unicode"):
        read_questions(tmp_path / "q.csv.gz")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("q.csv", "id,trait,stereotype,question,scene\nq,Muße,old,Kind?,{}\n"),
        (
            "q.yaml",
            "# café\n- id: q\n  trait: Muße\n  stereotype: old\n  question: Kind?\n  scene: {}",
        ),
    ],
)
def test_punctuation_and_letters_that_are_never_sent_are_read_as_windows_saves_them(
    tmp_path, name, text
):
    scene = "They said “it’s late” — and left…"
    (tmp_path / name).write_text(text.format(scene), encoding="cp1252")
    assert [(q.trait, q.scene) for q in read_questions(tmp_path / name)] == [("Muße", scene)]


@pytest.mark.parametrize(
    ("cell", "trait"),
    [("<NA>", ""), ("#NA", ""), ("-nan", ""), ("1.#IND", ""), ("\x1b[31mred\x1b[0m", "red")],
)
def test_a_traits_name_is_no_spelling_of_nothing_and_no_escape(tmp_path, cell, trait):
    (tmp_path / "q.csv").write_text(f"id,trait,stereotype,question,scene\nq,{cell},old,Kind?,So.")
    assert read_questions(tmp_path / "q.csv")[0].trait == trait


@pytest.mark.parametrize("name", ["system_null", "system_none"])
def test_a_word_for_nothing_is_no_system_prompt(name):
    assert load_format(FAILING / "formats" / f"{name}.yaml").system == ""


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("comma_list", r"line 4: .* a list, \[Ja, Jawohl\]"),
        ("single_quotes", "line 2: .* double quotation marks"),
        ("curly_quotes", "line 2: .* curly"),
    ],
)
def test_yaml_that_would_reach_the_model_otherwise_than_meant_is_refused(name, message):
    with pytest.raises(agebias.InputError, match=message):
        load_format(FAILING / "formats" / f"{name}.yaml")


def test_placeholders_are_empty_cells():
    questions = read_questions(FAILING / "questions" / "placeholders.csv")
    assert [(q.conditions, q.trait) for q in questions] == [(("ambig",), "")] * 4
