"""Reads ScenarioNet's map features and lights as a road graph and its signals."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bevraster.arrays import Array
from bevraster.datasets.road_graph import Kind, RoadGraph, to_signals
from bevraster.scenes.arguments import FARTHEST_M
from bevraster.scenes.map_tables import LaneType, Lines
from bevraster.scenes.roads import signed_area

_LINES = (
    *("BROKEN_SINGLE_WHITE", "SOLID_SINGLE_WHITE", "SOLID_DOUBLE_WHITE", "BROKEN_SINGLE_YELLOW"),
    *(
        "BROKEN_DOUBLE_YELLOW",
        "SOLID_SINGLE_YELLOW",
        "SOLID_DOUBLE_YELLOW",
        "PASSING_DOUBLE_YELLOW",
    ),
)
_TYPES: dict[str, int] = {
    "LANE_FREEWAY": LaneType.FREEWAY,
    "LANE_SURFACE_STREET": LaneType.STREET,
    "LANE_SURFACE_UNSTRUCTURE": LaneType.STREET,  # in a junction
    "LANE_BIKE_LANE": LaneType.BIKE,
    **{f"ROAD_LINE_{name}": Kind.ROAD_LINE + i for i, name in enumerate(_LINES, 1)},
    "UNKNOWN_LINE": Kind.ROAD_LINE,
    "UNKNOWN": Kind.ROAD_EDGE,
    "GUARDRAIL": Kind.ROAD_EDGE,
    "ROAD_EDGE_BOUNDARY": Kind.ROAD_EDGE + 1,
    "ROAD_EDGE_MEDIAN": Kind.ROAD_EDGE + 2,
    "ROAD_EDGE_SIDEWALK": Kind.WALKWAY,
    **{kind.name: kind for kind in Kind},  # which also go for names that only begin so
}
_LANE_STATES = (
    *("ARROW_STOP", "ARROW_CAUTION", "ARROW_GO", "STOP", "CAUTION", "GO"),
    *("FLASHING_STOP", "FLASHING_CAUTION"),
)
_STATES = {f"LANE_STATE_{name}": state for state, name in enumerate(_LANE_STATES, 1)}
_STATES |= {"TRAFFIC_LIGHT_RED": 4, "TRAFFIC_LIGHT_YELLOW": 5, "TRAFFIC_LIGHT_GREEN": 6}


def read_road_graph(features: Mapping[str, Any]) -> RoadGraph:
    """A feature's id is its place."""
    heads, lines, areas_m2 = [], [], []
    for place, (name, feature) in enumerate(features.items()):
        kind = _type_of(name, str(feature["type"]))
        given = {
            key: _points(name, feature.get(key)) for key in ("polyline", "polygon", "position")
        }
        keys = ("polyline",) if kind is not None and kind < Kind.ROAD_LINE else reversed(given)
        line = next((given[key] for key in keys if len(given[key])), None)
        if kind is not None and line is not None:
            heads.append((place, kind))
            lines.append(line)
            areas_m2.append(abs(signed_area(given["polygon"])))
    ids, types = np.array(heads, np.int64).reshape(-1, 2).T
    return RoadGraph(ids, types, Lines.of(lines), np.array(areas_m2))


def _type_of(name: str, kind: str) -> int | None:
    if name.startswith("boundary_"):  # the drivable area's edge, which converters call a white line
        return Kind.ROAD_EDGE + 1
    return _TYPES.get(kind, next((one for one in Kind if kind.startswith(one.name)), None))


def _points(name: str, given: Any) -> Array:
    points = np.atleast_2d(np.asarray(() if given is None else given, np.float64))
    if not points.size:
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] < 2 or not (np.abs(points[:, :2]) < FARTHEST_M).all():
        raise ValueError(f"map feature {name!r} is not a list of finite points")
    return points[:, :2]


def read_signals(lights: Mapping[Any, Any], features: list[str], steps: int) -> tuple[Array, Array]:
    """They are in order of their frames, which are given too."""
    places = {name: place for place, name in enumerate(features)}
    rows = [
        (frame, places[lane], _STATES.get(str(state), 0))
        for name, light in lights.items()
        if (lane := str(light.get("lane", name))) in places
        for frame, state in enumerate(np.ravel(light["state"]["object_state"])[:steps])
    ]
    frames, lanes, states = np.array(sorted(rows), np.int64).reshape(-1, 3).T
    return to_signals(lanes, states, frames)
