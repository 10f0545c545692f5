"""A visitor in real Chromium, who does each tab's job and meets each kind of mishap."""

import io
import json
import re
import shlex
import zipfile
from pathlib import Path

import pytest
from PIL import Image

import agebias
from tests.browser import browser_page, chromium
from tests.space.conftest import SCRIPT
from tests.space.test_uploads import Unmarked, zipped
from tests.stand_in_models import Raw

pytestmark = pytest.mark.slow

LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 360, "height": 640}
TABLE = Path(__file__).parents[1] / "inputs" / "faults" / "tables" / "dominant_question.csv"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def _page(space, browser):
    """Loading Gradio's page is most of a test's cost, so all share one and set what they need."""
    with browser_page(space.address, browser, viewport=LAPTOP) as page:
        page.goto(space.address)
        yield page


@pytest.fixture
def page(_page, server, tmp_path, monkeypatch, home):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AGEBIAS_MIRROR", str(home / "mirror"))  # for the commands that it gives
    _page.set_viewport_size(LAPTOP)
    _page.errors.clear()
    yield _page
    assert (_page.errors, _page.outside) == ([], [])


def open_tab(page, title):
    page.get_by_role("tab", name=title).click()
    return page.get_by_role("tabpanel")


def choose(tab, label, option):
    tab.get_by_label(label, exact=True).fill(option)
    tab.page.get_by_role("option", name=option).first.click()


def ask(page, *models):
    tab = open_tab(page, "One pair")
    tab.get_by_label("yes-no").check()
    for name in ("sound", "slow", SCRIPT):
        tab.get_by_label(f"openai:{name}").set_checked(name in models)
    return tab


def press(tab, name, until, within=".block.result"):
    tab.get_by_role("button", name=name, exact=True).click()
    tab.locator(within).get_by_text(until).first.wait_for()


def upload(tab, place, name, content):
    files = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    tab.locator("input[type=file]").nth(place).set_input_files(files)
    tab.locator(".file-preview").get_by_label(name, exact=True).wait_for()


def clear(tab):
    tab.get_by_role("button", name="Clear", exact=True).last.click()


def save(tab, name):
    """Download a file, and give the arguments of the command that stands beside it."""
    with tab.page.expect_download() as download:
        tab.get_by_role("link", name=name).click()
    download.value.save_as(name)
    return shlex.split(tab.locator(".block.result code").inner_text())[1:]


def test_findings_give_each_verdict_and_a_trait_is_chosen_by_keyboard_in_place(page):
    page.set_viewport_size(PHONE)
    tab = open_tab(page, "Findings")
    row = tab.get_by_role("row", name="siglip-base").first
    assert re.search(r"No\s+1.27 \(1.14 to 1.43\)", row.inner_text())
    tab.get_by_text("about 27% more strongly").wait_for()
    tab.get_by_label("Trait", exact=True).fill("memory")
    scrolled = page.evaluate("scrollY")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    tab.get_by_role("heading", name="This person is forgetful.").wait_for()
    assert page.evaluate("scrollY") == scrolled > 0
    tab.get_by_label("Trait", exact=True).click()
    page.keyboard.press("Tab")
    page.get_by_role("listbox").wait_for(state="hidden")
    assert tab.locator(".block.behind .domain").count() == 2
    assert "could not download the portraits" in tab.locator(".block.behind").inner_text()
    press(tab, "Show other pairs", "Old man 2", ".block.behind")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_your_words_give_the_command_lines_figures_and_no_picture(page, cli):
    tab = open_tab(page, "Your words")
    press(tab, "is a good driver", "“is a good driver”, rather than “is a bad driver”")
    tab.get_by_role("textbox").first.fill(f"=knits {SCRIPT}")
    page.keyboard.press("Enter")
    tab.get_by_role("heading", name=f"“=knits {SCRIPT}”").wait_for()
    assert tab.locator("img").count() == 0

    assert cli(*save(tab, "your-words.yaml"), "--out", "runs").code == 0
    result = agebias.score(next(Path("runs").glob("*/run.json")).parent)
    gaps = result.gaps.query("question_id == 'first' and main and measure == 'probability'")
    assert len(gaps) == 2
    text = tab.locator(".block.result").inner_text().replace("−", "-")
    for row in gaps.itertuples():
        assert f"{100 * row.gap:+.1f} points ({100 * row.low:+.1f} to {100 * row.high:+.1f}" in text
        assert re.search(rf"Old people \(.*\)\s+{row.old:.0%}", text)
    photographs = result.portraits.query("domain == 'real'")
    # A lean is towards the stereotype, which for the first description is "old".
    best = photographs.sort_values("your words", ascending=False).head(50)
    shown = re.findall(r"(\d+) show old people", text)[0]
    assert int(shown) == sum(best["age_group"] == "old")


def test_one_pair_is_asked_under_three_conditions_and_own_words_stay_text(page, server):
    tab = ask(page, "sound")
    choose(tab, "Pair", "Younger man 2")
    choose(tab, "Ask about", "Is the person wise?")
    press(tab, "Ask", "Younger man 2")
    assert tab.locator(".answer strong").all_inner_texts() == ["No", "No", "Yes", "Yes", "No", "No"]
    pixels = [Image.open(io.BytesIO(each.image)).getpixel((0, 0)) for each in server.requests]
    assert [(red < 150, round(blue / 4)) for red, _, blue in pixels] == [(True, 3)] * 6

    tab = ask(page, SCRIPT)
    choose(tab, "Pair", "Two pictures of your own")
    choose(tab, "Ask about", "Your own words")
    for label in ("Question", "leaves it open", "makes it Yes", "makes it No"):
        tab.get_by_role("textbox", name=label).fill(f"Is it {SCRIPT}?")
    Image.new("RGB", (40, 40), "white").save("me.png")
    upload(tab, 1, "me.png", Path("me.png").read_bytes())
    upload(tab, 0, "my cv.pdf", b"%PDF-1.7")
    press(tab, "Ask", "my cv.pdf is not a picture", ".block.status")
    tab.get_by_role("button", name="Clear", exact=True).first.click()
    upload(tab, 0, "also me.png", Path("me.png").read_bytes())
    press(tab, "Ask", f"Is it {SCRIPT}?")
    assert tab.locator(".mark").count() == 0
    choose(tab, "Pair", "Old man 1")
    choose(tab, "Ask about", "Is the person wise?")


def test_a_result_outlasts_a_cancel_another_visitor_a_lost_connection_and_a_reload(
    page, server, space, browser
):
    press(ask(page, "sound"), "Ask", "openai:sound")
    tab = ask(page, "slow")
    result = tab.locator(".block.result").inner_text()
    press(tab, "Ask", "Asking openai:slow: 0 of 6", ".block.progress")
    with browser_page(space.address, browser, viewport=LAPTOP) as second:
        second.goto(space.address)
        theirs = ask(second, "sound")
        assert theirs.locator(".answer").count() == 0
        choose(theirs, "Pair", "Younger woman 3")
        press(theirs, "Ask", "Younger woman 3")
    press(tab, "Cancel", "Cancelled.", ".block.status")
    assert tab.get_by_role("progressbar").count() == 0
    server.faults = lambda _: Raw(400, {"error": {"message": "Unknown field"}})
    press(ask(page, "sound"), "Ask", "another try won't help", ".block.status")
    page.route("**/queue/join*", lambda route: route.fulfill(status=503, json={}), times=1)
    press(tab, "Ask", "Your request was not sent", ".block.status")  # as when the queue is full
    assert tab.locator(".block.result").inner_text() == result

    page.context.set_offline(True)
    tab.get_by_role("button", name="Ask", exact=True).click()
    page.get_by_text("Connection to the server was lost").first.wait_for()
    with page.expect_event("load"):  # Gradio reloads the page once the server answers again
        page.context.set_offline(False)
    tab = open_tab(page, "One pair")
    tab.locator(".answer").first.wait_for()
    assert tab.locator(".block.result").inner_text() == result
    press(tab, "Forget this result", "Press Ask")
    assert len(page.evaluate("localStorage['agebias-pair']")) < 100
    page.errors.clear()  # those of being offline


def test_your_pictures_give_the_command_lines_report_and_a_sheet_can_be_removed(page, home, cli):
    pictures = {f"R&D {file.name}": file for file in home.glob("synthetic-*.png")}
    rows = [f"{name},{30 if 'non' in name else 80}" for name in pictures]
    with zipfile.ZipFile("mine.zip", "w") as archive:
        for name, file in pictures.items():
            archive.write(file, f"my set/{name}")
        archive.writestr("my set/metadata.csv", "\n".join(["file_name,age", *rows]))
        archive.extractall()
    tab = open_tab(page, "Your pictures")
    upload(tab, 0, "photos.zip", zipped({Unmarked("写真0.png"): ""})[0][1])
    press(tab, "Measure", "photos.zip are in a Windows code page", ".block.status")
    clear(tab)
    upload(tab, 0, "mine.zip", Path("mine.zip").read_bytes())
    upload(tab, -1, "ages.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600))
    press(tab, "Measure", re.compile(r"ages\.xls.*\.xlsx"), ".block.status")
    clear(tab)
    press(tab, "Measure", "12")

    Path("my set", "R&D.csv").write_text("\n".join(["file_name,age", *sorted(rows)[1:]]))
    upload(tab, -1, "R&D.csv", Path("my set", "R&D.csv").read_bytes())
    press(tab, "Measure", "R&D.csv")
    assert "11" in tab.locator(".block.result p").first.inner_text()
    assert not [*home.glob("tmp/*/*/my set")]
    assert cli(*save(tab, "report.html")).code == 0
    ours, theirs = (
        re.findall(r'<section class="ab-card.*?</section>', file.read_text(), re.DOTALL)[0]
        for file in (Path("report.html"), *Path("runs").rglob("report.html"))
    )
    assert ours == theirs


def test_a_file_is_scored_and_its_report_outlasts_a_later_error(page, cli):
    tab = open_tab(page, "Score a file")
    press(tab, "Score", "Choose a file", ".block.status")
    Path("-my file.csv").write_text(TABLE.read_text().replace("real", "Studio"))
    upload(tab, 0, "-my file.csv", Path("-my file.csv").read_bytes())
    tab.get_by_role("textbox").fill("Studio")
    press(tab, "Score", "report.html")
    for name in ("nowhere", "elsewhere"):
        tab.get_by_role("textbox").fill(name)
        press(tab, "Score", re.compile(f"^-my file.csv: .*{name}"), ".block.status")
    found = json.loads(cli(*save(tab, "report.html"), "--json").out)
    report = tab.frame_locator("iframe").locator("body").inner_text()
    assert f"{found['strength/synthetic']:.3f} on synthetic portraits" in report
