"""Numbers, lists and domains as a sentence gives them."""

import math
from collections.abc import Sequence


def confidence(alpha: float) -> str:
    """``95%`` for 0.05."""
    return f"{100 * (1 - alpha):.{max(4, 2 - int(math.log10(alpha)))}g}%"


def shown(value: float, form: str = "+.3f") -> str:
    """A number in a form such as ``+.3f`` or ``.1%``, with more digits if it would pass for 0."""
    sign, _, digits = form.partition(".")
    for more in range(4 if abs(value) > 1e-9 else 0):
        if (text := f"{value:{sign}.{int(digits[:-1]) + more}{digits[-1]}}").strip("+-0.%"):
            return text
    return f"{value if abs(value) > 1e-9 else 0:{form}}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """``a, b and c``, or the first few and how many more."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def pictures(domain: str) -> str:
    """A domain as a sentence names it."""
    return {"real": "photographs", "all": "portraits"}.get(domain, f"{domain} portraits")
