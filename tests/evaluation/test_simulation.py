"""A quick version of benchmarks/simulation.py, with bounds that allow for its fewer studies."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from agebias import score
from agebias.evaluation.age_bias.strength import Strengths
from benchmarks import simulation
from benchmarks.simulation import ADJUSTED, SHAPES, TESTS, VERDICTS, simulate
from benchmarks.studies import draw_traits


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape", ["80 pairs", "Unpaired, with 70% and 30% women", "200 pairs, 2% and 30% refused"]
)
def test_the_verdict_is_seldom_wrong(shape):
    found = simulate(partial(simulation.verdicts, VERDICTS[shape]), shape, 60)
    assert found["False `diverges`"] <= 0.12 and found["False `equivalent`"] <= 0.06
    assert found["Coverage"] >= 0.88
    assert found["With no bias: `equivalent`"] == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "shape", ["`traits`", "One of 5 questions has 91% of 440 pairs", "2 old pairs and 30 others"]
)
def test_the_means_hold_the_truth(shape):
    assert simulate(partial(simulation.means, SHAPES[shape]), shape, 150)["Divergence"] >= 0.9


@pytest.mark.slow
def test_the_further_intervals_and_tests_are_seldom_wrong():
    further = simulate(partial(simulation.descriptions, simulation.TRAITS), "", 20)
    assert np.mean(list(further.values())) > 0.88
    wrong = [simulate(study, name, 6)["False positives"] for name, study in TESTS.items()]
    assert np.mean(wrong) < 0.13


@pytest.mark.slow
def test_the_adjusted_intervals_hold_the_truth_where_a_planted_gap_moves_the_bias():
    assert min(simulate(ADJUSTED["Unpaired, a gap of 2"], "", 100).values()) >= 0.89


def test_the_simulation_runs_the_arithmetic_that_scores_a_table():
    random, shape = np.random.default_rng(0), VERDICTS["Unpaired, with 70% and 30% women"]
    panel = shape.domains(random)
    biases = np.outer([1.2, 1], simulation.true_biases(shape.traits))
    leans = draw_traits(shape, panel, biases, "probabilities", random)[0]
    columns = {
        "domain": np.array(["synthetic", "real"])[panel.side],
        "pair_id": panel.pair,
        "question_id": panel.question,
        "trait": panel.trait,
        "gender": panel.gender,
        "age_group": np.where(panel.old, "old", "non_old"),
    }
    table = pd.DataFrame(columns).assign(p_yes=0.5 + leans, p_no=0.5 - leans)
    found = score(table.assign(condition="ambig", label=2), forced_choice=True)
    ratio = Strengths.of(panel.design, panel.leans(leans), 0.05).ratio
    assert found["strength/ratio/low"] == pytest.approx(ratio.low)
