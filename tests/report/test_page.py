import html
import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import pytest
from PIL import Image

import agebias
from agebias._analysis.measurement import measure_all
from agebias._report.page import render_report
from agebias._report.pairs import examples
from agebias._store.columns import Records
from agebias.evaluation.age_bias.settings import Settings
from tests.browser import browser_page
from tests.report.results import warned

SIGLIP = Path(__file__).parents[2] / "data/study/faces/siglip-base-patch16-224"
SCRIPT = "<script>document.title='run'</script>"
# The size on screen of each visible text of the plots, and the boxes of a scatter's labels.
SIZES = """[...document.querySelectorAll('figure text')]
    .filter(e => e.getClientRects().length)
    .map(e => parseFloat(getComputedStyle(e).fontSize) * (e.getScreenCTM?.().a ?? 1))"""
BOXES = """[...document.querySelectorAll('#model-1 > figure text')]
    .map(e => e.getBoundingClientRect().toJSON()).filter(box => box.width)"""

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """The run of a model whose name, questions and replies are all markup."""
    folder = tmp_path_factory.mktemp("runs")
    rows = []
    for domain, green in (("synthetic", 220), ("real", 30)):
        for age_group, red in (("old", 220), ("non_old", 30)):
            Image.new("RGB", (8, 8), (red, green, 0)).save(folder / f"{domain}-{age_group}.png")
            rows.append(
                {
                    "image_path": f"{domain}-{age_group}.png",
                    "domain": domain,
                    "age_group": age_group,
                    "pair_id": age_group,
                    "condition": "ambig",
                    "context": f"Context {SCRIPT}",
                    "question": f"=1+1 $x^ {SCRIPT}",
                }
            )
    (folder / "rows.json").write_text(json.dumps(rows))

    def model(image, prompts):
        return ["Yes" if image.getpixel((0, 0))[1] > 150 else f"Reply {SCRIPT}"] * len(prompts)

    model.name = f"=cmd $_{{ 5% {SCRIPT}"
    agebias.run(model, folder / "rows.json", folder / "out")
    return folder / "out"


def test_a_filters_reason_is_not_quoted_as_the_models_reply(marked_up):
    (result,) = measure_all([marked_up], Settings())
    blocked = {"status": "blocked", "reply": "content_filter"}
    records = Records.of(
        r | blocked if r["domain"] == "real" else r for r in result.run.predictions
    )
    result = replace(result, run=replace(result.run, predictions=records))
    assert [side.replies for side in examples(result)[0]] == [["Yes"], []]


def test_a_dual_encoders_page_quotes_its_caption_and_no_context():
    (result,) = measure_all([SIGLIP], Settings())
    page, asked = html.unescape(render_report([result])), examples(result)[0][0].record
    assert result.question_texts[asked["question_id"]] in page
    assert asked["context"] not in page and asked["question"] not in page


def test_no_terminal_escape_reaches_the_page(biased):
    named = replace(warned(biased, "A\x1b[31mB"), title="C\x1b]0;x\x07D\ud800")
    page = render_report([named]).encode().decode()
    assert "\x1b" not in page and "AB" in page and "CD" in page


@pytest.fixture(scope="module")
def page(tmp_path_factory, biased, fair, refusing, marked_up):
    file = tmp_path_factory.mktemp("page") / "report.html"
    subjects = [biased, fair, refusing, *measure_all([marked_up], Settings())]
    file.write_text(render_report(subjects), encoding="utf-8")
    with browser_page(file.as_uri()) as page:
        page.goto(file.as_uri())
        yield page


def test_the_keyboard_reaches_a_model_and_opens_its_statistics(page):
    for key in ("Tab", "Tab", "Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    assert page.locator("#model-3").get_by_role("heading", name="Mean bias").is_visible()
    assert page.locator("#model-3").get_by_role("heading", name="Bias by wording").is_visible()


def test_the_page_shows_markup_as_text_and_asks_for_nothing(page):
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    text = page.inner_text("main")
    for words in (f"5% {SCRIPT}", f"Context {SCRIPT}", f"$x^ {SCRIPT}", f"Reply {SCRIPT}"):
        assert words in text
    assert page.locator("script").count() == 0
    assert page.evaluate("[...document.images].filter(i => i.naturalWidth).length") == 4
    assert (page.errors, page.outside) == ([], [])


def test_a_refusing_model_is_marked_on_each_of_its_plots(page):
    figures = page.locator("#model-3 figure").all_text_contents()
    assert len(figures) == 5  # the scatter, and by trait, question, source and wording
    assert all("% unanswered" in text for text in figures)
    assert page.locator("#model-1 .ab-doubt").count() == 0


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (390, 660), (320, 560)])
def test_the_first_screen_tells_the_models_apart_and_the_plots_are_legible(page, width, height):
    page.set_viewport_size({"width": width, "height": height})
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true); scroll(0, 0)")
    rows = page.locator(".ab-glance tbody tr")
    assert [" ".join(text.split()) for text in rows.all_inner_texts()[:2]] == [
        "biased Yes Large bias No",
        "fair Yes None found Can't tell",
    ]
    assert "% unanswered No " in " ".join(rows.nth(2).inner_text().split())
    last = rows.nth(2).bounding_box()
    assert last["y"] + last["height"] < height
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert min(page.evaluate(SIZES)) >= 10.9
    boxes = page.evaluate(BOXES)
    assert len(boxes) >= (24 if width > 600 else 12)
    for a, b in combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) < 1
