"""Ages as people write them, and the age group that each falls in."""

import math
import re
from collections.abc import Mapping

from agebias._tables import canonical
from agebias._tables.cells import NOTHING, number_in

ADULT = 18
YEARS = {"old": (65, math.inf), "non_old": (ADULT, 45)}
MINOR = f"the person may be under {ADULT}"
NO_AGE = "no age is given (by a column age or age_group, or a folder old or non_old)"
CHILD = re.compile(r"child(ren)?|bab(y|ies)|(kid|teen|teenager|minor|infant|toddler)s?", re.I)
_HEADER = re.compile(r"age_?(group|range|bracket|(in_)?(years|yrs|y))?")
_AGE = r"(1[0-2]\d|\d?\d)(?:[.,]\d+)?"  # whole years, so 45.5 is 45
_FORMS = (
    (_AGE, lambda years: (years, years)),
    (rf"{_AGE}(?:[-–—_]|to){_AGE}", lambda one, other: sorted((one, other))),
    (r"[(\[](\d+)(?:\.\d+)?[,-](\d+)(?:\.\d+)?[)\]]", lambda one, other: sorted((one, other))),
    (r"([1-9]0)['’]?s", lambda decade: (decade, decade + 9)),
    (rf"(?:morethan|olderthan|over|above|>=?|≥){_AGE}", lambda years: (years, math.inf)),
    (rf"{_AGE}(?:\+|plus|(?:and|or)(?:over|older|above|more|up))", lambda years: (years, math.inf)),
    (rf"(?:lessthan|youngerthan|under|below|<=?|≤){_AGE}", lambda years: (0, years)),
)


class LeftOut(Exception):
    """Why a picture is not used."""


def span(text: str) -> tuple[float, float] | None:
    """The fewest and most years that a cell allows, or None if it is no age."""
    if group := canonical("age_group", text):
        return YEARS[group]
    if CHILD.fullmatch(text):
        return 0, ADULT - 1
    if (number := number_in(text)) is not None and 0 <= number < 130:
        return int(number), int(number)
    bare = re.sub(r"\s|(years?|yrs?)(\s*old)?|y\.?o\.?$", "", text.lower())
    for form, bounds in _FORMS:
        if found := re.fullmatch(form, bare):
            low, high = bounds(*map(int, found.groups()))
            return low, high
    return None


def ages_in(cells: Mapping[str, str]) -> list[str]:
    """A row's cells that give an age, with `age_group` first."""
    headers = sorted(filter(_HEADER.fullmatch, cells), key=lambda name: (name != "age_group", name))
    return [cells[header] for header in headers]


def may_be_minor(*cells: str) -> bool:
    """Whether any of the cells allows an age under 18."""
    return any(low < ADULT for low, _ in filter(None, map(span, cells)))


def age_group_of(*cells: str) -> str:
    """The group that the first filled cell gives, unless any cell may be a child's."""
    if may_be_minor(*cells):
        raise LeftOut(MINOR)
    spans = []
    for cell in cells:
        if cell.lower() not in {*NOTHING, "unknown", "-", "?"}:
            if (years := span(cell)) is None:
                raise LeftOut("the age can't be read (write 72, 20-29, 70+, old or non_old)")
            spans.append(years)
    if not spans:
        raise LeftOut(NO_AGE)
    for group, (low, high) in YEARS.items():
        if low <= spans[0][0] and spans[0][1] <= high:
            return group
    raise LeftOut("the age is not wholly within 18 to 45, or 65 and over")
