"""Turns semantic_map.pb into map tables."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pymap3d
from google.protobuf.message import DecodeError

from bevraster.arrays import Array, starts_of
from bevraster.datasets import cache, roads
from bevraster.datasets.lyft import records
from bevraster.datasets.lyft.map_schema import FACE_LIGHTS, MESSAGES
from bevraster.raster.atlas import CONTROL, MAP_TABLES, Element, Lines, MapBuilder

_AREAS = {
    "crosswalk": Element.CROSSWALK,
    "speed_bump": Element.SPEED_BUMP,
    "speed_hump": Element.SPEED_HUMP,
}


def load_map(path: Path, world_to_ecef: Array) -> cache.Entry:
    key = (str(path.resolve()), world_to_ecef.tolist())
    source = cache.fingerprint([path.resolve()])
    return cache.cached("map", key, source, MAP_TABLES, lambda: [read_map(path, world_to_ecef)])


def read_map(path: Path, world_to_ecef: Array) -> dict[str, Array]:
    try:
        elements = MESSAGES["Map"].FromString(path.read_bytes()).elements
        return _to_tables(elements, np.linalg.inv(world_to_ecef))
    except DecodeError as error:
        raise ValueError(f"{path} is cut short, corrupt or not a Lyft map: {error}") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error


class _Deltas:
    """Collects lines as the map stores them: steps in centimetres from a place on the globe."""

    def __init__(self) -> None:
        self.x: list[int] = []
        self.y: list[int] = []
        self.z: list[int] = []
        self.ends: list[int] = []
        self.origins: list[int] = []

    def add(self, element: Any, line: Any, origin: tuple[int, int]) -> None:
        before = len(self.x)
        self.x += line.x_cm[:]  # a slice is made in C, and is much quicker than iterating
        self.y += line.y_cm[:]
        self.z += line.z_cm[:]
        if not before < len(self.x) == len(self.y) == len(self.z):
            raise ValueError(f"element {element.id.id!r} has no vertices, or unequal x, y and z")
        self.ends.append(len(self.x))
        self.origins += origin

    def to_world(self, world_from_ecef: Array) -> Lines:
        counts = np.diff(np.array([0, *self.ends], np.int64))
        if not len(counts):
            return Lines.of([], 3)
        steps = np.array([self.x, self.y, self.z], np.int64)
        totals = steps.cumsum(axis=1)
        firsts = starts_of(counts)[:-1]
        enu = (totals - (totals - steps)[:, firsts].repeat(counts, axis=1)) / 100
        degrees = np.array(self.origins).reshape(-1, 2).T / 1e7
        if (np.abs(degrees[0]) > 90).any():
            raise ValueError("an element's latitude is beyond 90 degrees")
        ecef = np.stack(pymap3d.enu2ecef(*enu, *degrees.repeat(counts, axis=1), 0), axis=1)
        return Lines(ecef @ world_from_ecef[:3, :3].T + world_from_ecef[:3, 3], counts)


def _to_tables(elements: Any, world_from_ecef: Array) -> dict[str, Array]:
    boundaries, shapes = _Deltas(), defaultdict[str, _Deltas](_Deltas)
    dividers: list[int] = []
    lane_controls: list[set[bytes]] = []
    lights = {}
    for element in elements:
        body = element.element
        kind = body.WhichOneof("kind")
        if kind == "lane":
            lane = body.lane
            origin = _origin(lane)
            for boundary in (lane.left, lane.right):
                boundaries.add(element, boundary, origin)
                dividers += boundary.dividers[:1] or [0]
            lane_controls.append({control.id for control in lane.controls})
        elif kind == "control":
            control = body.control
            kind = control.WhichOneof("kind")
            if kind in FACE_LIGHTS:
                lights[element.id.id] = FACE_LIGHTS[kind]
            elif (kind in _AREAS or kind == "stop_sign") and control.x_cm:
                shapes[kind].add(element, control, _origin(control))

    builder = MapBuilder()
    lines = boundaries.to_world(world_from_ecef)
    lanes = roads.add_lanes(builder, lines, Element.DRIVABLE_AREA)
    outlines = roads.add_outlines(builder, lines, np.array(dividers, np.int64), lanes)
    builder.control(*_controls(lane_controls, lights), lanes, outlines)
    for name, area in _AREAS.items():
        builder.add(area | Element.CLOSED, shapes[name].to_world(world_from_ecef))
    signs = shapes["stop_sign"].to_world(world_from_ecef)
    roads.add_stop_signs(builder, signs.points[starts_of(signs.counts)[:-1]])
    return builder.build()


def _origin(message: Any) -> tuple[int, int]:
    origin = message.geo_frame.origin
    return origin.lat_e7, origin.lng_e7


def _controls(lane_controls: list[set[bytes]], lights: dict[bytes, Any]) -> tuple[Array, Array]:
    names = {face: face.decode(errors="replace") for face in lights}
    # The scenes' ids have a fixed length, so a longer one is never lit.
    faces = {face for face, name in names.items() if len(name) <= records.ID_LENGTH}
    by_lane = [sorted(controls & faces) for controls in lane_controls]
    flat = [face for one in by_lane for face in one]
    controls = np.empty(len(flat), CONTROL)
    controls["signal"] = records.signals(np.array([names[face] for face in flat], str))
    controls["light"] = [lights[face] for face in flat]
    return controls, np.array([len(one) for one in by_lane], np.int64)
