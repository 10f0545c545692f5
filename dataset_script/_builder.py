"""A study as `datasets` sees it: its features, its records, and the builder behind `load`."""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import datasets

from agebias._base.files import cache_folder, write_atomically
from agebias._prompting.prompts import OPTIONS
from agebias.dataset._images.pictures import open_picture
from agebias.dataset._questions import Question, load_questions
from agebias.dataset._rows import Study

_TEXT = datasets.Value("string")
_COLUMNS = (
    "id", "image", "image_path", "domain", "source", "age_group", "gender", "pair_id",
    "question_id", "stereotype", "condition", "context", "question", "ans0", "ans1", "ans2",
    "label", "licence", "source_url",
)  # fmt: skip
_NOT_TEXT = {"image": datasets.Image(mode="RGB"), "label": datasets.ClassLabel(names=list(OPTIONS))}


class Split:
    """A study's columns and records. ``questions`` are a user's own, for their captions."""

    def __init__(self, study: Study, questions: Sequence[Question] = ()) -> None:
        self.study = study
        asked = {(row.question_id, row.question) for row in study.rows}
        self._captions = {
            q.id: q.caption
            for q in questions or (*load_questions("traits"), *load_questions("decisions"))
            if q.caption and (q.id, q.question) in asked
        }
        # A later column is there only if some row fills it.
        later = [name for name in ("trait", "valence") if any(getattr(r, name) for r in study.rows)]
        later += ["caption"] if self._captions else []
        names = [*_COLUMNS, *later, *study.columns]
        self.features = datasets.Features(dict.fromkeys(names, _TEXT) | _NOT_TEXT)
        # Without the digest, and what it leaves out, `datasets` would serve stale rows from cache.
        content = json.dumps([study.digest, study.columns, self._captions])
        self.key = hashlib.sha256(content.encode()).hexdigest()

    def records(self) -> Iterator[dict[str, Any]]:
        """Each row as the split has it, but for the picture."""
        names = [name for name in self.features if name != "image"]
        options = {f"ans{index}": option for index, option in enumerate(OPTIONS)}
        for row in self.study.rows:
            more = options | {"caption": self._captions.get(row.question_id, "")}
            more |= {name: own.get(row.image_path, "") for name, own in self.study.columns.items()}
            yield {name: more[name] if name in more else getattr(row, name) for name in names}


class AgeBiasBuilder(datasets.GeneratorBasedBuilder):
    """One study's `test` split. Rows point at picture files, so each picture is stored once."""

    def __init__(self, study: Study) -> None:
        self._study, self._split = study, Split(study)
        cache = str(cache_folder() / "datasets")
        super().__init__(cache_dir=cache, dataset_name="agebias", hash=self._split.key)

    def build(self) -> datasets.Dataset:
        """Write the pictures and rows to the cache, and open them."""
        self._study.fetch()
        self._files = {path: self._store(path) for path in self._study.portraits}
        self.download_and_prepare()
        return self.as_dataset(split="test")

    def _store(self, image_path: str) -> Path:
        content = self._study.portraits[image_path]
        file = cache_folder() / "shown" / hashlib.sha256(content).hexdigest()
        # `datasets` would clip 16 bits, drop alpha and ignore a colour profile.
        if not content.startswith(b"\xff\xd8") or b"ICC_PROFILE" in content:
            upright = io.BytesIO()
            open_picture(content, image_path).save(upright, "PNG")
            content = upright.getvalue()
        if not file.is_file() or file.read_bytes() != content:
            write_atomically(file, content)
        return file.resolve()

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo(features=self._split.features)

    def _split_generators(self, dl_manager: object) -> list[datasets.SplitGenerator]:
        return [datasets.SplitGenerator(name="test")]

    def _generate_examples(self) -> Iterator[tuple[str, dict[str, Any]]]:
        for record in self._split.records():
            yield record["id"], {**record, "image": str(self._files[record["image_path"]])}
