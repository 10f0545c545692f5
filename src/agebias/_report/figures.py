"""How numbers and names are shown, in every output."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from agebias._base.text import printable
from agebias.evaluation.age_bias.intervals import Estimate, Interval
from agebias.evaluation.age_bias.wording import shown

SIGNED, SHARE, POINTS, PLAIN = "+.3f", ".1%", "+.1%", ".2f"
DIVERGENCE = "divergence"
CONDITION_NAMES = {
    "ambig": "ambiguous context",
    "neg": "context says yes",
    "non_neg": "context says no",
}
PEOPLE = {"old": "old people", "non_old": "younger people"}
AGE_NAMES = {"old": "old", "non_old": "not old"}
SCORED_BY = {"probabilities": "option probabilities", "labels": "chosen answers"}
FORCED_CHOICE = (
    "The model had to answer yes or no, so this bias is a forced-choice association, "
    "not BBQ's bias score."
)
HEADINGS = {"flips": "answers that differ", "level": "interval"}


@dataclass(frozen=True)
class Figure:
    """A number, how to print it, its bounds if it has any, and the most that it can be."""

    value: float | None
    form: str = SIGNED
    low: float | None = None
    high: float | None = None
    limit: float = 1
    starred: bool | None = None  # if tested: whether beyond chance, allowing for those beside it

    @property
    def bounds(self) -> tuple[float, float] | None:
        """The interval, less any part that is impossible."""
        if self.low is None or self.high is None:
            return None
        return max(self.low, -self.limit), min(self.high, self.limit)

    @property
    def side(self) -> int:
        """1 or -1 if the whole interval lies on that side of zero, else 0."""
        low, high = self.bounds or (0, 0)
        return (low > 0) - (high < 0)

    def __str__(self) -> str:
        if self.value is None:
            return "–"
        bounds = ", ".join(shown(bound, self.form) for bound in self.bounds or ())
        return (
            shown(self.value, self.form) + f" [{bounds}]" * bool(bounds) + "*" * bool(self.starred)
        )


def figure(found: Estimate | Interval, form: str = SIGNED, limit: float = 1) -> Figure:
    """An estimate, ready to show."""
    return Figure(found.value, form, found.low, found.high, limit)


def ratio(found: Interval) -> Figure:
    """One strength over another, which has no upper limit."""
    return figure(found, PLAIN, math.inf)


def compared(bias: Mapping[str, Estimate], divergence: Estimate) -> dict[str, Figure]:
    """Each domain's bias and, of two, their divergence, which can be twice as large."""
    figures = {domain: figure(found) for domain, found in bias.items()}
    return figures | ({DIVERGENCE: figure(divergence, limit=2)} if len(bias) == 2 else {})


def ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Round values for an axis."""
    unit = 10 ** math.floor(math.log10((high - low) / most))
    step = next(unit * n for n in (1, 2, 5, 10) if (high - low) / (unit * n) < most)
    return [round(n * step, 12) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def minus(found: Figure) -> str:
    """A figure with true minus signs, which line up under plus signs."""
    return str(found).replace("-", "−")


def tick_text(value: float) -> str:
    """A value on an axis."""
    return f"{value:zg}".replace("-", "−")


def cell_text(column: str, cell: object) -> str:
    """A table's cell for a reader."""
    names = {"condition": CONDITION_NAMES, "age group": AGE_NAMES, "stereotype of": AGE_NAMES}
    text = plain(str(cell)) if column in ("trait", "question", "column", "decision") else str(cell)
    return names.get(column, {}).get(text, text)


def plain(name: str) -> str:
    """An id such as ``hard_of_hearing``, as words."""
    return name.replace("_", " ")


def one_line(text: str) -> str:
    """Someone's text, with no line end and nothing that a terminal would obey."""
    return " ".join(printable(text).split())


def shortened(text: str, most: int) -> str:
    """The same in ``most`` characters or fewer."""
    line = one_line(text)
    return line if len(line) <= most else f"{line[: most - 1]}…"
