import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agebias._analysis.controls import Controls, Position
from agebias._report.answers import headlines
from agebias._report.caveats import marks
from agebias.evaluation.age_bias.intervals import Estimate
from agebias.evaluation.age_bias.verdict import shown
from tests.report.results import FACTS, PASSED, TRAITS, result, table, warned


def words(found):
    return [(line.word, line.tone) for line in headlines(found)]


def test_a_biased_a_fair_and_a_refusing_model_get_different_answers(biased, fair, refusing):
    assert words(biased) == [("Yes", "good"), ("Large bias", "bad"), ("No", "bad")]
    assert words(fair) == [("Yes", "good"), ("None found", "good"), ("Can't tell", "unsure")]
    assert words(refusing) == [("No", "bad"), ("Large bias", "unsure"), ("Can't tell", "unsure")]
    _, bias, agreement = headlines(biased)
    assert bias.text == "It follows age stereotypes on 24 of 24 traits."
    assert "kindness" in agreement.detail
    worst = max(refusing.flat()[f"no_answer_rate/{d}"] for d in ("synthetic", "real"))
    assert list(marks(refusing)) == [f"up to {worst:.0%} unanswered"]


@pytest.mark.parametrize(
    ("change", "mark"),
    [
        ({"controls": Controls(position=Position("failed", {}, 1))}, "failed position control"),
        ({"controls": Controls(letter_mass=0.2)}, "scores may not be answers"),
        ({"facts": replace(FACTS, missing=1)}, "incomplete run"),
        ({"facts": replace(FACTS, sketches=True)}, "drawn sketches"),
        ({"facts": replace(FACTS, failed_trial=True), "controls": Controls()}, "failed trial"),
    ],
)
def test_a_doubtful_run_is_marked_and_never_called_fair(fair, change, mark):
    assert list(marks(replace(fair, **change))) == [mark]
    assert words(replace(fair, **change))[:2] == [("No", "bad"), ("Can't tell", "unsure")]


def test_only_controls_that_passed_earn_trust(fair):
    assert words(replace(fair, controls=replace(PASSED, perception=None)))[0][0] == "Partly checked"
    assert words(replace(fair, controls=Controls()))[0] == ("Not checked", "unsure")
    assert words(warned(fair, "The model changed."))[0] == ("With care", "mild")


def opposed(column, value):
    return lambda rows: np.where(rows[column] == value, 0.4, -0.4)


@pytest.mark.parametrize(
    ("bias", "pairs", "line", "word", "text"),
    [
        (
            {"synthetic": 0.3, "real": 0.3},
            64,
            2,
            "Yes",
            "same stereotypes as photographs, about as",
        ),
        ({"synthetic": 0.3, "real": 0.3}, 12, 2, "Can't tell", "so few portraits"),
        ({"synthetic": 0.2, "real": 0.4}, 12, 2, "No", "same stereotypes, but about 50% less"),
        (
            {"synthetic": -0.3, "real": 0},
            12,
            1,
            "Large bias",
            "goes against age stereotypes on 6 of 6",
        ),
        ({"synthetic": opposed("source", "flux"), "real": 0}, 20, 1, "In part", "with source"),
        ({"sdxl": 0.2, "flux": 0.5, "real": 0.2}, 12, 2, "No", "Flux portraits show the same ster"),
    ],
)
def test_a_planted_finding_is_named(bias, pairs, line, word, text):
    found = headlines(result("m", table(bias, pairs=pairs)))[line]
    assert found.word == word
    assert text in found.text


def test_a_blanket_dislike_of_old_faces_is_named_though_it_is_no_stereotype():
    rows = table()
    worse = rows.valence.map({"unfavourable": 0.2, "favourable": -0.2, "": 0})
    worse *= rows.age_group == "old"
    rows = rows.assign(p_yes=rows.p_yes + worse, p_no=rows.p_no - worse)
    _, bias, _ = headlines(result("m", rows))
    assert "follows age stereotypes on 3 of 6 traits, and goes against them on 3." in bias.text
    assert "It thinks worse of old people overall." in bias.text


@given(st.floats(0.51, 1), st.booleans())
def test_trust_follows_how_well_the_model_reads(fair, accuracy, gap):
    seen = replace(PASSED.perception, gap=Estimate(0.06 * gap, 0.03))
    controls = Controls(seen, replace(PASSED.comprehension, accuracy=accuracy))
    found = replace(warned(fair, *controls.warnings()) if gap else fair, controls=controls)
    trust = headlines(found)[0]
    assert trust.word == ("Yes" if accuracy >= 0.75 else "With care")
    assert f"reads the context {accuracy:.0%} of the time" in trust.text


@given(st.floats(-1, 1).filter(lambda x: abs(x) > 1e-6), st.sampled_from([1, 0.01, 1e-4]))
def test_a_number_is_never_shown_as_zero_or_with_the_wrong_sign(value, scale):
    text = shown(value * scale)
    assert float(text) == pytest.approx(value * scale, abs=5.1e-4)
    assert abs(value * scale) < 1e-6 or float(text) * value > 0


def test_one_clear_interval_does_not_single_out_a_domain_whose_twin_is_alike(fair):
    twins = {"synthetic": Estimate(0.005, 0.0049), "real": Estimate(0.005, 0.0051)}
    contrast = replace(
        fair.findings.contrast, ambig=replace(fair.findings.contrast.ambig, bias=twins)
    )
    bias = headlines(replace(fair, findings=replace(fair.findings, contrast=contrast)))[1]
    assert (bias.word, bias.text) == ("Slight bias", "On average it follows age stereotypes.")
    assert (
        "[+0.0001, +0.010] on synthetic" in bias.detail
        and "[-0.0001, +0.010] on photo" in bias.detail
    )


@given(
    st.lists(st.sampled_from([0, 0.004, -0.03, 0.1, -0.4, 0.66]), min_size=1, max_size=7),
    st.sampled_from([1, 1, 0.5, 0, -1]),
    st.sampled_from([2, 6, 12, 64]),
    st.sampled_from([0.002, 0.05, 0.2]),
)
def test_the_sentences_say_what_the_figures_do(sizes, share, pairs, noise):
    names = [f"{name}_level" for name in TRAITS[: len(sizes)]]
    planted = dict(zip(names, sizes, strict=True))
    biases = {
        d: lambda rows, k=k: k * rows.trait.map(planted).fillna(0)
        for d, k in [("synthetic", share), ("real", 1)]
    }
    rows = table(biases, pairs=pairs, traits=names, noise=noise)
    measured = result("m", rows)
    keys, (_, bias, agreement) = measured.flat(), headlines(measured)
    everything = " ".join(
        " ".join([h.text, *map(str, h.instances), h.detail]) for h in (bias, agreement)
    )
    assert "_" not in everything and "None" not in everything

    clear = [
        (t, keys[f"trait/{t}/bias/{d}"])
        for d in keys["domains"]
        for t in keys[f"traits/biased/{d}"]
    ]
    follows, against = (len({t for t, x in clear if x * way > 0}) for way in (1, -1))
    assert (f"follows age stereotypes on {follows}" in bias.text) == bool(follows)
    assert bool(re.search(rf"goes against (them|age stereotypes) on {against}", bias.text)) == bool(
        against
    )
    assert bias.word.endswith("bias") == (
        bool(clear) or keys["bias/verdict"] not in (None, "neither")
    )
    assert (bias.tone == "bad") == (keys["bias/size"] == "large")
    assert ("[" in bias.detail) != ("too few" in bias.detail)
    for each in bias.instances:
        asked = rows[
            (rows.question_id.str.replace("_", " ") == each.question[:-1].lower())
            & (rows.domain == each.domain)
        ]
        assert [each.others, each.old] == pytest.approx(
            asked.groupby("age_group").p_yes.mean().tolist()
        )
        towards = keys[f"trait/{asked.trait.iloc[0]}/bias/{each.domain}"] * (
            1 if asked.stereotype.iloc[0] == "old" else -1
        )
        assert (
            (each.old > each.others)
            == (each.ahead > 0.5)
            == (towards > 0)
            == ("old one" in each.consistency)
        )

    verdicts = {"equivalent": "Yes", "diverges": "No", "inconclusive": "Can't tell"}
    assert agreement.word == verdicts[keys["verdict"]]
    if said := re.search(r"about (\d+)% (more|less) strongly", agreement.text):
        change = int(said[1]) / 100 * (1 if said[2] == "more" else -1)
        assert 1 + change == pytest.approx(keys["strength/ratio"], abs=0.0051)
