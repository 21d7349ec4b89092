"""Lanes as a user sees them, numbered and each with a light, to and from the map tables."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bevraster.arrays import Array, runs, starts_of
from bevraster.scenes import roads
from bevraster.scenes.arguments import read_lines
from bevraster.scenes.map_tables import CONTROL, Element, Light, Lines, MapBuilder

Pair = tuple[Array, Array]

_COLORS = np.array([Light.GREEN, Light.YELLOW, Light.RED])


def read_pairs(given: Iterable[Any]) -> list[Pair]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise TypeError(f"lane must be a list of (left, right) pairs, not {type(given).__name__}")
    pairs = []
    for number, pair in enumerate(given):
        sides = read_lines(f"lane[{number}]", pair)
        if len(sides) != 2:
            raise ValueError(f"lane[{number}] must be a pair of Nx2 arrays: (left, right)")
        pairs.append((sides[0], sides[1]))
    return pairs


def about_centre(line: Array) -> Pair:
    left = roads.leftwards(Lines.of([line[:, :2]]), np.array([roads.LANE_WIDTH_M]))
    return line[:, :2] + left, line[:, :2] - left


def add(
    builder: MapBuilder, pairs: list[Pair], types: Array, dividers: Array | None, also: int
) -> None:
    """With `dividers`, their outlines are added too."""
    pieces = [_pieces(*pair) for pair in pairs]
    numbers = np.arange(len(pairs)).repeat([len(some) for some in pieces])
    sides = [side for some in pieces for piece in some for side in piece]
    boundaries = Lines.of([np.pad(side, ((0, 0), (0, 3 - side.shape[1]))) for side in sides], 3)
    lit = [roads.add_lanes(builder, boundaries, also)]
    lit[0]["type"] = types[numbers]
    if dividers is not None:
        lit.append(roads.add_outlines(builder, boundaries, dividers[numbers].ravel(), lit[0]))
        lit[1]["elements"] &= int(Element.LANE_OUTLINE | Element.JOINS)
    builder.control(_controls(numbers), np.full(len(numbers), len(_COLORS)), *lit)


def _pieces(left: Array, right: Array) -> list[Pair]:
    """A lane is drawn with few points a side, so one that has many is cut up to keep its bends."""
    count = max(len(left), len(right))
    if count <= roads.LANE_PIECE_SEGMENTS + 1:
        return [(left, right)]
    left, right = (
        side if len(side) == count else roads.resample(Lines.of([side], side.shape[1]), count)[0]
        for side in (left, right)
    )
    _, points, counts = roads.cut(np.array([count]), roads.LANE_PIECE_SEGMENTS)
    return [(left[rows], right[rows]) for rows in np.split(points, counts.cumsum()[:-1])]


def signal_of(lane: Array, light: Array) -> Array:
    return lane.astype(np.uint64) * np.uint64(len(Light)) + light.astype(np.uint64)


def _controls(numbers: Array) -> Array:
    controls = np.empty(len(numbers) * len(_COLORS), CONTROL)
    controls["light"] = np.tile(_COLORS, len(numbers))
    controls["signal"] = signal_of(numbers.repeat(len(_COLORS)), controls["light"])
    return controls


def in_order(features: Array, element: int) -> Array:
    """The rows of one element's features, in the order in which they were added."""
    rows = np.flatnonzero(features["elements"] & int(element))
    return rows[features["first"][rows].argsort()]


def _lanes_and_outlines(features: Array) -> tuple[Array, Array]:
    """The outlines are each lane's two in turn, or none if they are not the lanes' own."""
    outlines = in_order(features, Element.LANE_OUTLINE)
    outlines = outlines[features["elements"][outlines] & int(Element.LANE) == 0]
    lanes, joins = in_order(features, Element.LANE), in_order(features, Element.JOINS)
    return lanes, outlines if len(joins) == len(lanes) == len(outlines) / 2 else outlines[:0]


def with_own_signals(tables: Mapping[str, Array]) -> dict[str, Array]:
    features = tables["features"].copy()
    lanes, outlines = _lanes_and_outlines(features)
    for rows, each in ((lanes, 1), (outlines, 2)):
        features["first_control"][rows] = np.arange(len(rows)) // each * len(_COLORS)
        features["controls"][rows] = len(_COLORS)
    return {**tables, "features": features, "controls": _controls(np.arange(len(lanes)))}


def from_tables(tables: Mapping[str, Array]) -> dict[str, Any]:
    """Map's `lane`, `lane_types` and `lane_dividers`. The sides are the raw ones, where known."""
    features, points = tables["features"], tables["points"]["xy"]
    lanes, outlines = (features[rows] for rows in _lanes_and_outlines(features))
    firsts, counts, dividers = outlines["first"], outlines["count"], outlines["type"]
    if not len(outlines):
        counts = (lanes["count"] // 2).repeat(2)
        firsts = lanes["first"].repeat(2) + counts * np.tile(
            np.arange(2, dtype=np.uint32), len(lanes)
        )
        dividers = np.zeros(len(counts), np.uint8)
    sides = [points[first : first + count] for first, count in zip(firsts, counts, strict=True)]
    return {
        "lane": [(left, right[::-1]) for left, right in zip(sides[::2], sides[1::2], strict=True)],
        "lane_types": lanes["type"],
        "lane_dividers": dividers.reshape(-1, 2),
    }


def lights_of(tables: Mapping[str, Array], signals: Array, ranges: Array) -> Array:
    """TxL, for T frames with these ranges of signals on."""
    lanes = tables["features"][in_order(tables["features"], Element.LANE)]
    counts = lanes["controls"].astype(np.int64)
    controls = tables["controls"][runs(lanes["first_control"].astype(np.int64), counts)]
    controlled = np.flatnonzero(counts)
    lights = np.zeros((len(ranges), len(lanes)), np.uint8)
    for frame, (first, end) in enumerate(ranges.tolist() if len(controls) else []):
        shown = controls["light"] * np.isin(controls["signal"], signals[first:end])
        lights[frame, controlled] = np.maximum.reduceat(shown, starts_of(counts)[controlled])
    return lights
