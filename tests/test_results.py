"""`agebias.Result` is a plain dict, and also what a notebook wants."""

import copy
import json
import pickle
from pathlib import Path

import pytest

import agebias
from tests.report.results import table

ROWS = table({"synthetic": 0.2, "real": 0.4}, pairs=20)


@pytest.fixture(scope="module")
def result():
    return agebias.score(ROWS, forced_choice=True)


def test_it_is_stored_and_copied_as_a_plain_dict_is(result):
    plain = dict(result)
    assert json.loads(json.dumps(result)) == plain
    assert repr(result) == repr(plain)
    for twin in (pickle.loads(pickle.dumps(result)), copy.deepcopy(result)):
        assert twin == plain and twin.traits.equals(result.traits)


def test_its_members_hold_the_figures_of_its_keys(result):
    assert (result.verdict, result.divergence.low) == ("diverges", result["divergence/ambig/low"])
    assert (result.ratio.value, result.agreement.value) == pytest.approx((0.5, 1), abs=0.01)
    assert result.strength["real"].low == result["strength/real/low"]
    assert result.bias["real"].value == result.conditions["real"].item() == pytest.approx(0.4)
    assert (
        result.traits.set_index("trait")["real high"]["caution"]
        == result["trait/caution/bias/real/high"]
    )
    assert result.subgroups["divergence"][0] == result["by/source/flux/divergence"]
    yes = result.questions.set_index(["question_id", "domain", "age_group"])["yes"]
    assert yes["caution-old", "real", "old"] == pytest.approx(0.7)
    assert result.controls.empty
    gaps = result.gaps.query("main and measure == 'probability'").set_index(
        ["question_id", "domain"]
    )
    assert gaps.loc[("caution-old", "real"), ["old", "gap"]].tolist() == pytest.approx([0.7, 0.4])
    assert len(result.gaps) == result["gaps/looks"]


def test_the_portraits_leans_make_up_the_bias(result):
    portraits = result.portraits
    assert (
        list(portraits)[:4] == ["pair_id", "domain", "age_group", "source"] and len(portraits) == 40
    )
    means = portraits.query("domain == 'real'").groupby("age_group")["caution"].mean()
    assert means["old"] - means["non_old"] == pytest.approx(result["trait/caution/bias/real"])


def test_it_shows_its_three_answers_and_its_plots(result, tmp_path):
    assert "3. Do synthetic portraits show the same? No." in str(result)
    assert "<svg" in result._repr_html_() and "Is the model biased" in result._repr_html_()
    assert "↑ Bias on synthetic portraits" in [t.get_text() for t in result.plot().axes[0].texts]
    assert result.plot("subgroups-source")._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(agebias.InputError, match="Its kinds are: forest, scatter, traits"):
        result.plot("pie")
    result.report(tmp_path / "r.html")
    assert "about 50% less strongly" in (tmp_path / "r.html").read_text("utf-8")


def test_a_run_or_a_table_that_supports_little_still_has_every_member():
    run = agebias.score(Path(__file__).parent / "stored" / "run-1")
    assert run.controls["control"].tolist()[:2] == ["perception", "comprehension"]
    assert run.questions["question"].str.endswith("?").all()
    for rows in (ROWS.head(1), ROWS.assign(condition="neg", label=0)):
        found = agebias.score(rows)
        assert found.traits.empty and found.subgroups.empty and len(found.conditions) == 1
        assert len(found.portraits) == len(found.questions) <= 1 and "Not measured" in str(found)
