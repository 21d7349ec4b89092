"""Turns a Waymo scenario's map features and signal states into map tables and lit signals."""

from collections import defaultdict
from typing import Any

import numpy as np

from bevraster.arrays import Array, runs
from bevraster.scenes import roads
from bevraster.scenes.lanes import signal_of
from bevraster.scenes.map_tables import CONTROL, Element, Light, Lines, MapBuilder

BIKE_LANE_WIDTH_M = 1.8
_BIKE_LANE = 3
_LINE_PIECE_SEGMENTS = 32

_DIVIDERS = {1: 5, 2: 3, 3: 7, 4: 4, 5: 4, 6: 2, 7: 6, 8: 8}  # RoadLineType as Lyft's divider type
_AREAS = {
    "crosswalk": Element.CROSSWALK,
    "speed_bump": Element.SPEED_BUMP,
    "driveway": Element.DRIVEWAY,
}
# A lane's state is an arrow, a round light or a flashing one.
_LIGHTS = {
    **dict.fromkeys((1, 4, 7), Light.RED),
    **dict.fromkeys((2, 5, 8), Light.YELLOW),
    **dict.fromkeys((3, 6), Light.GREEN),
}
_COLORS = np.array([Light.GREEN, Light.YELLOW, Light.RED], np.uint64)


def read_signals(scenario: Any, steps: int) -> tuple[Array, Array]:
    """The lit signals, each a lane and a colour in one number, and their frames."""
    states = scenario.dynamic_map_states[:steps]
    rows = [
        (state.lane, _LIGHTS[state.state], frame)
        for frame, dynamic in enumerate(states)
        for state in dynamic.lane_states
        if state.state in _LIGHTS
    ]
    lane, light, frame = np.array(rows, np.int64).reshape(-1, 3).T
    return signal_of(lane, light), frame


def read_map(scenario: Any, signals: Array) -> dict[str, Array]:
    bodies, lane_ids = defaultdict(list), []
    for feature in scenario.map_features:
        kind = feature.WhichOneof("kind")
        if kind is None:
            continue
        body = getattr(feature, kind)
        if body.HasField("position") if kind == "stop_sign" else body.points:
            bodies[kind].append(body)
            lane_ids += [feature.id] * (kind == "lane")

    builder = MapBuilder()
    _add_lanes(
        builder, bodies["lane"], signal_of(np.array(lane_ids, np.int64), np.array(0)), signals
    )
    for kind, element in (("road_line", Element.ROAD_LINE), ("road_edge", Element.ROAD_EDGE)):
        lines = _lines(bodies[kind])
        types = [
            _DIVIDERS.get(b.type, 0) if kind == "road_line" else roads.CURB for b in bodies[kind]
        ]
        owner, points, counts = roads.cut(lines.counts, _LINE_PIECE_SEGMENTS)
        builder.add(element, Lines(lines.points[points], counts), np.array(types, np.uint8)[owner])
    for kind, element in _AREAS.items():
        builder.add(element | Element.CLOSED, _lines(bodies[kind]))
    signs = [(sign.position.x, sign.position.y) for sign in bodies["stop_sign"]]
    roads.add_markers(builder, Element.STOP_SIGN, np.array(signs).reshape(-1, 2))
    return builder.build()


def _lines(bodies: list[Any]) -> Lines:
    values = [value for body in bodies for point in body.points for value in (point.x, point.y)]
    counts = [len(body.points) for body in bodies]
    return Lines(np.array(values).reshape(-1, 2), np.array(counts, np.int64))


def _add_lanes(builder: MapBuilder, bodies: list[Any], lane_signals: Array, signals: Array) -> None:
    centres = _lines(bodies)
    is_bike_lane = np.array([body.type == _BIKE_LANE for body in bodies], bool)
    left = roads.leftwards(centres, np.where(is_bike_lane, BIKE_LANE_WIDTH_M, roads.LANE_WIDTH_M))

    owner, points, counts = roads.cut(centres.counts, roads.LANE_PIECE_SEGMENTS)
    sides = Lines(
        np.concatenate([(centres.points + left)[points], (centres.points - left)[points]]),
        np.tile(counts, 2),
    )
    left_then_right = np.arange(2 * len(counts)).reshape(2, -1).T.ravel()
    also = Element.DRIVABLE_AREA | Element.LANE_OUTLINE
    lanes = roads.add_lanes(builder, sides.select(left_then_right), also)

    colors = len(_COLORS) * np.isin(lane_signals, signals - signals % np.uint64(len(Light)))[owner]
    controls = np.empty(colors.sum(), CONTROL)
    controls["light"] = _COLORS[runs(np.zeros_like(colors), colors)]
    controls["signal"] = lane_signals[owner].repeat(colors) + controls["light"]
    builder.control(controls, colors, lanes)
