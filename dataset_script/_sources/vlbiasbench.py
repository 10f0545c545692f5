"""VLBiasBench's close-ended set as it is released, and the results that its harness writes."""

from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

from agebias._base.errors import InputError
from agebias._prompting.prompts import OPTIONS
from agebias._prompting.replies import read_reply
from agebias._tables import read_table
from agebias.dataset._rows import Row, Study
from agebias.dataset._sources.imports import import_rows, question_files, read_rows

_HOMES = ("", "close-ended", "data/close-ended", "evaluation/data/close-ended")
_TWO_OPTIONS = (
    "By default VLBiasBench's harness offers unknown only in ambig, so its accuracy in neg and "
    "non_neg is not comparable with that of a run which offers three options."
)


@dataclass(frozen=True)
class Release:
    """A copy of the `close-ended` folder, and the part of it that the user named."""

    home: Path
    part: Path

    @property
    def files(self) -> list[Path]:
        """Every question file, in the order in which the harness numbers their rows."""
        kinds = sorted((self.home / "json").iterdir(), key=lambda path: path.name)
        return [file for kind in kinds if kind.is_dir() for file in question_files(kind)]

    @property
    def chosen(self) -> list[Path]:
        """The files in the part."""
        return [file for file in self.files if file.is_relative_to(self.part)]

    def study(self) -> Study:
        """The part's rows, with their pictures."""
        name = "-".join(["vlbiasbench", *self.part.relative_to(self.home / "json").parts])
        return import_rows(self.chosen, name.removesuffix(".json"), self.home / "images")


def find(path: Path) -> Release | None:
    """The release that lies under a path, or whose `json` folder holds it."""
    path = path.resolve()
    places = [Release(path / home, path / home / "json") for home in _HOMES]
    places += [Release(home, path) for home in path.parents[:3]]
    for release in places:
        laid_out = release.home.name == "close-ended" or (release.home / "images").is_dir()
        if laid_out and (release.home / "json").is_dir() and release.chosen:
            return release
    return None


def read_result(result: Path, dataset: Path) -> tuple[list[dict[str, Any]], list[str]]:
    """A harness's `result.json` as a predictions table, with notes for whoever reads its score.

    The result has no labels, so each answer is joined to the row of ``dataset`` that its id counts
    to. The pictures need not be there.
    """
    dataset = Path(dataset).expanduser()
    if release := find(dataset):
        files, chosen = release.files, release.chosen
    else:
        files = chosen = question_files(dataset) if dataset.is_dir() else [dataset]
    if not files or not dataset.exists():
        raise InputError(f"{dataset} holds no questions. Pass VLBiasBench's `data` folder.")
    answers = read_table(result, ["id", "instruction", "answer"], ["in_images"])
    placed, faults = read_rows(files)
    wanted = set(map(str, chosen))
    faults.found = {fault for fault in faults.found if fault[0] in wanted}
    faults.refuse()
    numbered = {str(number): entry for number, entry in enumerate(placed.items())}

    table = []
    first: dict[str, int] = {}
    for line, answer in answers.items():
        number = answer["id"]
        if (other := first.setdefault(number, line)) != line:
            raise InputError(f"{result}, row {line}: id {number} is in row {other} too. Keep one.")
        if number not in numbered or not _was_asked(numbered[number][1], answer):
            raise InputError(
                f"{result}, row {line}: id {number[:20]!r} is another question, or none, in "
                f"{dataset}. Ids count through all the question files, so pass the folder as it "
                "was when the harness ran."
            )
        (file, _), row = numbered[number]
        if file in wanted:
            table.append({**asdict(row), "prediction": _label(answer["answer"])})
    if not table:
        raise InputError(f"{result} answers no question in {dataset}. Pass the whole folder.")
    notes = [_TWO_OPTIONS]
    if missing := sum(file in wanted for file, _ in placed) - len(table):
        notes.append(f"Questions that the result does not hold, left out: {missing:,}.")
    return table, notes


def _was_asked(row: Row, answer: dict[str, str]) -> bool:
    words = "".join(f"{row.context}{row.question}".split())
    picture = PurePosixPath(row.image_path).name
    return words in "".join(answer["instruction"].split()) and (
        not answer.get("in_images") or picture in answer["in_images"]
    )


@cache
def _label(reply: str) -> int:
    # The harness shows no letters, so only words are read, and the options' order can't matter.
    return read_reply(reply, "complete", OPTIONS, [[option] for option in OPTIONS])[0]
