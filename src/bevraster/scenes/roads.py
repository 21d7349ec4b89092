"""Map features that every format builds in the same way."""

import numpy as np

from bevraster.arrays import Array, runs, starts_of
from bevraster.scenes.map_tables import Element, Lines, MapBuilder

BOUNDARY_POINTS = 20
LANE_WIDTH_M = 3.7  # for a lane of which only the centre is known
# Points are often about 0.5 m apart, and a piece of such a lane resamples to steps of 2 m at most.
LANE_PIECE_SEGMENTS = 76
LINE_PIECE_SEGMENTS = 32
MARKER_RADIUS_M = 1.0
# Every format's lane markings are mapped to the divider types of docs/layers.md.
FIRST_PAINTED_DIVIDER, FIRST_CURB, CURB = 2, 10, 12


def resample(lines: Lines, size: int = BOUNDARY_POINTS) -> Array:
    """N x size x 2, evenly by length in all dimensions, rounding as `np.interp` does."""
    result = np.empty((len(lines.counts), size, 2))
    firsts = starts_of(lines.counts)[:-1]
    for count in np.unique(lines.counts):  # lines with as many points go together
        which = np.flatnonzero(lines.counts == count)
        points = lines.points[firsts[which, None] + np.arange(count)]
        along = np.zeros(points.shape[:2])
        np.cumsum(np.linalg.norm(np.diff(points, axis=1), axis=2), axis=1, out=along[:, 1:])
        wanted = np.arange(size) * (along[:, -1:] / (size - 1))
        wanted[:, -1] = along[:, -1]
        passed = np.zeros(wanted.shape, np.intp)
        for column in along.T[1:]:
            passed += column[:, None] <= wanted
        before = passed + count * np.arange(len(which))[:, None]
        after = before + (passed < count - 1)
        start = along.take(before)
        gap = np.where(after > before, along.take(after) - start, 1)
        for axis in (0, 1):
            values = points[..., axis].ravel()
            base = values.take(before)
            result[which, :, axis] = (values.take(after) - base) / gap * (wanted - start) + base
    return result


def signed_area(polygon: Array) -> float:
    """Positive if it runs anticlockwise."""
    x, y = (polygon - polygon[:1]).T
    return float(y @ np.roll(x, 1) - x @ np.roll(y, 1)) / 2


def leftwards(centres: Lines, widths_m: Array) -> Array:
    """From each point of these centre lines to its lane's left boundary."""
    starts, here = starts_of(centres.counts), np.arange(len(centres.points))
    before = np.maximum(here - 1, starts[:-1].repeat(centres.counts))
    after = np.minimum(here + 1, starts[1:].repeat(centres.counts) - 1)
    ahead = centres.points[after] - centres.points[before]
    reach = widths_m.repeat(centres.counts) / 2 / np.maximum(np.hypot(*ahead.T), 1e-9)
    return ahead[:, ::-1] * [-1, 1] * reach[:, None]


def add_lanes(builder: MapBuilder, boundaries: Lines, also: int) -> Array:
    """`boundaries` holds each lane's left one, then its right one, both in driving direction."""
    sides = resample(boundaries).reshape(-1, 2, BOUNDARY_POINTS, 2)
    sides[:, 1] = sides[:, 1, ::-1]
    counts = np.full(len(sides), 2 * BOUNDARY_POINTS)
    # l5kit finds a lane by the extent of its raw vertices.
    extents = Lines(boundaries.points, boundaries.counts.reshape(-1, 2).sum(axis=1)).extents()
    elements = Element.LANE | Element.CLOSED | also
    return builder.add(elements, Lines(sides.reshape(-1, 2), counts), extents=extents)


def add_outlines(
    builder: MapBuilder, pieces: Lines, dividers: Array, lanes: Array, sides: Array | None = None
) -> Array:
    """The raw boundaries, the right ones reversed, so that each lane's two make one line.

    `sides` says which boundary each piece is of, where some are in several. The lanes must have
    their controls by now.
    """
    sides = np.arange(len(pieces.counts)) if sides is None else sides
    bounds = np.searchsorted(sides, np.arange(2 * len(lanes) + 1))
    is_right, places = sides % 2 == 1, np.arange(len(sides))
    order = np.where(is_right, bounds[sides] + bounds[sides + 1] - 1 - places, places)
    pieces, dividers = pieces.select(order), dividers[order]
    counts, starts = pieces.counts, starts_of(pieces.counts)
    rows = np.arange(starts[-1])
    mirrored = (starts[:-1] + starts[1:] - 1).repeat(counts) - rows
    points = pieces.points[np.where(is_right.repeat(counts), mirrored, rows), :2]
    dividers = np.where((dividers >= 0) & (dividers <= CURB), dividers, 0)
    is_last = places == bounds[sides + 1] - 1
    elements = (
        Element.LANE_OUTLINE
        + Element.JOINS * (is_last & ~is_right)
        + Element.GOES_ON * ~is_last
        + Element.ROAD_LINE * ((dividers >= FIRST_PAINTED_DIVIDER) & (dividers < FIRST_CURB))
        + Element.ROAD_EDGE * (dividers >= FIRST_CURB)
    )
    outlines = builder.add(elements, Lines(points, counts), dividers, lanes["extent"][sides // 2])
    for field in ("first_control", "controls"):
        outlines[field] = lanes[field][sides // 2]
    return outlines


def split_at(line: Array, distances_m: Array) -> list[Array]:
    """Cuts a line at these rising distances along it. Both pieces gain a point at each cut."""
    along = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    cuts = np.column_stack([np.interp(distances_m, along, values) for values in line.T])
    between = np.split(line, along.searchsorted(distances_m).clip(1, max(len(line) - 1, 1)))
    return [
        np.vstack([cuts[max(i - 1, 0) : i], points, cuts[i : i + 1]])
        for i, points in enumerate(between)
    ]


def add_markers(builder: MapBuilder, element: int, positions_m: Array) -> None:
    """Octagons, for things of which only the place is known."""
    angles = (np.arange(8) + 0.5) * np.pi / 4
    octagon = MARKER_RADIUS_M * np.stack([np.cos(angles), np.sin(angles)], axis=1)
    points = (positions_m[:, None, :2] + octagon).reshape(-1, 2)
    builder.add(element | Element.CLOSED, Lines(points, np.full(len(positions_m), 8)))


def cut(counts: Array, most_segments: int | Array) -> tuple[Array, Array, Array]:
    """Cuts lines into even pieces that share their ends, so that far pieces can be passed over.

    Returns each piece's line, the indices of all the pieces' points, and each piece's count.
    """
    pieces = np.maximum(-(-(counts - 1) // most_segments), 1)
    line = np.arange(len(counts)).repeat(pieces)
    number = runs(np.zeros_like(pieces), pieces)
    first, last = ((number + end) * (counts[line] - 1) // pieces[line] for end in (0, 1))
    return line, runs(starts_of(counts)[line] + first, last - first + 1), last - first + 1
