import csv
from xml.etree import ElementTree

import pytest

import agebias
from tests.report.results import table

NAME = "=cmd $_{ 5% <b>.csv"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The exports of a refusing model, whose name and first trait are markup, and a bare table."""
    from agebias._cli.scoring import report

    folder = tmp_path_factory.mktemp("exports")
    traits = ["=1+1 $x^", *"bcde"]
    rows = table({"synthetic": 0.4, "real": 0.2}, pairs=20, traits=traits, refusing=0.5)
    rows.rename(columns={"source": "camera"}).to_csv(folder / NAME, index=False)
    bare = rows.query("age_group == 'old' and p_none == 0").rename(columns={"source": "camera"})
    bare.to_csv(folder / "old.csv", index=False)
    report([folder / NAME, folder / "old.csv"], folder / "r.html", folder / "paper", by=["camera"])
    return folder / "paper"


def sheet(folder, name):
    with (folder / f"{name}.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_sheets_keep_their_columns_and_hold_the_figures_of_the_run_alone(folder):
    expected = agebias.score(folder.parent / NAME, by="camera")
    first, _ = sheet(folder, "verdicts")
    bounded = [
        c + end for c in ("synthetic", "real", "divergence") for end in ("", " low", " high")
    ]
    assert list(first)[:11] == ["model", "scored by", *bounded]
    assert first["verdict"] == expected.verdict
    assert float(first["ratio high"]) == pytest.approx(expected.ratio.high)
    assert float(first["divergence low"]) == pytest.approx(expected["divergence/ambig/low"])
    assert sheet(folder, "accuracy")[0]["condition"] == "ambig"
    groups = {row["group"]: float(row["real high"]) for row in sheet(folder, "subgroups")}
    assert groups == pytest.approx({g: expected[f"by/camera/{g}/bias/real/high"] for g in groups})
    gaps = expected.gaps.query("main and answer == 'yes' and measure == 'probability'")
    exported = sorted(float(row["real"]) for row in sheet(folder, "gaps"))
    assert exported == pytest.approx(sorted(gaps.query("domain == 'real'")["gap"]))


def test_names_stay_text_and_labels_suit_a_paper(folder):
    assert sheet(folder, "verdicts")[0]["model"].startswith("'=cmd")
    assert "\"'=1+1" in (folder / "traits.csv").read_text()
    assert r"=cmd \$\_\{ 5\% \textless{}b" in (folder / "verdicts.tex").read_text()
    accuracy = (folder / "accuracy.tex").read_text()
    assert "Model & Condition & Age group & Accuracy, synthetic" in accuracy
    assert "& ambiguous context & not old &" in accuracy
    assert "Brackets hold 95\\% intervals." in accuracy


def test_every_export_of_a_refusing_model_is_marked(folder):
    drawn = {file.stem.partition("-")[0] for file in folder.glob("*.svg")}
    assert drawn == {"forest", "scatter", "traits", "gaps", "subgroups"}
    for file in folder.iterdir():
        if file.suffix == ".pdf":
            assert file.read_bytes().startswith(b"%PDF")
        else:
            assert "% unanswered" in file.read_text(encoding="utf-8"), file.name
    assert ElementTree.parse(folder / "forest.svg").getroot().tag.endswith("svg")
