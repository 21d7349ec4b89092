"""Turns one city's map expansion into map tables."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from bevraster.arrays import Array
from bevraster.datasets import road_graph
from bevraster.datasets.nuscenes.tables import reading
from bevraster.datasets.road_graph import Kind, RoadGraph
from bevraster.scenes import areas, roads
from bevraster.scenes.map_tables import Element, LaneType, Lines, MapBuilder

_AREAS = {
    "ped_crossing": Element.CROSSWALK,
    "walkway": Element.WALKWAY,
    "carpark_area": Element.PARKING_ZONE,
    "stop_line": Element.STOP_LINE,
}
_DIVIDERS = {
    "lane_divider": Kind.ROAD_LINE + 1,
    "road_divider": Kind.ROAD_LINE + 6,
}  # white, yellow
_SPACING_M, _LONGEST_M, _FARTHEST_M = 0.5, 1e4, 1e7
_TURNS = {"L": 1, "S": 0, "R": -1}


@np.errstate(all="ignore")
def read_map(path: Path) -> dict[str, Array]:
    with reading(path):
        content = json.loads(path.read_bytes())
        if "arcline_path_3" not in content:
            raise ValueError("it has no centre lines; download version 1.3 of the map expansion")
        try:
            return _to_tables(_Geometry(content), content)
        except shapely.errors.ShapelyError as error:
            raise ValueError(str(error)) from error


class _Geometry:
    def __init__(self, content: dict[str, Any]) -> None:
        self._rows = {node["token"]: row for row, node in enumerate(content["node"])}
        points = [(node["x"], node["y"]) for node in content["node"]]
        self._points = _checked(np.array(points, np.float64).reshape(len(points), 2))
        self._lines = {line["token"]: line["node_tokens"] for line in content["line"]}
        self._polygons = {polygon["token"]: polygon for polygon in content["polygon"]}

    def _take(self, nodes: list[str]) -> Array:
        return self._points[[self._rows[node] for node in nodes]]

    def line(self, token: str) -> Array:
        return self._take(self._lines[token])

    def areas(self, tokens: list[str | None]) -> list[areas.Rings]:
        """Some records have no polygon, and some holes no nodes."""
        found: list[areas.Rings] = []
        for polygon in (self._polygons[token] for token in tokens if token):
            outside, holes = polygon["exterior_node_tokens"], polygon["holes"]
            rings = [outside, *(hole["node_tokens"] for hole in holes)]
            if len(outside) >= 3:
                found.append([self._take(ring) for ring in rings if len(ring) >= 3])
        return found


def _checked(points: Array) -> Array:
    if not (np.abs(points) < _FARTHEST_M).all():
        raise ValueError("a point is not finite, or is absurdly far away")
    return points


def _to_tables(geometry: _Geometry, content: dict[str, Any]) -> dict[str, Array]:
    rows: list[tuple[int, Array, float]] = []
    for lane in (*content["lane"], *content["lane_connector"]):
        if paths := content["arcline_path_3"].get(lane["token"]):
            own = geometry.areas([lane.get("polygon_token")])
            area_m2 = abs(roads.signed_area(own[0][0])) if own else 0
            rows.append((LaneType.STREET, _centre_line(paths), area_m2))
    for layer, kind in _DIVIDERS.items():
        lines = (geometry.line(one["line_token"]) for one in content[layer])
        rows += [(kind, line, 0) for line in lines if len(line)]
    types, sizes = np.array([row[0] for row in rows], np.int64), np.array([row[2] for row in rows])
    graph = RoadGraph(np.arange(len(rows)), types, Lines.of([row[1] for row in rows]), sizes)

    builder = MapBuilder()
    road_graph.add(builder, graph, np.empty(0, np.uint64), 0)
    drivable = [token for one in content["drivable_area"] for token in one["polygon_tokens"]]
    edges = Element.ROAD_EDGE
    areas.add(builder, Element.DRIVABLE_AREA, geometry.areas(drivable), merge_with_edges=edges)
    for layer, element in _AREAS.items():
        areas.add(
            builder, element, geometry.areas([one["polygon_token"] for one in content[layer]])
        )
    return builder.build()


def _centre_line(paths: list[dict[str, Any]]) -> Array:
    """Each path is three arcs or straights in a row, from a pose. Places are complex here."""
    pieces: list[Array] = []
    for path in paths:
        lengths_m = np.array(path["segment_length"], np.float64)
        if not (lengths_m >= 0).all() or not lengths_m.sum() < _LONGEST_M:
            raise ValueError(f"a lane's segments are {lengths_m} m long")
        x, y, yaw = path["start_pose"]
        along = np.linspace(0, lengths_m.sum(), int(lengths_m.sum() / _SPACING_M) + 2)
        places = np.full(len(along), complex(x, y))
        for letter, length, start in zip(
            path["shape"], lengths_m, lengths_m.cumsum() - lengths_m, strict=True
        ):
            bend = _TURNS[letter] / np.float64(path["radius"]) if _TURNS[letter] else 0
            driven = (along - start).clip(0, length)
            chord = driven * np.sinc(driven * bend / (2 * np.pi))
            places += chord * np.exp(1j * (yaw + driven * bend / 2))
            yaw += length * bend
        pieces.append(places[bool(pieces) :])
    return _checked(np.concatenate(pieces).view(np.float64).reshape(-1, 2))
