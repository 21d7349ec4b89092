"""Areas of any size, with holes, as features of which a view needs only those that it sees."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely

from bevraster.arrays import Array
from bevraster.scenes import roads
from bevraster.scenes.map_tables import Element, Lines, MapBuilder

_MOST_POINTS, _LEAST_SIDE_M = 48, 8.0  # of a piece
_OVERLAP_M = 1.0  # pieces that only touched could leave pixels between them

Rings = Sequence[Array]  # the outside, and then the holes


def add(
    builder: MapBuilder, element: int, areas: Sequence[Rings], merge_with_edges: int = 0
) -> None:
    """With `merge_with_edges`, the areas are united, and their edges are that element too."""
    given = [shapely.Polygon(outside, holes) for outside, *holes in areas]
    valid = [shapely.make_valid(polygon) for polygon in given]
    polygons = _polygons_in([shapely.union_all(valid)] if merge_with_edges else valid)
    simple = [one for one in polygons if _is_simple(one)]
    others = [one for one in polygons if not _is_simple(one)]
    divider = roads.CURB if merge_with_edges else 0
    builder.add(element | merge_with_edges | Element.CLOSED, _outsides(simple), divider)
    pieces = [piece for polygon in others for piece in _cut(polygon)]
    builder.add(element | Element.INSIDE | Element.CLOSED, _outsides(pieces))
    rings = Lines.of([shapely.get_coordinates(ring) for ring in shapely.get_rings(others or None)])
    _, points, counts = roads.cut(rings.counts, roads.LINE_PIECE_SEGMENTS)
    builder.add(
        element | merge_with_edges | Element.RIM, Lines(rings.points[points], counts), divider
    )


def _polygons_in(geometries: Sequence[Any]) -> list[Any]:
    parts = [part for one in geometries for part in shapely.get_parts(shapely.get_parts(one))]
    return [part for part in parts if isinstance(part, shapely.Polygon) and not part.is_empty]


def _outsides(polygons: list[Any]) -> Lines:
    return Lines.of([shapely.get_coordinates(one.exterior)[:-1] for one in polygons])


def _is_simple(polygon: Any) -> bool:
    left, bottom, right, top = polygon.bounds
    is_small = max(right - left, top - bottom) < _LEAST_SIDE_M
    return not polygon.interiors and (is_small or len(polygon.exterior.coords) <= _MOST_POINTS)


def _cut(polygon: Any) -> Iterator[Any]:
    """Halves it across its longer side until each piece is simple, and through a hole if any."""
    waiting = [polygon]
    while waiting:
        if _is_simple(piece := waiting.pop()):
            yield piece
            continue
        bounds = np.reshape(piece.bounds, (2, 2))
        axis = int(np.argmax(bounds[1] - bounds[0]))
        middle, overlap = bounds[:, axis].mean(), _OVERLAP_M
        if piece.interiors:
            spans = shapely.bounds(shapely.get_rings(piece)[1:])[:, axis::2]
            low, high = spans[np.abs(spans.mean(axis=1) - middle).argmin()]
            middle, overlap = (low + high) / 2, min(overlap, (high - low) / 4)
        for side in (0, 1):
            window = bounds + np.array([[-1], [1]])
            window[side, axis] = middle + (overlap if side else -overlap)
            waiting += _polygons_in([piece.intersection(shapely.box(*window.ravel()))])
