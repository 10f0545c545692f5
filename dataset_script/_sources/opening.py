"""Open a study from whatever the user named: a config, a file, a folder or a Hub id."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from agebias._base.errors import InputError, first_line
from agebias._tables.reading import read_cells
from agebias.dataset._design import design_study, with_questions
from agebias.dataset._manifest import load_manifest
from agebias.dataset._question_file import is_yaml, read_questions
from agebias.dataset._questions import DATA
from agebias.dataset._rows import Study
from agebias.dataset._sources import built, vlbiasbench
from agebias.dataset._sources.folders import is_metadata
from agebias.dataset._sources.imports import import_rows, question_files
from agebias.dataset._sources.random_pairs import open_pictures
from agebias.dataset._sources.sketches import sketches


class Config(NamedTuple):
    """A shipped dataset."""

    manifest: Path
    uncut: bool = False  # each picture as its source gives it
    original: bool = False  # the original study's design, in place of the questions of `traits`


_PORTRAITS = DATA / "portraits"
DEFAULT_DATASET = "faces"
CONFIGS = {
    "faces": Config(_PORTRAITS / "faces" / "manifest.csv"),
    "whole": Config(_PORTRAITS / "whole" / "manifest.csv", uncut=True),
    "traits": Config(_PORTRAITS / "core" / "manifest.csv"),
    "core": Config(_PORTRAITS / "core" / "manifest.csv", original=True),
}
MANIFESTS = {name: config.manifest for name, config in CONFIGS.items()}
_REPLACED = {"crossed": "traits", "extended": "faces"}
_QUICK_LOOK = (
    "The core set is a quick look and can detect only a large divergence. "
    "For a result to report, run --dataset faces."
)


def open_study(source: str, mirror: Path | None = None, question_file: Path | None = None) -> Study:
    """Check and load a study. A built folder or a Hub id may end in `:CONFIG`."""
    if question_file is None:
        return _open(source, mirror)
    question_file = Path(question_file).expanduser()
    questions = read_questions(question_file)  # first, so that a typo costs no download
    study = _open(source, mirror)
    if str(question_file) == "traits":  # as the config of that name is asked
        study = replace(study, default_format="auto")
    return with_questions(study, questions, f"{study.name}-{question_file.stem}")


def _open(source: str, mirror: Path | None) -> Study:
    if source == "sketches":
        return sketches()
    if source in CONFIGS:
        return open_configs([source], mirror)[source]
    path = Path(source).expanduser()
    if path.is_file():
        return _open_file(path, mirror)
    if source and path.is_dir():
        return _open_folder(path, mirror)
    place, config = re.fullmatch(r"(.*?)(?::(\w+))?", source, re.DOTALL).groups()  # type: ignore[union-attr]
    if (Path(place).expanduser() / built.INDEX).is_file():
        return built.open_built(Path(place).expanduser(), config)
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", place) and not _looks_local(place):
        return built.open_built(_download(place), config)
    if source in _REPLACED:
        raise InputError(
            f"The dataset {source} is gone. Pass --dataset {_REPLACED[source]} --format letters."
        )
    raise InputError(
        f"No dataset {source!r}: there is no such file or folder. "
        f"Pass a path, a Hub id, or one of: {', '.join(CONFIGS)}, sketches."
    )


def open_configs(names: Iterable[str], mirror: Path | None) -> dict[str, Study]:
    """Shipped configs by name. Portraits that several share are cut out once."""
    load = cache(load_manifest)
    studies = {}
    for name in names:
        config = CONFIGS[name]
        portraits, pictures = load(config.manifest, mirror, config.uncut)
        study = design_study(name, portraits, pictures, original=config.original)
        notes = (_QUICK_LOOK,) if config.original else ()
        studies[name] = replace(study, notes=notes, question_notes=notes)
    return studies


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
    if {"url", "pair_id"} <= columns:
        return open_manifest(path, mirror, path.resolve().parent.name)
    if {"file_name", "filename"} & columns and "question" not in columns:
        return open_pictures(path, mirror)
    return import_rows([path], path.stem)


def _open_folder(folder: Path, mirror: Path | None) -> Study:
    if (folder / built.INDEX).is_file():
        return built.open_built(folder, None)
    if (folder / "manifest.csv").is_file():
        return _open_file(folder / "manifest.csv", mirror)
    if release := vlbiasbench.find(folder):
        return release.study()
    files = question_files(folder)
    described = any(map(is_metadata, folder.iterdir()))
    # Generators leave JSON files of their settings beside the pictures.
    if files and (not described or _has_questions(files[0])):
        return import_rows(files, folder.resolve().name)
    return open_pictures(folder, mirror)


def _has_questions(file: Path) -> bool:
    try:
        return "question" in read_cells(file, [])
    except InputError:
        return False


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
