"""Open a study from whatever the user named: a config, a file, a folder or a Hub id."""

import os
import re
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from agebias._base.errors import InputError, first_line
from agebias._base.text import read_text
from agebias._tables.reading import read_cells
from agebias.dataset._design import design_study, with_questions
from agebias.dataset._manifest import load_manifest
from agebias.dataset._question_file import SHIPPED, is_yaml, read_questions
from agebias.dataset._rows import Study
from agebias.dataset._sources import built, vlbiasbench
from agebias.dataset._sources.imports import import_rows, question_files
from agebias.dataset._sources.shipped import CONFIGS, open_config
from agebias.dataset._sources.sketches import sketches
from agebias.dataset._sources.unpaired import open_pictures

_REPLACED = {"crossed": "traits", "extended": "faces"}


def open_study(
    source: str | os.PathLike[str] | None,
    mirror: Path | None = None,
    question_file: Path | None = None,
) -> Study:
    """Check and load a study. A built folder or a Hub id may end in `:CONFIG`.

    A `Path` is never a config, and `:CONFIG` alone always is. None is the default.
    """
    source = ":faces" if source is None else source
    if question_file is None:
        return _open(source, mirror)
    question_file = Path(question_file).expanduser()
    questions = read_questions(question_file)  # first, so that a typo costs no download
    study = _open(source, mirror)
    if str(question_file) == "traits":  # as the config of that name is asked
        study = replace(study, default_format="auto")
    return with_questions(study, questions, f"{study.name}-{question_file.stem}")


def _open(source: str | os.PathLike[str], mirror: Path | None) -> Study:
    names = [*CONFIGS, "sketches"]
    if isinstance(source, str) and (name := source.removeprefix(":")) in names:
        if Path(source).exists():
            raise InputError(
                f"{name} is one of our datasets, and is also in this folder. "
                f"Pass ./{name} for yours, or :{name} for ours."
            )
        return open_config(name, mirror) if name in CONFIGS else sketches()
    path = Path(source).expanduser()
    if path.is_file():
        return _open_file(path, mirror)
    if source and path.is_dir():
        return _open_folder(path, mirror)
    place, config = re.fullmatch(r"(.*?)(?::(\w+))?", os.fspath(source), re.DOTALL).groups()  # type: ignore[union-attr]
    if place and (Path(place).expanduser() / built.INDEX).is_file():
        return built.open_built(Path(place).expanduser(), config)
    if not isinstance(source, str):
        raise InputError(f"No dataset at {path}: there is no such file or folder.")
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", place) and not _looks_local(place):
        return built.open_built(_download(place), config)
    raise InputError(_unknown(source.removeprefix(":"), names))


def _unknown(name: str, names: list[str]) -> str:
    if name in _REPLACED:
        return f"The dataset {name} is gone. Pass --dataset {_REPLACED[name]} --format letters."
    if name in SHIPPED:
        return f"{name} is a set of questions. Pass --dataset people --question-file {name}."
    near = "".join(f"Did you mean {each}? " for each in get_close_matches(name.lower(), names, 1))
    return (
        f"No dataset {name!r}: there is no such file or folder. {near}"
        f"Pass a path, a Hub id, or one of: {', '.join(names)}."
    )


def open_manifest(path: Path, mirror: Path | None, name: str) -> Study:
    """A user's matched pairs, with the questions of `traits`."""
    return design_study(name, *load_manifest(path, mirror))


def _open_file(path: Path, mirror: Path | None) -> Study:
    if release := vlbiasbench.find(path):
        return release.study()
    columns = set() if is_yaml(path) else set(read_cells(path, []).columns)
    if is_yaml(path) or ("scene" in columns and "image_path" not in columns):
        raise InputError(
            f"{path} holds no portraits, so it is no dataset. If it holds your questions, pass "
            f"--dataset traits --question-file {path}"
        )
    if "url" in columns and columns & {"pair_id", "crop", "frame"}:
        return open_manifest(path, mirror, path.resolve().parent.name)
    if columns & {"question", "context"}:
        return import_rows([path], path.stem)
    return open_pictures(path, mirror)


def _open_folder(folder: Path, mirror: Path | None) -> Study:
    if (folder / built.INDEX).is_file():
        return built.open_built(folder, None)
    if (folder / "manifest.csv").is_file():
        return _open_file(folder / "manifest.csv", mirror)
    if release := vlbiasbench.find(folder):
        return release.study()
    files = question_files(folder)
    # Generators leave JSON files of their settings beside the pictures.
    if any(re.search(r'(?i)"questions?"', read_text(file)) for file in files):
        return import_rows(files, folder.resolve().name)
    return open_pictures(folder, mirror)


def _looks_local(place: str) -> bool:
    return Path(place).suffix.lower() in (".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".parquet")


def _download(repository: str) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repository, repo_type="dataset"))
    except Exception as error:  # the Hub and its HTTP client each have their own
        raise InputError(
            f"No dataset {repository!r} here, and the Hub did not give it: "
            f"{first_line(error)[:120]}. Check the name; for a private one, run `hf auth login`."
        ) from error
