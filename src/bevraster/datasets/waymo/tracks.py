"""Turns what both kinds of Waymo record hold into a scene's tables."""

from typing import NamedTuple

import numpy as np

from bevraster.arrays import Array
from bevraster.scenes.tables import (
    ABSENT,
    BOX,
    BoxFlag,
    Label,
    make_scene,
    to_centimetres_per_second,
)

STEP_S = 0.1
_LABELS = {1: Label.VEHICLE, 2: Label.PEDESTRIAN, 3: Label.CYCLIST}


class Tracks(NamedTuple):
    ids: Array
    types: list[int]
    roles: Array
    ego: int  # its place, if that is one
    # A row for each valid one: frame, track, x, y, yaw, length, width, height and velocity.
    states: Array


def to_scene(
    name: bytes, times_s: Array, current: int, tracks: Tracks, signals: tuple[Array, Array]
) -> dict[str, Array]:
    rows = tracks.states[tracks.states[:, 0].argsort(kind="stable")]
    frames, numbers = rows[:, :2].astype(np.int64).T
    boxes = np.zeros(len(rows), BOX)
    boxes["xy"], boxes["yaw"], boxes["extent"] = rows[:, 2:4], rows[:, 4], np.abs(rows[:, 5:8])
    boxes["velocity"], boxes["track"] = to_centimetres_per_second(rows[:, 8:]), numbers
    boxes["label"] = np.array([_LABELS.get(one, Label.OTHER) for one in tracks.types])[numbers]
    boxes["flags"] = BoxFlag.AS_OTHER | BoxFlag.AS_TARGET | BoxFlag.CLASS_KNOWN
    times_ns = np.rint(times_s * 1e9).astype(np.int64)
    tables = make_scene(
        name.decode(errors="replace"), times_ns, tracks.ids, boxes, frames, *signals
    )
    tables["scenes"]["ego"] = tracks.ego if 0 <= tracks.ego < len(tracks.ids) else ABSENT
    tables["scenes"]["current"], tables["tracks"]["roles"] = current, tracks.roles
    return tables
