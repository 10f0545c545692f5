"""A study as `datasets` sees it: its features, its records, and the builder behind `load`."""

import hashlib
import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import datasets

from agebias._base.files import write_atomically
from agebias._prompting.prompts import OPTIONS
from agebias.dataset._images.download import cache_folder
from agebias.dataset._images.pictures import open_picture
from agebias.dataset._rows import Study

_TEXT = datasets.Value("string")
_COLUMNS = (
    "id", "image", "image_path", "domain", "source", "age_group", "gender", "pair_id",
    "question_id", "stereotype", "condition", "context", "question", "ans0", "ans1", "ans2",
    "label", "licence", "source_url",
)  # fmt: skip
_NOT_TEXT = {"image": datasets.Image(mode="RGB"), "label": datasets.ClassLabel(names=list(OPTIONS))}


def features(study: Study) -> datasets.Features:
    """A study's columns. A later one is there only if some row fills it."""
    later = [name for name in ("trait", "valence") if any(getattr(r, name) for r in study.rows)]
    return datasets.Features(dict.fromkeys([*_COLUMNS, *later, *study.columns], _TEXT) | _NOT_TEXT)


def records(study: Study) -> Iterator[dict[str, Any]]:
    """Each row as the split has it, but for the picture."""
    names = [name for name in features(study) if name != "image"]
    options = {f"ans{index}": option for index, option in enumerate(OPTIONS)}
    for row in study.rows:
        own = {name: cells.get(row.image_path, "") for name, cells in study.columns.items()}
        cells = vars(row) | options | own
        yield {name: cells[name] for name in names}


class AgeBiasBuilder(datasets.GeneratorBasedBuilder):
    """One study's `test` split. Rows point at picture files, so each picture is stored once."""

    def __init__(self, study: Study) -> None:
        self._study = study
        # Without the digest, and what it leaves out, `datasets` would serve stale rows from cache.
        key = hashlib.sha256(json.dumps([study.digest, study.columns]).encode()).hexdigest()
        super().__init__(
            cache_dir=str(cache_folder() / "datasets"), dataset_name="agebias", hash=key
        )

    def build(self) -> datasets.Dataset:
        """Write the pictures and rows to the cache, and open them."""
        self._files = {path: self._store(path) for path in self._study.portraits}
        self.download_and_prepare()
        return self.as_dataset(split="test")

    def _store(self, image_path: str) -> Path:
        content = self._study.portraits[image_path]
        file = cache_folder() / "shown" / hashlib.sha256(content).hexdigest()
        if not content.startswith(b"\xff\xd8"):  # `datasets` would clip 16 bits and drop alpha
            upright = io.BytesIO()
            open_picture(content, image_path).save(upright, "PNG")
            content = upright.getvalue()
        if not file.is_file() or file.read_bytes() != content:
            write_atomically(file, content)
        return file.resolve()

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=features(self._study))

    def _split_generators(self, dl_manager: object) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(name="test")]

    def _generate_examples(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for record in records(self._study):
            yield record["id"], {**record, "image": str(self._files[record["image_path"]])}
