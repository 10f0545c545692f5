"""What a caller chooses about the scoring."""

from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

from .entries import TableError

UNASKED = ("source", "gender")  # columns whose groups are always compared


@dataclass(frozen=True)
class Settings:
    """What the caller chooses about the test."""

    reference_domain: str = "real"
    max_ratio: float = 1.25
    alpha: float = 0.05
    questions: str = "random"
    forced_choice: bool = False
    by: tuple[str, ...] = ()
    adjust: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not (isinstance(self.max_ratio, Real) and 1 < self.max_ratio <= 10):
            raise TableError(f"max_ratio is {self.max_ratio!r}. It must be above 1 and at most 10.")
        if not (isinstance(self.alpha, Real) and 1e-12 <= self.alpha < 0.5):
            raise TableError(f"alpha is {self.alpha!r}. It must be above 0 and below 0.5.")
        if self.questions not in ("random", "fixed"):
            raise TableError(f"questions is {self.questions!r}. It must be random or fixed.")
        if self.forced_choice not in (True, False):
            raise TableError(f"forced_choice is {self.forced_choice!r}. It must be True or False.")
        for name in ("by", "adjust"):
            given = () if getattr(self, name) is None else getattr(self, name)
            one = isinstance(given, str) or not isinstance(given, Iterable)
            columns = [given] if one else list(given)
            if not all(isinstance(column, str) and column for column in columns):
                raise TableError(
                    f"{name} is {given!r:.60}. It must be a column's name, or a list of them."
                )
            object.__setattr__(self, name, tuple(dict.fromkeys(columns)))

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that the caller names."""
        return *self.by, *self.adjust
