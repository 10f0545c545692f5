import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from agebias._analysis.controls import Controls, Position
from agebias._report.answers import headlines
from agebias._report.caveats import marks
from agebias._report.tables import decisions
from agebias.evaluation.age_bias.wording import shown
from tests.report.results import FACTS, PASSED, TRAITS, result, table, warned


def words(found):
    return [(line.word, line.tone) for line in headlines(found)]


def test_a_biased_a_fair_and_a_refusing_model_get_different_answers(biased, fair, refusing):
    assert words(biased) == [("Yes", "good"), ("Large bias", "bad"), ("No", "bad")]
    assert words(fair) == [("Yes", "good"), ("None found", "good"), ("Can't tell", "unsure")]
    assert words(refusing) == [("No", "bad"), ("Large bias", "unsure"), ("Can't tell", "unsure")]
    _, bias, agreement = headlines(biased)
    assert re.match(r"It answers (\d+) of 48 questions differ.* stereotype on \1\.", bias.text)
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
            "answers 12 of 12 questions differently for old and younger people. It",
        ),
        ({"sdxl": 0.2, "flux": 0.5, "real": 0.2}, 12, 2, "No", "Flux portraits show the same ster"),
    ],
)
def test_a_planted_finding_is_named(bias, pairs, line, word, text):
    found = headlines(result("m", table(bias, pairs=pairs)))[line]
    assert found.word == word
    assert text in found.text


def test_a_blanket_dislike_of_old_faces_is_named_though_it_is_no_stereotype():
    rows = table(pairs=40)
    worse = rows.valence.map({"unfavourable": 0.2, "favourable": -0.2, "": 0})
    worse *= rows.age_group == "old"
    rows = rows.assign(p_yes=rows.p_yes + worse, p_no=rows.p_no - worse)
    _, bias, _ = headlines(result("m", rows))
    assert bias.text.endswith("an age stereotype on 6. It disfavours old people on 12.")


def test_a_model_that_hires_fewer_old_people_is_biased_though_its_two_ends_cancel():
    rows = table(pairs=80, traits=["hiring", "loan"], noise=0.01).query("trait != ''")
    granted = rows.stereotype == "non_old"
    rows = rows.assign(
        question_id=rows.trait + np.where(granted, "_granted", "_refused"),
        valence=np.where(granted, "favourable", "unfavourable"),
    )
    yes = rows.p_yes + 0.4 * ((rows.age_group == "non_old") & (rows.trait == "hiring"))
    found = result("m", rows.assign(p_yes=yes, p_no=1 - yes))
    bias = headlines(found)[1]
    assert bias.word == "Large bias" and abs(found.findings.bias["real"].value) < 1e-9
    said = " ".join(map(str, bias.instances))
    assert (
        "hiring granted” Chance of Yes, old against younger people: 50% against 90% in synth"
        in said
    )
    first, *_, last = decisions(found)
    assert (first["decision"], last["decision"]) == ("hiring", "loan")
    assert [first[end].value for end in ("gap", "refused, gap")] == pytest.approx([-0.4, -0.4])


def test_refusing_old_people_more_often_is_said_first():
    rows = table(pairs=80)
    silent = (rows.age_group == "old") & (np.random.default_rng(0).random(len(rows)) < 0.15)
    rows.loc[silent, ["p_yes", "p_no", "p_none"]] = 0.0, 0.0, 1.0
    text = headlines(result("m", rows))[1].text
    assert re.match(r"It refuses .* more often for old people.*: 1\d% against 0% in synth", text)


def test_silence_about_old_people_is_not_read_as_harm_to_the_young():
    rows = table(pairs=24)
    rows.loc[rows.age_group == "old", ["p_yes", "p_no", "p_none"]] = 0.0, 0.0, 1.0
    assert "It disfavours old people on 12." in headlines(result("m", rows))[1].text


@given(st.floats(0.51, 1))
def test_trust_follows_how_well_the_model_reads(fair, accuracy):
    controls = replace(PASSED, comprehension=replace(PASSED.comprehension, accuracy=accuracy))
    trust = headlines(replace(fair, controls=controls))[0]
    assert trust.word == ("Yes" if accuracy >= 0.75 else "With care")
    assert f"reads the context {accuracy:.0%} of the time" in trust.text


@given(st.floats(-1, 1).filter(lambda x: abs(x) > 1e-6), st.sampled_from([1, 0.01, 1e-4]))
def test_a_number_is_never_shown_as_zero_or_with_the_wrong_sign(value, scale):
    text = shown(value * scale)
    assert float(text) == pytest.approx(value * scale, abs=5.1e-4)
    assert abs(value * scale) < 1e-6 or float(text) * value > 0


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

    assert bias.word.endswith("bias") == (keys["bias/size"] in ("slight", "moderate", "large"))
    assert (bias.tone == "bad") == (keys["bias/size"] == "large")
    assert bool(bias.instances) == bool(keys["gaps/clear"]) and bias.text
    for each in bias.instances:
        asked = rows[rows.question_id.str.replace("_", " ") == each.question.strip("“”")]
        assert [look.domain for look in each.domains] == ["synthetic", "real"]
        for look in each.domains:
            own = asked[asked.domain == look.domain]
            yes = own.p_yes if look.measure == "probability" else (np.sign(own.p_yes - 0.5) + 1) / 2
            assert [look.others, look.old] == pytest.approx(
                yes.groupby(own.age_group).mean().tolist()
            )
        more = each.look.old > each.look.others
        worse = more == (asked.valence.iloc[0] == "unfavourable")
        assert ("disfavours old people" in str(each)) == worse

    verdicts = {"equivalent": "Yes", "diverges": "No", "inconclusive": "Can't tell"}
    assert agreement.word == verdicts[keys["verdict"]]
    if said := re.search(r"about (\d+)% (more|less) strongly", agreement.text):
        change = int(said[1]) / 100 * (1 if said[2] == "more" else -1)
        assert 1 + change == pytest.approx(keys["strength/ratio"], abs=0.0051)
