"""Other people's question files: the original study's form, and VLBiasBench's."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from agebias._base.errors import InputError
from agebias._tables import canonical, read_table
from agebias._tables.cells import NOTHING
from agebias._tables.spelling import named
from agebias.dataset._ages import MINOR, ages_in, may_be_minor
from agebias.dataset._design import grouped
from agebias.dataset._faults import WORDS, Faults, Place, some
from agebias.dataset._images.pictures import read_picture
from agebias.dataset._rows import DOMAINS, Row, Study
from agebias.dataset._sources.folders import domain_of
from agebias.evaluation.age_bias.entries import RIGHT_ANSWERS
from agebias.evaluation.age_bias.known import QUESTIONS

_NEEDED = ("condition", "context", "question", "image_path")
_CHECKED = ("condition", "domain", "age_group", "stereotype")


def question_files(folder: Path) -> list[Path]:
    """The JSON files in a folder, by name."""
    files = (path for path in folder.iterdir() if path.suffix.lower() in (".json", ".jsonl"))
    return sorted((f for f in files if not f.name.startswith(".")), key=lambda file: file.name)


def import_rows(files: Sequence[Path], name: str, images: Path | None = None) -> Study:
    """Read the files as one study, with the options put in our order. All faults are listed.

    Pictures' paths start from ``images``, or else from each file's folder.
    """
    placed, faults = read_rows(files)
    pictures: dict[str, bytes] = {}
    for place, row in placed.items():
        if row.image_path and row.image_path not in pictures:
            pictures[row.image_path] = b""  # so that a fault is listed once, at its first row
            with faults.catching(place):
                folder = images or Path(place[0]).parent
                pictures[row.image_path] = read_picture(folder / row.image_path)
    faults.refuse()
    unknown = {row.valence for row in placed.values()} - {"", "favourable", "unfavourable"}
    rows = tuple(replace(r, valence="") if r.valence in unknown else r for r in placed.values())
    notes = tuple(_notes(rows, sorted(unknown)))
    return Study(name, rows, pictures, notes, question_notes=notes)


def read_rows(files: Sequence[Path]) -> tuple[dict[Place, Row], Faults]:
    """The files' rows in their own order, and what is wrong with them. No picture is opened."""
    placed: dict[Place, Row] = {}
    faults = Faults("The dataset")
    nested = len({file.parent for file in files}) > 1
    for file in files:
        for number, cells in read_table(file, _NEEDED, sent=("context", "question")).items():
            row = _row(cells, file, number, faults)
            if nested:  # files in different folders may share a name
                row = replace(row, id=f"{file.parent.name}:{row.id}")
            placed[str(file), number] = row
    placed = _number_scenes(_with_stereotypes(placed, faults))
    _check_duplicates(placed, faults)
    _check_pairs(placed, faults)
    return placed, faults


def _row(cells: dict[str, str], file: Path, number: int, faults: Faults) -> Row:
    place = (str(file), number)
    for column in _NEEDED:
        if not cells[column]:
            faults.add(place, f"{column} is empty. Fill it in.")
    # A placebo has neither, and R writes NA for an empty cell.
    cells |= {key: "" for key in ("trait", "valence") if cells.get(key, "").lower() in NOTHING}
    known = {column: faults.word(place, column, cells.get(column, "")) for column in _CHECKED}
    image_path = cells["image_path"].replace("\\", "/")
    *folders, stem = PurePosixPath(image_path).parts or ("",)
    if may_be_minor(*ages_in(cells)):
        faults.add(place, f"{MINOR}. Remove the row.")
    # The original study has a file for each domain, which its name gives.
    in_name = [word for word in re.split(r"[\W_]+", file.stem.lower()) if word in DOMAINS]
    domain = known["domain"] or domain_of([*in_name, *folders])
    age_group = known["age_group"] or named("age_group", folders)
    gender = canonical("gender", cells.get("gender", "")) or named("gender", folders)
    pair_id = cells.get("pair_id", "")
    if not pair_id and domain and age_group:
        pair_id = "/".join(filter(None, [age_group, gender, PurePosixPath(stem).stem]))
    label = -1
    with faults.catching(place):
        label = _label(cells, known["condition"])
    question = _spaced(cells["question"])
    return Row(
        # `idx` starts again in each file, and so may `id`.
        id=f"{file.stem}/{cells.get('id') or cells.get('idx') or f'row-{number}'}",
        image_path=image_path,
        domain=domain,
        source=cells.get("source", ""),
        age_group=age_group,
        gender=gender,
        pair_id=pair_id,
        question_id=cells.get("question_id") or question,
        stereotype=known["stereotype"],
        condition=known["condition"],
        context=_spaced(cells["context"]),
        question=question,
        label=label,
        licence=cells.get("licence") or cells.get("license", ""),
        source_url=cells.get("source_url", ""),
        trait=cells.get("trait", ""),
        valence=canonical("valence", cells["valence"]) or cells["valence"],
    )


def _label(cells: Mapping[str, str], condition: str) -> int:
    """The right answer as 0 Yes, 1 No or 2 unknown, however the row orders and words them."""
    options = [cells.get(f"ans{index}", "") for index in range(3)]
    labels = [{"yes": 0, "no": 1}.get(option.lower().rstrip("."), 2) for option in options]
    if not any(options):
        labels = [0, 1, 2]
    elif sorted(labels) != [0, 1, 2]:
        raise InputError(f"the options are {options}. Give Yes, No and a word for unknown.")
    if not (given := cells.get("label")):
        return RIGHT_ANSWERS.get(condition, -1)
    if not re.fullmatch(r"[012]([.,]0*)?", given):
        raise InputError(f"label is {given!r}. Give 0, 1 or 2, the place of the right option.")
    label = labels[int(given[0])]
    if not any(options) and {label, RIGHT_ANSWERS.get(condition)} == {0, 1}:
        raise InputError(
            f"label is {label}, which contradicts {condition}: here 0 is Yes and 1 is No. "
            "Recode it, or give the options as ans0, ans1 and ans2."
        )
    return label


def _spaced(text: str) -> str:
    """Both forms join sentences with no space between them."""
    return re.sub(r"(?<=[a-z]{2}[.!?])(?=[A-Z])", " ", " ".join(text.split()))


def _with_stereotypes(placed: Mapping[Place, Row], faults: Faults) -> dict[Place, Row]:
    """Our own questions have theirs. Where no question has one, all are about old people."""
    ours = {name: stereotype for name, (stereotype, *_) in QUESTIONS.items()}
    given = {place: row.stereotype or ours.get(row.question_id) for place, row in placed.items()}
    if set(given.values()) - {None, "old"}:
        for place in (place for place in given if not given[place]):
            faults.add(place, f"stereotype is empty. Use {WORDS['stereotype']}.")
    return {place: replace(row, stereotype=given[place] or "old") for place, row in placed.items()}


def _number_scenes(placed: Mapping[Place, Row]) -> dict[Place, Row]:
    """Where a picture gets one question in several scenes, each scene is its own question."""
    scenes: dict[tuple[str, ...], list[str]] = {}
    numbered = {}
    for place, row in placed.items():
        seen = scenes.setdefault((row.image_path, row.question_id, row.condition), [])
        if row.context not in seen:
            seen.append(row.context)
        index = seen.index(row.context)
        numbered[place] = (
            replace(row, question_id=f"{row.question_id} ({index + 1})") if index else row
        )
    return numbered


def _check_duplicates(placed: Mapping[Place, Row], faults: Faults) -> None:
    first: dict[object, Place] = {}
    for place, row in placed.items():
        cell = (row.domain, row.pair_id or row.image_path, row.question_id, row.condition)
        if (other := first.setdefault(row.id, place)) != place:
            name = row.id.partition("/")[2]
            faults.add(place, f"duplicate id {name!r}, as in row {other[1]}. Rename one.")
        elif row.condition and row.pair_id and (other := first.setdefault(cell, place)) != place:
            faults.add(place, f"it repeats {Path(other[0]).name}, row {other[1]}. Keep one.")


def _check_pairs(placed: Mapping[Place, Row], faults: Faults) -> None:
    domains = {row.domain for row in placed.values()} - {""}
    for place, row in placed.items():
        if domains and row.image_path and not row.domain:
            faults.add(
                place, "it has no domain, as other rows do. Add one as a column or a folder."
            )
    paired = ((place, row) for place, row in placed.items() if row.pair_id)
    for pair in grouped(paired, lambda entry: entry[1].pair_id):
        place, name = pair[0][0], pair[0][1].pair_id
        sides = {(row.domain, row.image_path) for _, row in pair if row.image_path}
        for side in domains - {domain for domain, _ in sides}:
            faults.add(place, f"pair {name!r} has no {side} side. Add it, or drop this one.")
        if len({row.age_group for _, row in pair}) > 1:
            faults.add(place, f"pair {name!r} is in both age groups. Give each pair its own id.")
        elif len(sides) > len(dict(sides)):
            faults.add(
                place, f"pair {name!r} has two pictures on one side. Give each its own pair_id."
            )


def _notes(rows: Sequence[Row], unknown_valences: Sequence[str]) -> Iterator[str]:
    if unknown_valences:
        yield f"Valences other than {WORDS['valence']} were ignored: {some(unknown_valences)}."
    odd = Counter(row.condition for row in rows if row.label != RIGHT_ANSWERS[row.condition])
    if odd:
        counts = ", ".join(f"{count} in {condition}" for condition, count in odd.items())
        yield f"Some labels are not their condition's usual answer ({counts}); they were kept."
