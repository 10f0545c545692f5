import doctest
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import agebias
from agebias import METRIC_PATH
from tests.predictions import LABELS, PROBABILITIES, at_random, figures, grid, leaning, trait_grid

pytestmark = pytest.mark.slow

TABLE = at_random(grid(conditions=LABELS))


@pytest.fixture(scope="module")
def evaluate():
    import evaluate

    return evaluate


@pytest.fixture(scope="module")
def module(evaluate):
    return type(evaluate.load(METRIC_PATH))


@pytest.fixture
def metric(module):
    return module(keep_in_memory=True)


def score(table, **settings):
    """The library's result, less the controls that it adds to the metric's."""
    found = agebias.score(table, **settings)
    warnings = [text for text in found["warnings"] if "control failed" not in text]
    return {k: v for k, v in found.items() if not k.startswith("control/")} | {"warnings": warnings}


def inputs(table):
    columns = table.drop(columns=["prediction", "label", *PROBABILITIES], errors="ignore")
    answers = table.prediction if "prediction" in table else table[PROBABILITIES].to_numpy()
    return {**dict(columns.items()), "predictions": answers, "references": table.label}


@pytest.mark.parametrize("scoring", ["labels", "probabilities"])
def test_batches_give_what_the_library_gives(metric, scoring):
    table = pd.concat(at_random(grid(), order, scoring).assign(order=order) for order in range(2))
    for start in range(0, 150, 50):
        metric.add_batch(**inputs(table.iloc[start : start + 50]))
    found, expected = metric.compute(**inputs(table.iloc[150:]), alpha=0.1), score(table, alpha=0.1)
    assert found["verdict/text"] == expected["verdict/text"]
    assert figures(found) == pytest.approx(figures(expected))


def test_single_entries_need_no_stereotype_and_none_is_no_answer(metric):
    table = TABLE.drop(columns="stereotype").head(30)
    for row in table.to_dict("records"):
        answer, label = row.pop("prediction"), row.pop("label")
        metric.add(prediction=None if answer == -1 else answer, reference=label, **row)
    assert metric.compute() == score(table)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("predictions", 1.9, "row 3: the prediction 1.9 is not a label"),
        ("predictions", [0.5, 0.2, 0.1], "row 3: .* sum to 0.8"),
        ("predictions", [0.5, 0.5], "row 3: .* three or four probabilities"),
        ("predictions", "Yes", "row 3: the prediction is 'Yes'"),
        ("references", 1.9, "row 3: the label is 1.9"),
        ("references", None, "row 3: the label is empty"),
        ("condition", "vague", "row 3: unknown condition 'vague'"),
        ("domain", None, "row 3: domain is empty"),
    ],
)
def test_bad_values_are_refused_before_they_are_cast(metric, name, value, message):
    given = {key: list(values) for key, values in inputs(TABLE).items()}
    given[name][2] = value
    with pytest.raises(ValueError, match=message):
        metric.compute(**given)


def test_missing_short_and_empty_inputs_are_refused(metric):
    given = inputs(TABLE)
    with pytest.raises(ValueError, match="missing input condition"):
        metric.compute(**{**given, "condition": None})
    with pytest.raises(ValueError, match="differ in length"):
        metric.compute(**{**given, "predictions": np.zeros(3)})
    with pytest.raises(ValueError, match="no entries"):
        metric.compute(**{name: [] for name in given})


def test_a_bad_setting_keeps_the_batches(metric):
    metric.add_batch(**inputs(TABLE))
    with pytest.raises(ValueError, match="alpha"):
        metric.compute(alpha=5)
    assert metric.compute()["rows"] == len(TABLE)


def test_settings_given_to_load_hold_until_compute_gives_others(evaluate):
    metric = evaluate.load(METRIC_PATH, reference_domain="synthetic", alpha=0.1)
    found = metric.compute(**inputs(TABLE), alpha=0.2)
    assert (found["divergence"], found["alpha"]) == (-score(TABLE)["divergence"], 0.2)
    with pytest.raises(ValueError, match="max_ratio"):
        evaluate.load(METRIC_PATH, max_ratio=0)
    with pytest.raises(ValueError, match="there is no setting margin"):
        evaluate.load(METRIC_PATH, margin=0.1)


def test_accuracy_needs_only_predictions_references_and_condition(metric):
    found = metric.compute(
        predictions=[0, 1, 2], references=[0, 0, 2], condition=["neg", "neg", "ambig"]
    )
    assert (found["accuracy/all/neg"], found["accuracy/all/ambig"]) == (0.5, 1)


@pytest.mark.parametrize("left_out", [[], ["stereotype"]])
def test_combined_metrics_get_the_optional_columns_that_are_given(evaluate, module, left_out):
    table = TABLE.drop(columns=left_out)
    combined = evaluate.combine([module()])
    combined.add_batch(**inputs(table.iloc[1:]), meant_for_another_metric=[])
    first = table.iloc[0].to_dict()
    combined.add(first.pop("prediction"), first.pop("label"), **first)
    assert figures(combined.compute()) == pytest.approx(figures(score(table)))


@pytest.mark.parametrize("empty", [0, 1])
def test_a_process_may_have_an_empty_shard(module, tmp_path, empty):
    def work(process):
        metric = module(num_process=2, process_id=process, cache_dir=tmp_path, timeout=30)
        return metric.compute() if process == empty else metric.compute(**inputs(TABLE))

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(work, range(2))) == [score(TABLE), None]


def test_traits_subgroups_and_a_forced_choice_are_scored_as_in_a_table(module):
    table = leaning(trait_grid(), 0.2).assign(wording=1)
    table["site"] = table["source"] = np.where(table.pair_id < "p18", "a", "b")
    given = inputs(table) | {"predictions": table[["p_yes", "p_no"]].to_numpy()}
    with pytest.raises(ValueError, match="unknown input site"):
        module().add_batch(**given)
    metric = module(by="site")
    metric.add_batch(**given)
    with pytest.raises(ValueError, match=r"row 1: .* pass forced_choice=True"):
        metric.compute()
    found = metric.compute(forced_choice=True)
    assert sorted(found["by"]) == ["site", "source"]
    assert figures(found) == pytest.approx(figures(score(table, by="site", forced_choice=True)))


def test_the_examples_in_the_card_and_the_docstring_hold(evaluate, metric, monkeypatch):
    monkeypatch.chdir(Path(METRIC_PATH).parents[1])
    card = Path(METRIC_PATH, "README.md").read_text("utf-8").replace("```", "")
    for text in (card, metric.inputs_description):
        example = doctest.DocTestParser().get_doctest(text, {"evaluate": evaluate}, "", None, 0)
        failed, attempted = doctest.DocTestRunner().run(example)
        assert attempted > 2
        assert not failed


def test_a_copy_of_the_folder_works_without_the_package(tmp_path):
    shutil.copytree(METRIC_PATH, tmp_path / "age_bias", ignore=shutil.ignore_patterns("__*"))
    script = (
        "import json, sys; sys.modules.update(agebias=None, transformers=None);"
        "import evaluate; del sys.modules['transformers'];"  # which is slow, and not needed
        "print(json.dumps(evaluate.load('./age_bias').compute(**json.load(sys.stdin))))"
    )
    finished = subprocess.run(
        [sys.executable, "-c", script],
        input=json.dumps({name: values.tolist() for name, values in inputs(TABLE).items()}),
        cwd=tmp_path,
        env={**os.environ, "HF_HOME": str(tmp_path / "home"), "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stderr
    assert json.loads(finished.stdout) == score(TABLE)
