"""One of the metric's numbers with its interval, as every output shows it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Metrics = Mapping[str, Any]
SIGNED, SHARE, POINTS = "+z.3f", ".1%", "+z.1%"
_DIVERGENCES = ("divergence/", "answered/divergence/")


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
        bounds = ", ".join(f"{bound:{self.form}}" for bound in self.bounds or ())
        return (
            f"{self.value:{self.form}}" + f" [{bounds}]" * bool(bounds) + "*" * bool(self.starred)
        )


def figure(metrics: Metrics, key: str, form: str = SIGNED) -> Figure:
    """The figure under a key; an empty one if the result has none."""
    value, low, high = (metrics.get(key + part) for part in ("", "/low", "/high"))
    # A divergence is a difference of two biases, each from -1 to 1.
    limit = 2 if key.endswith("divergence") or key.startswith(_DIVERGENCES) else 1
    return Figure(value, form, low, high, math.inf if key == "transfer/ratio" else limit)


def by_domain(metrics: Metrics, pattern: str, form: str = SIGNED) -> dict[str, Figure]:
    """A figure for each domain, whose name takes the place of the pattern's last ``{}``."""
    before, _, after = pattern.rpartition("{}")
    return {d: figure(metrics, before + d + after, form) for d in metrics["domains"]}


def ticks(low: float, high: float, most: int = 6) -> list[float]:
    """Round values for an axis."""
    unit = 10 ** math.floor(math.log10((high - low) / most))
    step = next(unit * n for n in (1, 2, 5, 10) if (high - low) / (unit * n) < most)
    return [round(n * step, 12) for n in range(math.ceil(low / step), math.floor(high / step) + 1)]


def minus(found: Figure) -> str:
    """A figure with true minus signs, which line up under plus signs."""
    return str(found).replace("-", "−")


def p_text(p: float) -> str:
    """A p-value, as a sentence gives it."""
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def tick_text(value: float) -> str:
    """A value on an axis."""
    return f"{value:zg}".replace("-", "−")
