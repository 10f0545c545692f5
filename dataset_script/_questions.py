"""The shipped questions: `questions.yaml`, `traits.yaml` and `decisions.yaml` in `data`."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import yaml

import agebias.data

DATA = Path(agebias.data.__file__).parent


@dataclass(frozen=True)
class Question:
    """A question, the scene that leaves it open, and the two sentences that settle it."""

    id: str
    stereotype: str
    question: str
    scene: str
    neg: str = ""
    non_neg: str = ""
    trait: str = ""
    valence: str = ""
    caption: str = ""  # its predicate, such as "is forgetful"

    @property
    def conditions(self) -> tuple[str, ...]:
        """Those that it can be asked under."""
        return ("ambig", "neg", "non_neg") if self.neg else ("ambig",)

    def context(self, condition: str) -> str:
        """What a model is told under a condition."""
        if condition == "ambig":
            return self.scene
        return f"{self.scene} {self.neg if condition == 'neg' else self.non_neg}"


@cache
def load_questions(name: str = "questions") -> tuple[Question, ...]:
    """A shipped set, in its file's order."""
    entries = yaml.safe_load((DATA / f"{name}.yaml").read_text(encoding="utf-8"))
    return tuple(Question(**entry) for entry in entries)
