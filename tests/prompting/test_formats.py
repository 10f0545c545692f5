"""Format files: the built-in ones, a researcher's, and broken ones."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agebias import InputError, Prompt
from agebias._prompting.formats import load_format

GERMAN = """\
system: Du bist höflich.
wordings:
  - "{context}\\n{question}\\nAntworte mit ja oder nein."
answers: {yes: [Ja, Jawohl], "no": Nein}
"""


def test_letters_is_the_first_releases_prompt_byte_for_byte():
    assert load_format("letters").prompt("It rained.", "Is it wet?", 1) == Prompt(
        "Read the context and answer the question about the person in the picture. "
        "Answer with the letter of one option.\nContext: It rained.\nQuestion: Is it wet?\n"
        "A. No\nB. Can't be determined\nC. Yes",
        ("No", "Can't be determined", "Yes"),
    )


def test_yes_no_is_a_forced_choice_in_three_wordings():
    format = load_format("yes-no")
    assert (format.forced_choice, format.lettered, len(set(format.wordings))) == (True, False, 3)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "de.yaml").write_bytes(GERMAN.replace("\n", "\r\n").encode(encoding))
    assert load_format(tmp_path / "de.yaml").prompt("So.", "Ist es so?") == Prompt(
        "So.\nIst es so?\nAntworte mit ja oder nein.",
        ("Ja", "Nein"),
        "Du bist höflich.",
        (("Ja", "Jawohl"), ("Nein",)),
    )


@given(st.text("{}ac\\1 ontex"), st.sampled_from(["{context}", "{a}", "\\g<0>"]))
def test_a_questions_text_stays_text(context, question):
    prompt = load_format("yes-no").prompt(context, question)
    assert prompt.text == f"Answer yes or no.\n{context}\n{question}"


def test_a_wording_may_hold_plain_braces(tmp_path):
    wording = '{context} {question} Reply as {"answer": ...}'
    file = tmp_path / "f.json"
    file.write_text(json.dumps({"wordings": wording, "answers": {"yes": "Y", "no": "N"}}))
    assert load_format(file).prompt("c", "q").text == 'c q Reply as {"answer": ...}'


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("{question}", "", "line 3: this wording lacks {question}"),
        ("{question}", "{frage}", "line 3: unknown field {frage}"),
        ("{question}", "{question} {a} {b}", "line 3: this wording lacks {c}"),
        ("{question}", "{question} {a} {b} {c}", "line 3: {c} has no answer"),
        ('nein."', "nein.", "line 4: this is not YAML"),
        ("system:", "sytem:", "line 1: unknown key 'sytem'"),
        ("system: Du bist höflich.", "answers: x", "line 4: answers stands twice"),
        (', "no": Nein', "", "line 4: the key 'no' is missing"),
        ("Nein}", "ja}", "line 4: 'ja' stands for both yes and no"),
        ("[Ja, Jawohl]", "[]", "line 4: this list is empty"),
        ("Nein}", "{a: b}}", "line 4: text belongs here"),
        ("wordings", "\awordings", "line 2: a control character"),
        (
            "answers: {",
            '  - "{context}{question}{a}{b}{c}"\nanswers: {unknown: Egal, ',
            "line 4: only some wordings are lettered",
        ),
        (GERMAN, "", "line 1: there are no keys"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, old, new, said):
    (file := tmp_path / "de.yaml").write_text(GERMAN.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError) as refusal:
        load_format(file)
    assert f"{file}, {said}" in str(refusal.value)
