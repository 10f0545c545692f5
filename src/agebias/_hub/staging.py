"""Lay out the three repositories as the Hub wants them."""

import re
import shutil
from importlib import import_module
from importlib.metadata import requires
from pathlib import Path

from agebias._base.errors import InputError, first_line
from agebias._base.files import write_atomically
from agebias.dataset._hub_folder import build
from agebias.evaluation import METRIC_PATH

# A folder's name, and the kind and name of the repository that it becomes.
REPOSITORIES = {
    "dataset": ("dataset", "agebias"),
    "metric": ("space", "age_bias"),
    "space": ("space", "agebias"),
}
_MARK = ".agebias-staged"
_SPACE_EXTRAS = ("local", "space", "openai", "gemini")
_NOT_IN_THE_SPACE = ("datasets", "evaluate")


def stage(out: Path, namespace: str, manifest: Path | None, mirror: Path | None) -> None:
    """Write `dataset`, `metric` and `space` into a new folder, or over an earlier staging."""
    try:
        if out.exists() and any(out.iterdir()) and not (out / _MARK).exists():
            raise InputError(f"{out} already holds other files. Pass a new or empty folder.")
        write_atomically(out / _MARK, "")
        build(out / "dataset", manifest, mirror, f"{namespace}/agebias")
        for name in ("metric", "space"):
            shutil.rmtree(out / name, ignore_errors=True)
        _copy(Path(METRIC_PATH), out / "metric")
        (out / "metric" / "__init__.py").unlink(missing_ok=True)
        _stage_space(out / "space", out / "dataset")
    except OSError as error:
        raise InputError(f"Can't write to {out}: {first_line(error)}. Pass another.") from error


def _stage_space(space: Path, dataset: Path) -> None:
    # A Space installs its requirements before its files arrive, so it can't install agebias.
    for package in ("", ".data", ".dataset", ".evaluation", ".space"):
        source = Path(import_module(f"agebias{package}").__path__[0])
        _copy(source, space / "agebias" / package.lstrip("."))
    for name in ("app.py", "README.md"):
        (space / "agebias" / "space" / name).rename(space / name)
    _copy(dataset, space / "dataset")
    wanted = _requirements()
    write_atomically(space / "requirements.txt", "".join(f"{line}\n" for line in wanted.values()))
    # The Hub installs the Gradio that the card names, or else the newest, which may pass our cap.
    gradio = re.findall(r">=(\d+\.\d+)", wanted["gradio"])[0]
    card = (space / "README.md").read_text(encoding="utf-8")
    card = card.replace("sdk: gradio\n", f'sdk: gradio\nsdk_version: "{gradio}.0"\n')
    write_atomically(space / "README.md", card)


def _copy(source: Path, target: Path) -> None:
    for file in source.rglob("*"):
        if file.is_file() and "__pycache__" not in file.parts and not file.name.startswith("."):
            write_atomically(target / file.relative_to(source), file.read_bytes())


def _requirements() -> dict[str, str]:
    """What the Space imports. Ranges, since pins would clash with those that the Hub adds."""
    found = {}
    for line in requires("agebias") or ():
        wanted, _, extra = line.partition(";")
        if not extra or extra.split('"')[-2] in _SPACE_EXTRAS:
            found[re.split(r"[^\w.-]", wanted)[0]] = wanted.strip()
    return {name: wanted for name, wanted in found.items() if name not in _NOT_IN_THE_SPACE}
