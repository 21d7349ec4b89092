"""Turns semantic_map.pb into map tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pymap3d
from google.protobuf.message import DecodeError

from bevraster.arrays import Array, starts_of
from bevraster.datasets import cache
from bevraster.datasets.lyft import records
from bevraster.datasets.lyft.map_schema import FACE_LIGHTS, MESSAGES
from bevraster.scenes import roads
from bevraster.scenes.map_tables import CONTROL, MAP_TABLES, Element, Lines, MapBuilder

_MARKER = -(2**31)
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


class _LineReader:
    """Collects lines as the map stores them: steps in centimetres from a place on the globe.

    Protobuf appends repeated fields when messages are laid end to end. So all the lines are decoded
    in one call, with a marker after each, and no Python code runs for a vertex.
    """

    def __init__(self, message: Any) -> None:
        self._message = message
        self._encoded: list[bytes] = []
        self._origins: list[int] = []
        self._ids: list[bytes] = []

    def add(self, element: Any, geo_frame: Any, *encoded: bytes) -> None:
        origin = geo_frame.origin
        self._encoded += encoded
        self._origins += (origin.lat_e7, origin.lng_e7) * len(encoded)
        self._ids += (element.id.id,) * len(encoded)

    def decode(self, *fields: str) -> list[tuple[Array, Array]]:
        """For each repeated field, its values in all the lines, and each line's count."""
        marker = self._message(**{field: [_MARKER] for field in fields}).SerializeToString()
        merged = self._message.FromString(marker.join([*self._encoded, b""]))
        decoded = []
        for field in fields:
            values = np.array(getattr(merged, field)[:], np.int64)
            ends = np.flatnonzero(values == _MARKER)
            if len(ends) != len(self._encoded):
                raise ValueError(f"an element's {field} is corrupt")
            decoded.append((values[values != _MARKER], np.diff(ends, prepend=-1) - 1))
        return decoded

    def to_world(self, world_from_ecef: Array) -> Lines:
        if not self._encoded:
            return Lines.of([], 3)
        (x, counts), (y, y_counts), (z, z_counts) = self.decode("x_cm", "y_cm", "z_cm")
        degrees = np.array(self._origins).reshape(-1, 2).T / 1e7
        for problem, wrong in (
            ("has no vertices", counts == 0),
            ("has unequal numbers of x, y and z", (counts != y_counts) | (counts != z_counts)),
            ("has a latitude beyond 90 degrees", np.abs(degrees[0]) > 90),
        ):
            if wrong.any():
                name = self._ids[wrong.argmax()].decode(errors="replace")
                raise ValueError(f"element {name!r} {problem}")
        steps = np.array([x, y, z])
        totals = steps.cumsum(axis=1)
        enu = (totals - (totals - steps)[:, starts_of(counts)[:-1]].repeat(counts, axis=1)) / 100
        ecef = np.stack(pymap3d.enu2ecef(*enu, *degrees.repeat(counts, axis=1), 0), axis=1)
        return Lines(ecef @ world_from_ecef[:3, :3].T + world_from_ecef[:3, 3], counts)


def _to_tables(elements: Any, world_from_ecef: Array) -> dict[str, Array]:
    boundaries = _LineReader(MESSAGES["Boundary"])
    shapes = {kind: _LineReader(MESSAGES["Control"]) for kind in (*_AREAS, "stop_sign")}
    control_ids: list[bytes] = []
    control_ends: list[int] = []
    lights = {}
    for element in elements:
        body = element.element
        kind = body.WhichOneof("kind")
        if kind == "lane":
            lane = body.lane
            boundaries.add(element, lane.geo_frame, lane.left, lane.right)
            control_ids += [control.id for control in lane.controls[:]]
            control_ends.append(len(control_ids))
        elif kind == "control":
            control = body.control
            kind = control.WhichOneof("kind")
            if kind in FACE_LIGHTS:
                lights[element.id.id] = FACE_LIGHTS[kind]
            elif kind in shapes and control.x_cm:
                shapes[kind].add(element, control.geo_frame, control.SerializeToString())

    builder = MapBuilder()
    lines = boundaries.to_world(world_from_ecef)
    lanes = roads.add_lanes(builder, lines, Element.DRIVABLE_AREA)
    [(dividers, counts)] = boundaries.decode("dividers")
    first_dividers = np.append(dividers, 0)[starts_of(counts)[:-1]] * (counts > 0)
    outlines = roads.add_outlines(builder, lines, first_dividers, lanes)
    builder.control(*_controls(control_ids, control_ends, lights), lanes, outlines)
    for name, area in _AREAS.items():
        builder.add(area | Element.CLOSED, shapes[name].to_world(world_from_ecef))
    signs = shapes["stop_sign"].to_world(world_from_ecef)
    roads.add_stop_signs(builder, signs.points[starts_of(signs.counts)[:-1]])
    return builder.build()


def _controls(ids: list[bytes], ends: list[int], lights: dict[bytes, Any]) -> tuple[Array, Array]:
    """The CONTROL records among the lanes' traffic controls, and how many each lane has."""
    names = {face: face.decode(errors="replace") for face in lights}
    # The scenes' ids have a fixed length, so a longer one is never lit.
    faces = {face for face, name in names.items() if len(name) <= records.ID_LENGTH}
    kept = [i for i, control in enumerate(ids) if control in faces]
    controls = np.empty(len(kept), CONTROL)
    controls["signal"] = records.signals(np.array([names[ids[i]] for i in kept], str))
    controls["light"] = [lights[ids[i]] for i in kept]
    return controls, np.diff(np.searchsorted(kept, ends), prepend=0)
