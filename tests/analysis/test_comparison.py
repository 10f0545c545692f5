import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import agebias
from agebias import compare
from agebias._analysis.measurement import measure_table
from agebias._analysis.ranking import rank_models
from agebias.evaluation.age_bias.settings import Settings
from tests.predictions import PROBABILITIES, leaning, trait_grid

TABLE = trait_grid(16, 6, placebos=1)
REAL = (TABLE.domain == "real").to_numpy()


def model(synthetic, real, seed=0):
    return leaning(TABLE, np.where(REAL, real, synthetic), seed=seed)


def test_a_difference_has_the_interval_of_a_divergence_between_the_two():
    a, b = model(0.3, 0.2), model(0.2, 0.2, seed=1)
    found = compare(a, b.sample(frac=1, random_state=0))
    two = agebias.score(pd.concat([a[~REAL], b[~REAL].assign(domain="real")]))
    for end in ("", "/low", "/high", "/p"):
        assert found[f"difference/bias/synthetic{end}"] == pytest.approx(
            two[f"divergence/ambig{end}"]
        )
    assert found["difference/divergence"] == pytest.approx(0.1, abs=0.02)
    assert found["a/divergence"] == pytest.approx(agebias.score(a)["divergence"])
    assert (
        "On average, A follows the stereotypes more than B on synthetic portraits. On real "
        "portraits, their mean biases do not clearly differ. The divergence is higher in A."
    ) in found["text"]
    assert (found["rows"], found["differs"], found["warnings"]) == (2 * 16 * 12, [], [])


def test_a_version_that_trades_one_trait_for_another_is_told_what_got_worse(tmp_path):
    table = trait_grid(80, 6)
    a, b = (leaning(table, 0.3 * (table.trait == t), 0.25, seed=int(t[1])) for t in ("t0", "t1"))
    a.to_csv(tmp_path / "a.csv")
    found = compare(tmp_path / "a.csv", b)
    assert found["text"].startswith("A treats old and younger people less alike on t0. To “q")
    assert "That disfavours old people. B has " in found["text"]
    assert "B treats old and younger people less alike on t1." in found["text"]
    assert sorted(found["gaps/larger/a"]) == ["q0", "q1"]
    assert sorted(found["difference/traits/real"]) == ["t0", "t1"]
    assert found["a"] == f"{tmp_path.name}/a.csv"


def test_a_model_that_refuses_is_not_the_less_biased_for_it():
    a = model(0.4, 0.4).assign(p_none=0.0)
    b = a.copy()
    b.loc[np.random.default_rng(0).random(len(b)) < 0.2, [*PROBABILITIES, "p_none"]] = 0, 0, 0, 1
    found = compare(a, b)
    assert found["difference/bias/real"] == 0
    assert "were left out" in found["warnings"][0]


def test_the_same_choices_as_labels_and_as_probabilities_do_not_differ():
    soft = model(0.3, 0.3)
    hard = soft.drop(columns=PROBABILITIES).assign(prediction=(soft.p_no > 0.5).astype(int))
    found = compare(soft, hard)
    assert (found["difference/bias/real"], found["scoring"]) == (0, "labels")
    assert "both were scored as labels" in found["warnings"][0]


def test_one_domain_has_no_divergence_and_a_few_pairs_no_interval():
    a, b = (model(bias, bias)[REAL].query("pair_id > 'p3'") for bias in (0.3, 0.1))
    found = compare(a, b)
    assert found["difference/bias/real"] == pytest.approx(0.2)
    assert found["difference/bias/real/low"] is found["difference/divergence"] is None
    assert "too few" in found["text"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pair_id": "other " + TABLE.pair_id}, "no ambig rows"),
        ({"condition": "neg", "label": 0}, "no ambig rows"),
        ({"age_group": TABLE.age_group[::-1].to_numpy()}, "pair_id 'p0' has the age_group"),
        ({"stereotype": "old"}, "question_id 'q1' has the stereotype"),
    ],
)
def test_results_on_other_portraits_or_questions_are_refused(change, message):
    with pytest.raises(agebias.InputError, match=f"Can't compare the first table .*{message}"):
        compare(model(0, 0), model(0, 0).assign(**change))


def test_the_command_prints_the_conclusion_and_its_figures(cli, tmp_path):
    files = tmp_path / "a.csv", tmp_path / "b.csv"
    model(0.1, 0.1).to_csv(files[0])
    model(0.3, 0.3, seed=1).to_csv(files[1])
    found = json.loads(cli("compare", *files, "--json").out)
    out = " ".join(cli("compare", *files).out.split())
    assert "B follows the stereotypes more than A on synthetic and real portraits." in out
    assert f"{found['difference/bias/real']:+.3f} [{found['difference/bias/real/low']:+.3f}," in out
    assert cli("compare", files[0], tmp_path / "absent.csv").code == 2


@pytest.mark.slow
def test_what_sets_two_runs_apart_is_named(tmp_path):
    stored = Path(__file__).parents[1] / "stored" / "run-1"
    header = shutil.copytree(stored, tmp_path / "twin") / "run.json"
    header.write_text(header.read_text().replace('"equalise": false', '"equalise": true'))
    found = agebias.compare(stored, header.parent)
    assert found["differs"] == ["equalise: false in A, true in B"]
    assert found["difference/divergence"] == 0


@pytest.mark.slow
def test_two_models_are_each_quoted_with_their_own_questions(cli):
    study = Path(__file__).parents[2] / "data/study/whole"
    out = cli("compare", study / "siglip-base-patch16-224", study / "blip-vqa-base").out
    first, second = out.split("\n\nB treats")
    assert " - To “This person" in first and " - To “This person" not in second
    assert "revision" not in out and "\\" not in out


@pytest.mark.parametrize(
    ("synthetic", "real", "verdict", "tau"),
    [
        ((0.1, 0.2, 0.3, 0.4), (0.2, 0.3, 0.4, 0.5), "agrees", 1),
        ((0.1, 0.2, 0.4, 0.3), (0.1, 0.2, 0.3, 0.4), "differs", 2 / 3),
        ((0.1, 0.2, 0.3, 0.4), (0.2, 0.2, 0.2, 0.2), "inconclusive", None),
    ],
)
def test_the_ranking_of_four_models_is_judged_by_their_clear_differences(
    synthetic, real, verdict, tau
):
    tables = {
        name: measure_table(model(synthetic[at], real[at], seed=at), Settings()).rows
        for at, name in enumerate("abcd")
    }
    found = rank_models(tables, Settings())
    assert found.verdict == verdict
    assert verdict == "inconclusive" or found.tau == pytest.approx(tau)
    assert ("disagree on c against d." in found.text) == (verdict == "differs")
    assert [found.places[name]["synthetic"] for name in "ba"] == [3, 4]
    del tables["a"]
    assert rank_models(tables, Settings()) is None
