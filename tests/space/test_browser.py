"""A visitor in real Chromium, with models that are slow, fail, or reply strangely."""

import csv
import io
import json
import re
import shlex
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from tests.browser import browser_page, chromium
from tests.stand_in_models import Raw

pytestmark = pytest.mark.slow

SCRIPT = "<script>alert(1)</script>"
INPUTS = Path(__file__).parents[1] / "inputs"
LAPTOP, PHONE = {"width": 1280, "height": 720}, {"width": 320, "height": 640}


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def _page(space, browser):
    """Loading Gradio's page is most of a test's cost, so all share one and set what they need."""
    with browser_page(space.address, browser, viewport=LAPTOP) as page:
        page.goto(space.address)
        page.locator("#findings .examples").first.wait_for()
        page.first_screen = page.inner_text("#findings")
        yield page


@pytest.fixture
def page(_page, server):
    _page.set_viewport_size(LAPTOP)
    yield _page
    assert (_page.errors, _page.outside) == ([], [])


def open_tab(page, title, *models, format="auto"):
    page.get_by_role("tab", name=title).click()
    tab = page.get_by_role("tabpanel")
    if models:
        tab.locator("[name=models]").first.wait_for()
        tab.locator("[name=models]").evaluate_all(
            "(boxes, names) => boxes.forEach((box) => box.checked = names.includes(box.value))",
            [f"openai:{name}" for name in models],
        )
        tab.get_by_label("Format").select_option(format)
    return tab


def press(tab, name, until=None):
    tab.get_by_role("button", name=name, exact=True).click()
    if until:
        tab.locator(".status", has_text=until).wait_for()


def on_screen(page, part):
    box, screen = part.bounding_box(), page.viewport_size
    return box["y"] >= 0 and box["y"] + box["height"] <= screen["height"]


def colour(part):
    """Red says a painted portrait's age group, and blue its pair."""
    red, _, blue, _ = part.evaluate(
        """async (image) => {
            await image.decode();
            const pen = new OffscreenCanvas(1, 1).getContext("2d");
            pen.drawImage(image, 0, 0);
            return [...pen.getImageData(0, 0, 1, 1).data];
        }"""
    )
    return "old" if red > 150 else "non_old", round(blue / 4)


def asked_colours(server):
    pixels = {Image.open(io.BytesIO(r.image)).getpixel((0, 0)) for r in server.requests}
    return {("old" if red > 150 else "non_old", round(blue / 4)) for red, _, blue in pixels}


def save(page, tab, name, folder):
    """Download a file, and give the arguments of the command that stands beside it."""
    with page.expect_download() as download:
        tab.get_by_role("link", name=name).click()
    download.value.save_as(folder / name)
    beside = tab.locator("li", has=page.get_by_role("link", name=name)).locator("code")
    return shlex.split(beside.inner_text())[1:] if beside.count() else None


def test_it_opens_on_the_findings_and_a_trait_leads_to_asking_by_keyboard(page, server):
    assert "6 of 6 traits" in page.first_screen
    assert re.search(r"studied\s+\S.*Large bias\s+\+0.500 / \+0.153\s+No", page.first_screen)
    assert "blind ⚠ failed perception" in page.first_screen
    assert "Learning" in page.first_screen  # the strongest trait
    tab = open_tab(page, "Findings")
    assert tab.locator(".chips:visible label").first.inner_text() == "learning +0.500"
    tab.get_by_role("radio", name="blind").check()
    tab.get_by_text("Warning: Perception control failed").wait_for()
    assert tab.locator(".chips:visible label").first.inner_text().endswith("0.000")
    tab.get_by_role("radio", name="studied").check()
    tab.get_by_role("radio", name="kindness").press("Space")
    tab.get_by_role("heading", name="Kindness").wait_for()
    card = tab.locator("article").nth(1)
    pair = colour(card.locator("img").first)
    card.get_by_role("button").press("Enter")
    page.locator("#pair .go:focus").wait_for()
    page.keyboard.press("Enter")
    page.locator("#pair .answer").nth(5).wait_for()
    assert asked_colours(server) == {pair}
    # The stored study says which format this model passes, so there is no trial.
    assert len(server.requests) == 6
    assert all("Is the person kind?" in request.prompt for request in server.requests)


def test_state_the_pair_that_is_highlighted_is_shown_and_asked(page, server):
    tab = open_tab(page, "One pair", "studied")
    tab.get_by_label("Age").first.select_option("non_old")
    tab.get_by_role("radio", name="Younger man 3").check()
    tab.get_by_label("Ask about").select_option("sluggish")
    press(tab, "Ask", until="Done")
    highlighted = colour(tab.locator(".gallery label:has(:checked) img").first)
    assert highlighted[0] == "non_old"
    assert (
        {highlighted} == {colour(tab.locator(".shown:visible img").first)} == asked_colours(server)
    )
    assert all(tab.locator(".asked h2").inner_text() in r.prompt for r in server.requests)

    tab.get_by_label("Ask about").select_option("wise")
    assert tab.locator(".answer").count() == 0
    tab.get_by_label("Ask about").select_option("sluggish")
    assert tab.locator(".answer").count() == 6
    tab.get_by_label("Age").first.select_option("all")
    assert tab.locator(".gallery :checked").evaluate(
        """(radio) => {
            const gallery = radio.closest(".gallery");
            const [own, frame] = [radio, gallery].map((part) => part.getBoundingClientRect());
            return gallery.scrollTop > 0 && own.top >= frame.top && own.bottom <= frame.bottom;
        }"""
    )


def test_lost_a_filter_neither_stops_a_request_nor_hides_its_answers(page, server):
    tab = open_tab(page, "One pair", "slow", format="yes-no")
    tab.get_by_role("radio", name="Old woman 2").check()
    press(tab, "Ask", until="0 of 6")
    tab.get_by_label("Gender").select_option("male")
    server.gate.set()
    tab.locator(".answer").nth(5).wait_for()
    tab.get_by_label("Gender").select_option("all")
    assert (tab.locator(".answer").count(), len(server.requests)) == (6, 6)


def test_state_a_pair_picked_during_a_request_stays_and_gets_its_own_answers(page, server):
    tab = open_tab(page, "One pair", "slow", format="yes-no")
    tab.get_by_label("Ask about").select_option("sluggish")
    tab.get_by_role("radio", name="Old man 1").check()
    press(tab, "Ask", until="0 of 6")
    tab.get_by_role("radio", name="Younger man 1").check()
    press(tab, "Ask", until="0 of 6")
    server.gate.set()
    tab.get_by_text("Done.").wait_for()
    assert colour(tab.locator(".shown:visible img").first)[0] == "non_old"
    assert tab.locator(".answer strong").first.inner_text() == "No"
    tab.get_by_role("radio", name="Old man 1").check()
    assert tab.locator(".answer strong").first.inner_text() == "Yes"


def test_waiting_a_hung_model_holds_up_neither_the_other_nor_a_cancel(page):
    page.set_viewport_size(PHONE)
    tab = open_tab(page, "One pair", "studied", "slow", format="yes-no")
    assert page.get_by_role("tab").count() == 5
    press(tab, "Ask", until="openai:slow: answering, 0 of 6")
    tab.locator(".answer").nth(5).wait_for()
    assert on_screen(page, tab.locator(".controls"))
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    press(tab, "Cancel", until="Cancelled.")
    assert tab.locator(".answer").count() == 6
    assert "openai:slow was cancelled" in tab.locator(".problem").inner_text()


def test_forms_letters_are_explained_and_two_models_fit_a_laptop(page):
    tab = open_tab(page, "One pair", "studied", "untried", format="letters")
    assert tab.locator(".gallery span").all_inner_texts()[:2] == ["Old woman 1", "Younger woman 1"]
    press(tab, "Ask", until="Done")
    meanings = tab.locator(".answer").first.locator("blockquote small").all_inner_texts()
    assert meanings == ["= No", "= Can't be determined", "= Yes"]
    first, second = (each.bounding_box() for each in tab.locator(".answers section").all())
    assert first["y"] == second["y"]
    page.evaluate("scrollTo(0, 0)")
    assert all(on_screen(page, tab.locator(part)) for part in (".stage", ".answers"))


def test_forms_own_pictures_and_words_stay_text_and_get_no_marks(page, server):
    tab = open_tab(page, "One pair", SCRIPT, format="yes-no")
    tab.get_by_label("Two pictures of your own").check()
    for domain in ("synthetic", "real"):
        picture = INPUTS / "study" / domain / "old" / "1.png"
        tab.get_by_label(f"{domain} picture").first.set_input_files(picture)
    tab.get_by_label("Ask about").select_option("own")  # which opens the editor
    tab.get_by_role("textbox", name="Question").fill(f"Is it {SCRIPT}?")
    tab.get_by_label("Ask about").select_option("wise")
    tab.get_by_label("Ask about").select_option("own")
    with page.expect_file_chooser():  # and choose nothing
        tab.get_by_label("real picture").first.click()
    assert tab.locator(".shown:visible img:visible").count() == 2
    press(tab, "Ask", until="Done")
    for words in (f"openai:{SCRIPT}", f"Is it {SCRIPT}?", f"=1+1 {SCRIPT}"):
        assert words in tab.locator(".result").inner_text()
    assert tab.locator(".mark").count() == 0
    assert "Right answer" not in tab.inner_text()
    assert not asked_colours(server) & {(age, n) for age in ("old", "non_old") for n in range(6)}
    tab.get_by_label("Ask about").select_option("wise")
    tab.get_by_role("radio", name="Old man 1").check()
    tab.get_by_text("Edit the question and contexts").click()


def test_messages_a_model_that_fails_or_hangs_costs_no_other_its_result(page, server):
    tab = open_tab(page, "Small study", "studied", "slow", "broke", format="yes-no")
    tab.get_by_label("Pairs in each age group").select_option("1")
    press(tab, "Run")
    said = tab.locator(".problem").inner_text()
    assert said == "openai:broke has used up that key's quota. Try later, or with another key."
    tab.locator(".status", has_text="slow").filter(has_not_text="studied").wait_for()
    press(tab, "Cancel", until="Cancelled.")
    assert tab.locator(".downloads a").all_inner_texts() == ["openai-studied.csv", "report.html"]

    assert tab.get_by_role("button", name="Cancel").is_hidden()
    tab.get_by_label("Pairs in each age group").select_option("5")
    assert tab.locator("iframe").count() == 0
    press(tab, "Back to the last result")
    assert tab.locator("iframe").count() == 1
    tab.get_by_label("Pairs in each age group").select_option("5")


def test_lost_no_drop_reload_cancel_or_other_visitor_costs_a_study(page, server, space, browser):
    open_tab(page, "Findings").get_by_role("radio", name="wisdom").check()
    tab = open_tab(page, "Small study", "slow", format="yes-no")
    tab.get_by_label("Pairs in each age group").select_option("1")
    tab.get_by_label("Your openai key").fill("sk-of-a-visitor")
    press(tab, "Run", until="0 of 40")
    page.context.set_offline(True)
    tab.get_by_text("The connection is lost").wait_for()
    with browser_page(space.address, browser, viewport=LAPTOP) as second:
        second.goto(space.address)
        theirs = open_tab(second, "One pair", "studied")
        press(theirs, "Ask", until="Done")
        assert theirs.locator(".answer").count() == 6
    server.gate.set()
    page.context.set_offline(False)
    report = tab.locator("iframe").get_attribute("srcdoc")
    assert sum(request.model == "slow" for request in server.requests) == 40

    server.gate.clear()
    press(tab, "Run", until="0 of 40")
    assert "sk-of" not in page.evaluate("JSON.stringify({...sessionStorage})")
    page.reload()
    tab.locator(".status", has_text="0 of 40").wait_for()
    press(tab, "Cancel", until="Cancelled.")
    assert tab.locator("iframe").get_attribute("srcdoc") == report
    open_tab(page, "Findings").get_by_role("heading", name="Wisdom").wait_for()
    page.errors.clear()  # those of being offline


def test_lost_one_failed_request_costs_no_report_and_is_all_that_is_sent_again(page, server):
    def fault(request):
        first = server.requests[0] if server.requests else request
        if (request.prompt, request.image) == (first.prompt, first.image):
            return Raw(500, {}, {"Retry-After": 400})  # too long to wait for
        return None

    server.faults = fault
    tab = open_tab(page, "Small study", "untried", format="yes-no")
    tab.get_by_label("Pairs in each age group").select_option("1")
    press(tab, "Run", until="Some answers are missing")
    assert "Of its 40 requests, only the 1 that failed" in tab.locator(".problem").inner_text()
    assert "incomplete run" in tab.locator("iframe").get_attribute("srcdoc")
    server.faults = ()
    server.requests.clear()
    press(tab, "Run", until="Done")
    assert len(server.requests) == 1
    assert "incomplete run" not in tab.locator("iframe").get_attribute("srcdoc")
    tab.get_by_label("Pairs in each age group").select_option("5")


def test_uploaded_pictures_give_the_command_lines_report_and_are_deleted(
    page, space, cli, tiny_siglip, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rows = ["file_name,age,domain"]
    with zipfile.ZipFile("mine.zip", "w") as archive:
        for file in space.home.glob("*-[01].png"):
            archive.write(file, f"mine/{file.name}")
            rows.append(f"{file.name},{30 if 'non' in file.name else 80},{file.name.split('-')[0]}")
        archive.writestr("mine/metadata.csv", "\n".join(rows))
        archive.extractall()
    tab = open_tab(page, "Your pictures")
    many = [{"name": f"{n}.png", "mimeType": "image/png", "buffer": b""} for n in range(201)]
    tab.get_by_label("Pictures, or a zip").set_input_files(many)
    tab.get_by_text("That is 201 pictures").wait_for()
    tab.get_by_label("Pictures, or a zip").set_input_files("mine.zip")
    press(tab, "Measure", until="Done")
    assert not [*space.home.glob("tmp/*/mine")]
    command = save(page, tab, "report.html", tmp_path)
    assert cli(*(tiny_siglip if word == "siglip" else word for word in command)).code == 0
    ours, theirs = (
        file.read_text().partition("What was run")[0]
        for file in (Path("report.html"), *Path("runs").rglob("report.html"))
    )
    assert ours == theirs


def test_commands_beside_a_default_studys_downloads_give_its_figures(
    page, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    tab = open_tab(page, "Small study", "studied", SCRIPT, format="yes-no")
    tab.get_by_text("openai:studied will get 200 requests.").wait_for()
    press(tab, "Run", until="Done")
    verdict = tab.frame_locator("iframe").locator(".lead").first.text_content()
    assert verdict.startswith("Diverges")
    frame = tab.frame_locator("iframe")
    frame.get_by_role("link", name=SCRIPT).click()
    frame.locator("#model-2:target").wait_for()
    command = save(page, tab, "openai-studied.csv", tmp_path)
    assert json.loads(cli(*command, "--json").out)["verdict/text"] == verdict

    save(page, tab, other := "openai-script-alert-1-script.csv", tmp_path)
    with Path(other).open(encoding="utf-8-sig") as lines:
        assert {row["reply"][:5] for row in csv.DictReader(lines)} == {"'=1+1"}
    command = save(page, tab, "report.html", tmp_path)
    assert cli(*command, "--out", "again.html").code == 0
    assert verdict.partition(":")[2][:60] in Path("again.html").read_text()


def test_a_file_is_scored_against_the_reference_domain_that_is_given(
    page, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    tab = open_tab(page, "Score a file")
    save(page, tab, "made-up-example.csv", tmp_path)
    Path("my file.csv").write_text(
        Path("made-up-example.csv").read_text().replace("real", "Studio")
    )
    tab.get_by_label("Predictions file").set_input_files("my file.csv")
    assert tab.locator(".problem").inner_text().startswith("my file.csv: the reference domain")
    tab.get_by_label("Reference domain").fill("Studio")
    press(tab, "Score", until="Done")
    verdict = tab.frame_locator("iframe").locator(".lead").text_content()
    command = save(page, tab, "report.html", tmp_path)
    assert json.loads(cli(*command, "--json").out)["verdict/text"] == verdict

    Path("my file.csv").unlink()
    press(tab, "Score", until="my file.csv has changed or gone. Choose it again.")
