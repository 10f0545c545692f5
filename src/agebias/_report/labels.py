"""Placing labels beside points so that none covers a point or another label."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

XY = tuple[float, float]

_CELLS_TO_AN_EM = 5  # the area is searched on a grid
_TAKEN = 1e6
# Costs, in cells of distance. For each cell under a label: of a line, of another label's leader,
# and of being so near another point as to seem its name. For each cell of a leader: of text.
_ON_LINE, _ON_LEADER, _NEAR_POINT, _THROUGH_TEXT = 0.6, 8, 0.25, 12
_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_RAYS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
# A label lies beyond its leader's end: to the side, unless the leader is nearly upright.
_BEYOND = np.clip(_RAYS * (3, 1.1), -1, 1)


@dataclass(frozen=True)
class Label:
    """Text whose start, middle or end is at (x, y), and the line to it from its point."""

    text: str
    x: float
    y: float
    anchor: str
    leader: tuple[XY, XY]


def place(
    texts: Sequence[str],
    points: Sequence[XY],
    lines: Sequence[tuple[XY, XY]],
    corner: XY,
    area: XY,
) -> list[Label | None]:
    """Each text at the best free spot near its point, and off the ``lines`` if it can be.

    All stay in the ``area`` that starts at ``corner``, in ems. Earlier texts choose first. An empty
    one, or one for which there is no room, gets None.
    """
    cell = 1 / _CELLS_TO_AN_EM
    spots, size = np.subtract(points, corner) / cell, np.array(area) / cell
    costs, written = np.zeros((2, *(size.astype(int) + 1)))
    for start, end in (np.reshape(lines, (-1, 2, 2)) - corner) / cell:
        costs[_along(start, end, costs)] = _ON_LINE
    marker, halo = 0.4 * _CELLS_TO_AN_EM, 1.6 * _CELLS_TO_AN_EM
    for spot in spots:
        costs[_box(spot, marker)] += _TAKEN
        costs[_box(spot, halo)] += _NEAR_POINT
    steps = np.arange(marker + 1.5, size.max() / 2, 1.5)[:, None]

    labels: list[Label | None] = [None] * len(texts)
    for index in filter(texts.__getitem__, range(len(texts))):
        spot = spots[index]
        half = _CELLS_TO_AN_EM * np.array([ems(texts[index]) / 2 + 0.1, 0.6])
        ends = spot + steps[..., None] * _RAYS
        centres = ends + _BEYOND * half
        costs[_box(spot, halo)] -= _NEAR_POINT
        cost = steps + _box_sums(costs, centres - half, centres + half)
        costs[_box(spot, halo)] += _NEAR_POINT
        cost += written[_cells(ends, written)].cumsum(axis=0)
        cost[((centres < half) | (centres + half > size)).any(axis=-1)] = np.inf
        best = np.unravel_index(cost.argmin(), cost.shape)
        if cost[best] >= _TAKEN / 2:
            continue
        leader = _along(spot, ends[best], costs)
        costs[leader] += _ON_LEADER
        written[leader] += _THROUGH_TEXT / 4
        costs[_box(centres[best], half)] += _TAKEN
        written[_box(centres[best], half)] = _THROUGH_TEXT
        # Anchored on its point's side, so that a narrower font leaves no gap.
        way = int(_BEYOND[best[1], 0])
        x, y = corner + cell * (centres[best] - (way * (half[0] - 0.5), 0))
        anchor, (end_x, end_y) = ("middle", "start", "end")[way], corner + cell * ends[best]
        labels[index] = Label(texts[index], x, y, anchor, (points[index], (end_x, end_y)))
    return labels


def ems(text: str) -> float:
    """The width that DejaVu Sans needs, which is more than other interface fonts do."""
    widths = (
        0.42 if c in "fijlrt.,:;'-| " else 0.65 if c.isascii() and c not in "mwMW@%" else 1.0
        for c in text
    )
    return sum(widths) + 0.14 * sum(map(str.isupper, text))


def _cells(places: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cells = np.clip(places.astype(int), 0, np.array(grid.shape) - 1)
    return cells[..., 0], cells[..., 1]


def _along(start: np.ndarray, end: np.ndarray, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _cells(np.linspace(start, end, int(np.abs(end - start).max()) + 2), grid)


def _box(centre: np.ndarray, half: np.ndarray | float) -> tuple[slice, slice]:
    (left, top), (right, bottom) = np.maximum([centre - half, centre + half], 0).astype(int)
    return slice(left, right + 1), slice(top, bottom + 1)


def _box_sums(grid: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    sums = np.zeros(np.add(grid.shape, 1))
    sums[1:, 1:] = grid.cumsum(axis=0).cumsum(axis=1)
    (left, top), (right, bottom) = _cells(low, grid), np.add(_cells(high, grid), 1)
    return np.asarray(sums[right, bottom] - sums[left, bottom] - sums[right, top] + sums[left, top])
