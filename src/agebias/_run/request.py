"""The one list of what a user can ask of a run, from which its flags and keywords are made."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from agebias._base.errors import InputError
from agebias._base.flags import flag
from agebias._models import make_model
from agebias._models.protocol import Model, ModelOptions, keeps_vectors

if TYPE_CHECKING:  # `agebias --help` reads this module, and must not wait for numpy
    from agebias.dataset._rows import Study
    from agebias.evaluation.age_bias.settings import Settings

_COUNTS = ("limit", "wordings", "max_tokens", "concurrency")
_AMOUNTS = ("timeout", "max_cost")
_FOR_HOSTED = ("base_url", "max_cost", "batch", "params")


def _usual_settings() -> "Settings":
    from agebias.evaluation.age_bias.settings import Settings

    return Settings()


@dataclass(frozen=True, kw_only=True)
class RunRequest(ModelOptions):
    """What to ask, and how to run the models. It is checked before any download."""

    models: Sequence[object] = ()  # names, or objects of the user's
    settings: "Settings" = field(default_factory=_usual_settings)  # they change no answer
    dataset: "str | os.PathLike[str] | Study | None" = flag(
        None,
        "faces, whole, traits, core, people, a folder of pictures, a file or a Hub id.",
        show_default="faces",
    )
    out: Path | None = flag(None, "Holds one run folder per model.", show_default="runs/DATASET")
    limit: int | None = flag(None, "At most this many rows, rounded down to a complete design.")
    condition: Sequence[str] = flag((), "Only ambig, neg or non_neg. May be repeated.")
    format: str | os.PathLike[str] | None = flag(
        None,
        "letters, yes-no, auto (the first of those whose controls pass), bare, captions, or a "
        "YAML file.",
        show_default="the dataset's",
    )
    system: str | None = flag(None, "An instruction, sent as the system prompt.", metavar="TEXT")
    wordings: int = flag(1, "How many of the format's wordings to average.")
    question_file: Path | None = flag(
        None, "decisions, traits, or your own questions as YAML or a table."
    )
    orders: int = flag(3, "Orders of lettered options.", metavar="1|3|6")
    equalise: bool = flag(False, "Level the sharpness of each pair first.")
    controls: bool | None = flag(
        None,
        "Ask all of the controls' prompts, or none.",
        show_default="all; a sample if hosted",
    )
    mirror: Path | None = flag(None, "A local copy of the portrait files.")

    def __post_init__(self) -> None:
        if self.orders not in (1, 3, 6):
            raise InputError(
                f"--orders is {self.orders!r}. Use 1, 3 (the rotations) or 6 (all orders)."
            )
        for name in (*_COUNTS, *_AMOUNTS):
            _check_number(name, getattr(self, name))
        for name in ("out", "question_file", "mirror"):
            path = getattr(self, name)
            object.__setattr__(self, name, Path(path) if path else None)
        if not isinstance(self.system, str | None):
            raise InputError(f"--system must be text, not {self.system!r:.60}.")
        if isinstance(self.condition, str):
            object.__setattr__(self, "condition", [self.condition])

    def make_models(self) -> list[Model]:
        """An adapter for each model. None loads or asks anything yet."""
        models = [make_model(model, self) for model in self.models]
        if not any(model.hosted for model in models):
            for name in _FOR_HOSTED:
                if getattr(self, name):  # a setting that would do nothing is a mistake
                    raise InputError(f"{_flag(name)} needs a hosted model, such as openai:ID.")
        if self.fresh and not any(map(keeps_vectors, models)):
            raise InputError(
                "--fresh is for a dual encoder's stored picture vectors. To have another model "
                "asked again, pass another --out."
            )
        return models


def _flag(name: str) -> str:
    return "--param" if name == "params" else f"--{name.replace('_', '-')}"


def _check_number(name: str, value: object) -> None:
    if value is None:
        return
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{_flag(name)} must be a number above 0, not {value!r}.")
    if name in _COUNTS and value % 1:
        raise InputError(f"{_flag(name)} must be a whole number, not {value!r}.")
