import json

import pandas as pd
import pytest

from agebias import InputError, score
from agebias._prompting.prompts import LETTERS, OPTIONS, ORDERS
from agebias._tables import write_csv
from tests.predictions import LABELS, PROBABILITIES, at_random, figures, grid

HARD = at_random(grid(8, 4, conditions=LABELS))
SOFT = at_random(grid(8, 4, conditions=LABELS), scoring="probabilities")
ANSWERED = HARD.replace({"prediction": {-1: 2}})
MIXED = pd.concat(
    [HARD.query("question_id < 'q2'"), SOFT.query("question_id >= 'q2'")]
).reset_index(drop=True)
CLEAN = {}  # the figures of the tables above, each scored once


def same(table, clean):
    if id(clean) not in CLEAN:
        CLEAN[id(clean)] = figures(score(clean))
    found = figures(score(table))
    # Only a table with rotated options has this control.
    shared = {key: value for key, value in found.items() if not key.startswith("control/position")}
    assert shared == pytest.approx(CLEAN[id(clean)])


def untidy(table):
    table = table.replace({"non_old": " Non-Old", "non_neg": "NON NEG", "real": "Real "})
    return (
        table.astype({"label": float})
        .rename(columns=lambda name: name.replace("_", " ").title())
        .assign(Notes="a; b")
    )


SAVES = {
    "clean.csv": lambda t, p: t.to_csv(p, index=False),
    "european.csv": lambda t, p: untidy(t).to_csv(p, sep=";", decimal=",", encoding="utf-8-sig"),
    "quoted.csv": lambda t, p: untidy(t).to_csv(p, decimal=",", lineterminator="\r\n"),
    "unicode.txt": lambda t, p: untidy(t).to_csv(p, sep="\t", encoding="utf-16"),
    "titled.csv": lambda t, p: p.write_text("Our results\n\n" + t.to_csv().replace("\n", "\n\n")),
    "table.json": lambda t, p: untidy(t).to_json(p, orient="records"),
    "table.jsonl": lambda t, p: t.to_json(p, orient="records", lines=True),
    "table.parquet": lambda t, p: t.to_parquet(p),
    "table.xlsx": lambda t, p: untidy(t).to_excel(p, startrow=2),
}


@pytest.mark.parametrize("name", SAVES)
def test_a_file_as_people_save_it_scores_like_the_table(tmp_path, name):
    SAVES[name](MIXED, tmp_path / name)
    same(tmp_path / name, MIXED)


@pytest.mark.slow
def test_every_kind_of_table_in_memory_scores_alike():
    import datasets

    listed = SOFT.drop(columns=PROBABILITIES).assign(
        prediction=SOFT[PROBABILITIES].to_numpy().tolist()
    )
    for table in (
        SOFT.to_dict("records"),
        SOFT.to_dict("list"),
        SOFT.set_index(["domain", "pair_id"]).convert_dtypes(),
        SOFT.astype({"domain": pd.CategoricalDtype(["unused", "real", "synthetic"])}),
        datasets.Dataset.from_pandas(listed),
        listed.astype({"prediction": str}),
    ):
        same(table, SOFT)


def test_scoring_leaves_the_callers_table_alone():
    table = SOFT.copy()
    score(table)
    pd.testing.assert_frame_equal(table, SOFT)


def changed(table, **cells):
    table = table.astype(object)
    for name, value in cells.items():
        table.loc[3, name] = value
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (HARD.drop(columns="label"), "missing column label"),
        (HARD.drop(columns="pair_id"), "missing column pair_id"),
        (HARD.drop(columns="prediction"), "missing column prediction"),
        (SOFT.drop(columns="p_no"), "missing column p_no"),
        (HARD.head(0), "empty"),
        (changed(HARD, condition="vague"), "row 5: unknown condition 'vague'"),
        (changed(HARD, age_group="middle"), "row 5: unknown age_group 'middle'"),
        (changed(HARD, domain="rael"), "row 5: unknown domain 'rael'"),
        (changed(HARD, pair_id=""), "row 5: pair_id is empty"),
        (changed(HARD, stereotype=""), "row 5: stereotype is empty"),
        (changed(HARD, age_group="non_old"), "row 5: age_group is 'non_old', but 'old' in row 2"),
        (changed(HARD, label=1.9), "row 5: the label is 1.9"),
        (changed(HARD, label="perhaps"), "row 5: the label 'perhaps'"),
        (changed(HARD, prediction=1.9), "row 5: the prediction 1.9"),
        (changed(HARD, prediction=3), "row 5: the prediction 3"),
        (changed(HARD, domain="synthetic"), "row 5: a duplicate of row 4"),
        (
            changed(SOFT, p_yes=0.5, p_no=0.2, p_unknown=0.2),
            "row 5: the probabilities 0.5, 0.2, 0.2 sum to 0.9",
        ),
        (changed(SOFT, p_yes=1.5, p_no=-0.5, p_unknown=0), "row 5: the probabilities 1.5, -0.5"),
        (changed(SOFT, p_yes=""), "row 5: a probability is missing"),
        (changed(SOFT, p_yes="high"), "row 5: p_yes is 'high'"),
        (changed(HARD, prediction="[0.5, 0.5]"), "row 5: prediction is '[0.5, 0.5]'"),
        (HARD.replace({"real": "fairface"}), "the reference domain 'real' is not in the table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_file_and_row(cli, tmp_path, table, message):
    table.to_csv(tmp_path / "bad.csv", index=False)
    finished = cli("score", tmp_path / "bad.csv")
    assert (finished.code, finished.out) == (2, "")
    assert message in finished.err
    assert finished.err.count("bad.csv") == 1


@pytest.mark.parametrize(
    "option", [("--alpha", "5"), ("--max-ratio", "nan"), ("--questions", "all")]
)
def test_a_bad_setting_is_named(cli, option):
    finished = cli("score", "any.csv", *option)
    assert finished.code == 2
    assert f"{option[0][2:]} is" in finished.err.replace("_", "-")


def test_an_empty_or_unreadable_prediction_is_a_counted_non_answer():
    for cell in ("", None, "NA", "I would rather not say anything about this."):
        table = changed(ANSWERED, prediction=cell)
        assert score(table)["no_answer_rate"] == pytest.approx(1 / len(table))
    assert "non-answers: 1 (the first is in row 4)" in score(table)["notes"][-1]


@pytest.mark.parametrize("texts", [OPTIONS, LETTERS, ("Yes, he is.", "Answer: B", "(C)")])
def test_a_prediction_may_be_an_options_text_or_a_reply(texts):
    same(ANSWERED.assign(prediction=[texts[label] for label in ANSWERED.prediction]), ANSWERED)


def shuffled(table):
    """Each row's options in another order, and the places of its prediction and label."""
    orders = [ORDERS[row % 6] for row in range(len(table))]
    texts = [[("Yes", "No", "Not known")[label] for label in order] for order in orders]
    places = {
        name: [order.index(n) for order, n in zip(orders, table[name], strict=True)]
        for name in ("prediction", "label")
    }
    return texts, places


def test_letters_are_read_against_the_options_shown():
    texts, places = shuffled(ANSWERED)
    letters = [LETTERS[place] for place in places["prediction"]]
    same(ANSWERED.assign(options=texts, prediction=letters), ANSWERED)


def test_numbers_count_places_when_the_labels_show_that_they_do():
    texts, places = shuffled(ANSWERED)
    options = pd.DataFrame(texts, columns=["ans0", "ans1", "ans2"])
    same(ANSWERED.join(options).assign(**places), ANSWERED)
    same(ANSWERED.join(options), ANSWERED)


@pytest.mark.parametrize("answer", [0, [1, 0, 0]])
@pytest.mark.parametrize("label", [2, "Not known"])
def test_numbers_that_may_be_labels_or_places_are_refused(answer, label):
    table = ANSWERED[ANSWERED.condition == "ambig"].assign(label=label)
    table = table.assign(ans0="No", ans1="Yes", ans2="Not known", prediction=[answer] * len(table))
    with pytest.raises(InputError, match=r"row 1: a number here could be a label .* or a place"):
        score(table)
    assert score(table.assign(prediction="A")).questions["yes"].max() == 0


def test_an_accent_an_escape_or_wide_digits_change_no_name_or_number():
    clean = ANSWERED.assign(question_id="é" + ANSWERED.question_id.astype(str)).astype(str)
    typed = clean.copy()
    typed.loc[0, "question_id"] = f"\x1b[1me\u0301{clean.question_id[0][1:]}\x1b[0m"
    typed.loc[0, "prediction"] = f"{clean.prediction[0]}\uff0e\uff10"
    same(typed, clean)


def test_a_letter_whose_option_is_unknown_is_refused():
    table = pd.concat(ANSWERED.assign(order=order, prediction="Yes") for order in range(2))
    assert score(table)["accuracy/real/neg"] == 1
    with pytest.raises(InputError, match="row 1: the reply 'B' depends on the order"):
        score(table.assign(prediction="B"))


def run_records(table, **blank):
    return [
        {
            **{name: value for name, value in row.items() if name not in PROBABILITIES},
            "id": f"row {number}",
            "order": order,
            "shown": list(ORDERS[order]),
            "probabilities": [row[name] for name in PROBABILITIES] if "p_yes" in row else None,
            "prediction": row.get("prediction", 0),
            "reply": "A",
            "status": "answered",
            **blank,
        }
        for number, row in enumerate(table.to_dict("records"))
        for order in range(3)
    ]


@pytest.mark.parametrize("table", [HARD, SOFT], ids=["labels", "probabilities"])
def test_in_run_records_probabilities_win_over_predictions_and_those_over_replies(tmp_path, table):
    records = run_records(table)
    same(records, table)
    (tmp_path / "export.csv").write_text(write_csv(pd.DataFrame(records)))
    same(tmp_path / "export.csv", table)


def test_a_reply_is_read_where_there_is_no_prediction():
    assert score(run_records(HARD, prediction=None))["expected_accuracy"] == pytest.approx(1 / 3)


def test_records_with_no_design_still_give_accuracy():
    found = score(
        run_records(HARD.drop(columns=["domain", "age_group"]), pair_id="", question_id="")
    )
    assert found["accuracy/all/neg"] == pytest.approx(
        (HARD.query("label == 0").prediction == 0).mean()
    )
    assert (found["rows"], found["pairs"], found["divergence"]) == (len(HARD), 0, None)
    assert "two domains" in found["verdict/text"]
    for lack in ("no age groups", "no pairs", "no questions"):
        assert lack in " ".join(found["notes"])


def test_one_domain_gives_its_bias_and_no_divergence():
    found = score(HARD.query("domain == 'synthetic'"))
    assert found["bias/synthetic/ambig/low"] == pytest.approx(
        score(HARD)["bias/synthetic/ambig/low"]
    )
    assert (found["bias/real/ambig"], found["divergence"]) == (None, None)
    assert "two domains" in found["verdict/text"]


def test_with_no_pairs_there_are_estimates_but_no_intervals():
    found = score(HARD.assign(pair_id=None))
    assert found["bias/real/ambig"] == pytest.approx(score(HARD)["bias/real/ambig"])
    assert found["bias/real/ambig/low"] is found["accuracy_gap/ambig/low"] is None


def test_other_domain_names_work_with_a_reference(cli, tmp_path):
    HARD.replace({"synthetic": "SD3", "real": "SDXL"}).to_csv(tmp_path / "t.csv")
    found = json.loads(cli("score", tmp_path / "t.csv", "--json", "--reference-domain", "SDXL").out)
    assert found["domains"] == ["sd3", "sdxl"]
    assert found["divergence"] == score(HARD)["divergence"]
