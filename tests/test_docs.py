"""The manual says what the code and the stored results say."""

import re
from pathlib import Path

import pytest

from agebias._prompting.formats import BUILT_IN, load_format
from agebias.dataset._questions import load_questions
from study.pages import texts
from study.stored import measured

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.slow
def test_the_pages_and_the_space_hold_the_figures_of_the_stored_answers():
    for file, text in texts().items():
        assert file.read_text(encoding="utf-8") == text


@pytest.mark.slow
def test_the_readme_opens_with_what_the_default_run_finds():
    claimed = re.search(r"but about .* strongly", PAGES[0].read_text("utf-8"))[0]
    assert claimed in measured("faces", "SigLIP").findings.contrast.verdict.because


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_page_on_formats_shows_the_real_prompts_and_a_file_that_loads(tmp_path):
    text, first = (ROOT / "docs" / "formats.md").read_text("utf-8"), load_questions()[0]
    for name in BUILT_IN:
        assert load_format(name).prompt(first.scene, first.question).text in text
    (tmp_path / "f.yaml").write_text(re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1], "utf-8")
    assert load_format(tmp_path / "f.yaml").answers == (("Ja", "Jawohl"), ("Nein",))


@pytest.mark.slow
def test_the_page_on_running_shows_a_model_that_runs(tmp_path, monkeypatch, capsys):
    text = (ROOT / "docs" / "running.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "inconclusive 1.0\n"
