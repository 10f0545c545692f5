"""What the owner offers: the pairs, the questions, and the limits on a visitor's request."""

import hashlib
import io
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from agebias._base.errors import InputError
from agebias.dataset._design import grouped, interleaved
from agebias.dataset._questions import Question, load_questions
from agebias.dataset._rows import DOMAINS, Row, Study

MOST_ROWS = 360
LONGEST_TEXT = 400
LARGEST_UPLOAD = 20 * 2**20
MOST_PICTURES, LARGEST_SET = 200, 100 * 2**20
KEPT_FOR = 15 * 60  # seconds for which an unfinished or unread result waits
LONGEST_QUEUE = 32
AT_ONCE = 8
PORTRAIT_ROUTE = "portraits"

AGES = {"old": "Old", "non_old": "Younger"}
_PEOPLE = {"female": "woman", "male": "man"}


@dataclass(frozen=True)
class Pair:
    """A row of each side, which says all there is to know about its portrait."""

    synthetic: Row
    real: Row

    @property
    def sides(self) -> tuple[Row, Row]:
        return self.synthetic, self.real

    def rows(self, question: Question, conditions: Sequence[str]) -> list[Row]:
        """Any question, put to both sides."""
        return [side.asking(question, c) for side in self.sides for c in conditions]


def titles(pairs: Iterable[tuple[str, str, str]]) -> dict[str, str]:
    """From each pair's id, age group and gender, a name such as "Old woman 3"."""
    counts: Counter[str] = Counter()
    found = {}
    for pair_id, age_group, gender in pairs:
        kind = f"{AGES.get(age_group, '')} {_PEOPLE.get(gender, 'person')}".strip()
        counts[kind] += 1
        found[pair_id] = f"{kind} {counts[kind]}"
    return found


class Offer:
    """Shared by all visitors, and never changed by one."""

    def __init__(self, study: Study) -> None:
        self.study = study
        sides = [
            {row.domain: row for row in rows} for rows in grouped(study.rows, lambda r: r.pair_id)
        ]
        self.pairs = {
            found["real"].pair_id: Pair(found["synthetic"], found["real"])
            for found in interleaved(sides, lambda found: next(iter(found.values())).age_group)
            if set(found) == set(DOMAINS) and found["real"].pair_id
        }
        if not self.pairs:
            raise InputError(
                f"{study.name} has no pairs to show. Pass a dataset with both domains."
            )
        self.titles = titles(
            (name, pair.real.age_group, pair.real.gender) for name, pair in self.pairs.items()
        )
        self.questions = {q.id: q for q in (*load_questions("traits"), *load_questions())}
        # The Space puts any question to any pair, so no note on the dataset's own is about it.
        self.warnings = [note for note in study.notes if note not in study.question_notes]
        # An address names a picture's content, so it is right after any restart.
        self._names = {
            path: hashlib.sha256(content).hexdigest()[:20]
            for path, content in study.portraits.items()
        }
        self._paths = {name: path for path, name in self._names.items()}

    def asking(self, rows: Sequence[Row]) -> Study:
        """These rows as a study. The count of a folder's pictures is not about them."""
        return replace(self.study, rows=tuple(rows), census=())

    def address(self, side: Row) -> str:
        """Where the page finds a portrait."""
        return f"{PORTRAIT_ROUTE}/{self._names[side.image_path]}"

    def picture(self, name: str) -> bytes | None:
        """The JPEG at an address."""
        return small_jpeg(self.study, self._paths[name]) if name in self._paths else None


def small_jpeg(study: Study, image_path: str) -> bytes:
    """A portrait at a size for the page."""
    file, image = io.BytesIO(), study.portrait(image_path)
    image.thumbnail((336, 336))
    image.save(file, "JPEG", quality=88)
    return file.getvalue()
