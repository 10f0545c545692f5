"""Why a user's pictures diverge, and what to do next."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import special

import agebias
from agebias._report.answers import headlines
from study.stored import measured
from tests.planted import ABOUT, Planted
from tests.report.results import result, table


class ByLooks(Planted):
    """The older a picture looks, which its red says, the more it gets the stereotypes of age."""

    def answer(self, image, prompts):
        colour = image.getpixel((0, 0))
        age, random = (colour[0] - 150) / 25, np.random.default_rng(colour)
        chances = []
        for prompt in prompts:
            asked = next(line for line in prompt.text.splitlines() if "?" in line)
            if not (question := ABOUT.get(asked.rpartition(": ")[2])):
                yes = special.expit(age)
            elif question.neg in prompt.text or question.non_neg in prompt.text:
                yes = float(question.neg in prompt.text)
            else:
                way = {"old": 1, "non_old": -1}.get(question.stereotype, 0)
                yes = 0.5 + 0.04 * way * age + random.normal(0, 0.03)
            chances.append([yes, 1 - yes])
        return chances


@pytest.fixture(scope="module")
def young(tmp_path_factory):
    """A folder whose young synthetic faces look younger, and three of them far younger."""
    folder, random = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    lines, spread = ["file_name,domain,age"], random.integers(-15, 16, 20)
    for domain, green, reds in (("synthetic", 220, (200, 60)), ("real", 30, (200, 100))):
        for years, red in zip((70, 25), reds, strict=True):
            for number, off in enumerate(spread):
                odd = (domain, years) == ("synthetic", 25) and number < 3
                name = f"{'odd' if odd else domain}_{years}_{number}.png"
                colour = (10 + number if odd else red + int(off), green, 8 * number)
                Image.new("RGB", (8, 8), colour).save(folder / name)
                lines.append(f"{name},{domain},{years}")
    (folder / "metadata.csv").write_text("\n".join(lines))
    out = tmp_path_factory.mktemp("runs")
    return agebias.run(ByLooks(), folder, out, format="yes-no", condition="ambig"), out


def test_young_faces_that_look_younger_are_the_cause_and_are_named(young):
    found, out = young
    third = headlines(found._measured)[2]
    assert third.word == "No" and found.ratio.low > 1.25
    assert third.why == (
        "To the model, younger people look younger in synthetic portraits than in photographs; "
        "old people do not clearly differ. Furthest off: odd_25_0.png, odd_25_1.png and "
        "odd_25_2.png."
    )
    low, high = (found[f"adjusted/apparent_age/ratio/{end}"] for end in ("low", "high"))
    assert low < 1 < high
    assert f"[{low:.2f}, {high:.2f}]" in third.next_step and "agebias match" in third.next_step
    page = html.unescape(next(out.glob("*/report.html")).read_text(encoding="utf-8"))
    assert third.why in page and 'alt="odd_25_0.png"' in page


@pytest.mark.slow
def test_two_age_groups_that_are_off_share_one_sentence():
    assert headlines(measured("faces", "SigLIP 2"))[2].why == (
        "To the model, old people look older and younger people look younger in synthetic "
        "portraits than in photographs."
    )


def test_the_export_finds_each_picture_by_its_file_name(young, cli, tmp_path):
    done = cli("report", young[1], "--out", tmp_path / "r.html", "--export", tmp_path)
    assert len(done.out.splitlines()) <= 31  # one more says where the exports are
    portraits = pd.read_csv(tmp_path / "portraits.csv").set_index("file_name")
    assert len(portraits) == 80 and "wisdom" in portraits
    assert portraits["apparent_age_offset"].idxmin() == "odd_25_0.png"


def unpaired(synthetic, real, noise):
    rows = table({"synthetic": 0.2, "real": 0.2}, pairs=2 * max(synthetic, real), noise=noise)
    most = rows.domain.map({"synthetic": 2 * synthetic, "real": 2 * real})
    rows = rows[rows.pair_id.str[1:].astype(int) < most].drop(columns="source")
    return result("m", rows.assign(pair_id=rows.domain + rows.pair_id))


def test_cant_tell_counts_the_pictures_to_add_or_blames_the_photographs():
    few = unpaired(8, 60, 0.1)
    counts = re.search(r"Add about (\d+) old and (\d+) younger synth", headlines(few)[2].next_step)
    assert int(counts[1]) == int(counts[2]) == few.findings.contrast.verdict.need.alone - 8
    assert "photographs are the limit" in headlines(unpaired(60, 8, 0.1))[2].next_step


def test_photographs_alone_lead_to_the_check():
    third = headlines(result("m", table({"real": 0.2})))[2]
    assert third.text.startswith("There are only photographs") and "check" in third.next_step
