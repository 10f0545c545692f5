from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agebias._report.charts import by_model, per_model, trait_scatter
from agebias._report.drawing import draw
from agebias._report.figures import compared, ticks
from agebias._report.labels import place
from agebias.evaluation.age_bias.intervals import Estimate
from tests.report.results import result, table


def test_an_interval_is_shown_within_what_is_possible():
    wide = Estimate(0, 9)
    shown = compared({"synthetic": wide, "real": wide}, wide)
    assert [each.bounds for each in shown.values()] == [(-1, 1), (-1, 1), (-2, 2)]
    noisy = result("m", table({"real": 0.5}, pairs=4, noise=0.5), alpha=1e-9)
    assert by_model([noisy]).span == pytest.approx((-1.08, 1.08))


@given(st.floats(-2, 0), st.floats(1e-9, 2))
def test_an_axis_has_a_few_ticks_and_one_at_zero(low, high):
    found = ticks(low, high)
    assert 0 in found and 2 <= len(found) <= 6


def test_the_forest_shows_ratios_in_their_band_and_names_a_model_that_has_none(biased, fair):
    forest = by_model([biased, fair])
    assert [row.figures["ratio"].value for row in forest.rows] == [biased.flat()["strength/ratio"]]
    assert forest.band == (0.8, 1.25) and "There is no ratio for fair." in forest.caption


def test_a_trait_lies_at_its_two_biases_with_photographs_across(biased):
    chart, keys = trait_scatter(biased), biased.flat()
    drawing = draw(chart, 52)
    (x0, x1), (y0, y1) = (
        [
            getattr(t, axis)
            for text in ("0", "0.2")
            for t in drawing.texts
            if (t.text, t.anchor) == (text, anchor)
        ]
        for axis, anchor in (("x", "middle"), ("y", "end"))
    )
    (mark,) = (each for each in drawing.strokes if each.tip.startswith("kindness"))
    x, y = np.mean(mark.points[:-1], axis=0)
    assert 0.2 * (x - x0) / (x1 - x0) == pytest.approx(keys["trait/kindness/bias/real"])
    assert 0.2 * (y - y0) / (y1 - y0) == pytest.approx(keys["trait/kindness/bias/synthetic"])
    assert {dot.trait for dot in chart.dots} <= {each.text for each in drawing.texts}


@settings(max_examples=15)
@given(st.lists(st.tuples(st.floats(0, 20), st.floats(0, 15)), min_size=1, max_size=12))
def test_labels_keep_off_each_other_and_the_points_and_stay_inside(points):
    labels = place(["mm"] * len(points), points, [], (0, 0), (20, 15))
    shifts = {"start": 1, "middle": 0, "end": -1}  # "mm" is 2 ems wide and 1 high
    centres = [(label.x + shifts[label.anchor], label.y) for label in labels]
    assert all(1 <= x <= 19 and 0.5 <= y <= 14.5 for x, y in centres)
    assert all(abs(a - c) >= 2 or abs(b - d) >= 1 for (a, b), (c, d) in combinations(centres, 2))
    assert all(abs(a - c) >= 1.3 or abs(b - d) >= 0.8 for a, b in centres for c, d in points)


def test_a_label_with_no_room_is_left_out():
    assert place(["far too long to fit"], [(2, 2)], [], (0, 0), (4, 4)) == [None]


def test_questions_too_small_for_gaps_are_charted_by_their_biases():
    small = result("m", table({"synthetic": 0.2, "real": 0.4}, pairs=4))
    rows = per_model(small)["questions"].rows
    assert [row.figures["real"].value for row in rows] == pytest.approx([0.4] * 12)
