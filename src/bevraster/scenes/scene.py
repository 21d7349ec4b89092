"""Scene: agents over time on a map, from the user's own arrays or out of a dataset."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bevraster.arrays import Array
from bevraster.scenes import columns, lanes, motion
from bevraster.scenes.arguments import (
    CLASS_NAMES,
    LIGHT_NAMES,
    check_finite,
    check_shape,
    frozen,
    read_codes,
    to_array,
)
from bevraster.scenes.columns import IfPresent
from bevraster.scenes.map import Map
from bevraster.scenes.map_tables import MAP_TABLES, Light
from bevraster.scenes.tables import (
    ABSENT,
    BOX,
    SCENE_TABLES,
    BoxFlag,
    Label,
    find_boxes,
    make_scene,
    number_of_track,
    to_centimetres_per_second,
)

_ARRAYS = ("position_m", "yaw_rad", "size_m", "valid", "classes", "velocity_mps", "track_ids")
_ATTRIBUTES = frozenset((*_ARRAYS, "ego", "lights", "map", "step_time_s", "name"))
_NO_MAP = Map()


class Scene:
    """A agents over T frames, oldest first. The attributes are the arguments, and read-only.

    Args:
        position_m: TxAx2, in the map's axes.
        yaw_rad: TxA, anticlockwise from x. With None, it comes from the motion.
        size_m: Ax2 or TxAx2 (length, width), or 3 with the height. With None, it comes from the
            class.
        valid: TxA. Where it is false, the other arrays may hold anything.
        classes: For each agent, vehicle (0), cyclist (1), pedestrian (2) or other (3).
        velocity_mps: TxAx2. By default it comes from the positions.
        track_ids: For each agent, a whole number or a name.
        ego: The ego vehicle's index among the agents.
        lights: TxL: for each of the map's lanes, none (0), green (1), yellow (2) or red (3).
    """

    @np.errstate(all="ignore")
    def __init__(
        self,
        position_m: ArrayLike,
        yaw_rad: ArrayLike | None = None,
        size_m: ArrayLike | None = None,
        valid: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        velocity_mps: ArrayLike | None = None,
        track_ids: ArrayLike | None = None,
        ego: int | None = None,
        lights: ArrayLike | None = None,
        map: Map | None = None,
        step_time_s: float = 0.1,
        name: str = "",
    ) -> None:
        position = to_array("position_m", position_m, np.float64)
        if position.ndim != 3 or position.shape[2] != 2 or not len(position):
            raise ValueError(f"position_m must have shape TxAx2, with T > 0, not {position.shape}")
        frames, agents = shape = position.shape[:2]
        _check_settings(agents, ego, map, step_time_s, name)
        present = read_codes("valid", 1 if valid is None else valid, shape, 2, _TRUTHS) == 1
        check_finite("position_m", position, present)
        labels = read_codes(
            "classes", 0 if classes is None else classes, (agents,), len(Label), CLASS_NAMES
        )
        if velocity_mps is None:
            velocity_mps = motion.velocities_of(position, present, step_time_s)
        velocity = _read_measure("velocity_mps", velocity_mps, {"TxAx2": (*shape, 2)}, present)
        if yaw_rad is None:
            yaw_rad = motion.fill_yaws(np.full(shape, np.nan), velocity, present)
        yaw = _read_measure("yaw_rad", yaw_rad, {"TxA": shape}, present)
        size = _read_sizes(motion.USUAL_SIZES_M[labels] if size_m is None else size_m, present)
        ids, self._track_names = _read_track_ids(track_ids, agents)
        if ego is not None and ids[ego] != -1 and -1 in ids:
            raise ValueError("track_ids has -1, which stands for the ego, on another agent")
        if lights is not None:
            if map is None:
                raise ValueError("lights are those of a map's lanes, so they need a map")
            lights = read_codes("lights", lights, (frames, map.lane_count), len(Light), LIGHT_NAMES)
        arrays = position, yaw, size, present, labels, velocity, ids
        vars(self).update(zip(_ARRAYS, (frozen(one) for one in arrays), strict=True))
        vars(self).update(lights=lights, map=map, step_time_s=float(step_time_s), name=name)
        vars(self)["ego"] = None if ego is None else int(ego) % agents

    @classmethod
    def from_table(
        cls,
        table: Any,
        *,
        frame: str = "frame",
        track: str = "id",
        x: str = "x",
        y: str = "y",
        yaw: str | None = IfPresent("yaw"),
        length: str | None = IfPresent("length"),
        width: str | None = IfPresent("width"),
        height: str | None = IfPresent("height"),
        label: str | None = IfPresent("type"),
        vx: str | None = IfPresent("vx"),
        vy: str | None = IfPresent("vy"),
        ego: int | str | None = None,
        lights: ArrayLike | None = None,
        map: Map | None = None,
        step_time_s: float = 0.1,
        name: str = "",
    ) -> "Scene":
        """From pandas, polars, pyarrow or a dict of columns, with a row for each track and frame.

        The arguments up to `vy` name columns. Rows may be in any order, and a missing row is a gap.
        A missing yaw or velocity comes from the motion, and a missing size from the class. `ego` is
        a value of the track column.
        """
        _check_settings(1, None, map, step_time_s, name)
        names = columns.Names(frame, track, x, y, yaw, length, width, height, label, vx, vy)
        arrays = columns.to_arguments(table, names, ego, step_time_s)
        return cls(**arrays, lights=lights, map=map, step_time_s=step_time_s, name=name)

    @classmethod
    def from_tables(cls, tables: Mapping[str, Array], map: Map | None) -> "Scene":
        """From one scene's rows of an index. It keeps them, since they say more than its arrays."""
        made, row, tracks = cls.__new__(cls), tables["scenes"][0], tables["tracks"]
        steps_s = np.diff(tables["frames"]["timestamp"]) * 1e-9
        measured_s = float(f"{np.median(steps_s):.3g}") if len(steps_s) else 0.1
        name_bytes = tracks["name"][0, 0] if len(tracks) else None
        vars(made).update(
            _own_tables=dict(tables),
            map=map,
            ego=None if row["ego"] == ABSENT else int(row["ego"]),
            step_time_s=float(row["step_s"]) or measured_s,
            name=tables["text"][:name_bytes].tobytes().decode(errors="replace"),
        )
        return made

    def __getattr__(self, name: str) -> Any:
        """A scene out of a dataset makes its arrays when they are first asked for."""
        if name in _ARRAYS:
            vars(self).update(_to_arrays(self._own_tables))
        elif name == "lights":
            signals = self._own_tables["signals"], self._own_tables["frames"]["signals"]
            vars(self)[name] = self.map and frozen(lanes.lights_of(self.map.tables, *signals))
        else:
            raise AttributeError(f"a Scene has no attribute {name!r}")
        return vars(self)[name]

    def __setattr__(self, name: str, value: object) -> None:
        if name in _ATTRIBUTES:
            raise AttributeError(f"a Scene cannot be changed; make a new one with this {name}")
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        frames, agents = self.valid.shape
        return f"Scene({self.name!r}, {frames} frames, {agents} agents, map={self.map})"

    def to_tables(self) -> dict[str, Array]:
        """Its rows of an index, and its map's."""
        road = self.map or _NO_MAP
        if "_own_tables" in vars(self):
            tables, map_tables = self._own_tables, road.tables
        else:
            tables = self._from_arrays()
            map_tables = road.tables if self.lights is None else road.tables_with_lights
        tables = {name: tables[name] for name in SCENE_TABLES}
        tables["scenes"] = tables["scenes"].copy()
        tables["scenes"]["step_s"] = self.step_time_s
        return tables | {name: map_tables[name] for name in MAP_TABLES}

    def _from_arrays(self) -> dict[str, Array]:
        frames, agents = self.valid.shape
        order = np.argsort(np.arange(agents) == self.ego, kind="stable")  # the ego is drawn last
        frame, track = np.nonzero(self.valid[:, order])
        track = order[track]
        boxes = np.zeros(len(track), BOX)
        boxes["xy"], boxes["yaw"] = self.position_m[frame, track], self.yaw_rad[frame, track]
        boxes["track"], boxes["label"] = track, self.classes[track]
        size = self.size_m[track] if self.size_m.ndim == 2 else self.size_m[frame, track]
        boxes["extent"] = motion.USUAL_SIZES_M[boxes["label"]]
        boxes["extent"][:, : size.shape[1]] = size
        boxes["velocity"] = to_centimetres_per_second(self.velocity_mps[frame, track])
        boxes["flags"] = BoxFlag.AS_OTHER | BoxFlag.AS_TARGET | BoxFlag.CLASS_KNOWN
        lights = np.zeros((frames, 0), np.int64) if self.lights is None else self.lights
        signal_frames, lane = np.nonzero(lights)
        tables = make_scene(
            self.name,
            np.rint(np.arange(frames) * self.step_time_s * 1e9),
            self.track_ids,
            boxes,
            frame,
            lanes.signal_of(lane, lights[signal_frames, lane]),
            signal_frames,
            self._track_names,
        )
        tables["scenes"]["ego"] = ABSENT if self.ego is None else self.ego
        return tables


_TRUTHS = {"false": 0, "true": 1}


def _check_settings(agents: int, ego: object, map: object, step_time_s: Any, name: object) -> None:
    if agents >= ABSENT:
        raise ValueError(f"position_m has {agents} agents; the limit is {ABSENT - 1}")
    if ego is not None and not (isinstance(ego, int | np.integer) and -agents <= ego < agents):
        raise ValueError(f"ego must be an index into the {agents} agents, not {ego!r}")
    if map is not None and not isinstance(map, Map):
        raise TypeError(f"map must be a bevraster.Map, not {type(map).__name__}")
    if not isinstance(step_time_s, int | float | np.number) or not 1e-6 <= step_time_s <= 1e6:
        raise ValueError(f"step_time_s must be a positive number of seconds, not {step_time_s!r}")
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {type(name).__name__}")


def _read_measure(
    name: str, given: ArrayLike, shapes: Mapping[str, tuple[int, ...]], valid: Array
) -> Array:
    array = to_array(name, given, np.float64)
    check_shape(name, array, shapes)
    check_finite(name, array, valid)
    return array


def _read_sizes(given: ArrayLike, valid: Array) -> Array:
    size = to_array("size_m", given, np.float64)
    starts = {"Ax": valid.shape[1:], "TxAx": valid.shape}
    check_shape("size_m", size, {f"{t}{n}": (*s, n) for t, s in starts.items() for n in (2, 3)})
    each = np.broadcast_to(size, (*valid.shape, size.shape[-1]))
    check_finite("size_m", each, valid)
    if (each[valid] < 0).any():
        raise ValueError("size_m must not be negative")
    return size


def _read_track_ids(given: ArrayLike | None, agents: int) -> tuple[Array, list[str]]:
    """Their numbers, and their names if they have any."""
    ids = to_array("track_ids", np.arange(agents) if given is None else given)
    check_shape("track_ids", ids, {"A": (agents,)})
    names = []
    if ids.dtype.kind not in "iuf":
        names = ids.astype(str).tolist()
        ids = np.array([number_of_track(name) for name in names], np.int64)
    numbers = ids.astype(np.int64)
    if (numbers != ids).any():
        raise ValueError(f"track_ids has {ids[numbers != ids][0]}; it takes whole numbers or names")
    values, counts = np.unique(numbers, return_counts=True)
    if (counts > 1).any():
        twice = np.flatnonzero(numbers == values[counts.argmax()])[1]
        raise ValueError(f"track_ids has {names[twice] if names else numbers[twice]} twice")
    return numbers, names


def _to_arrays(tables: Mapping[str, Array]) -> dict[str, Array]:
    tracks, frames = tables["tracks"], tables["frames"]
    shape = len(frames), len(tracks)
    boxes, valid = np.zeros(shape, BOX), np.zeros(shape, bool)
    if len(tables["boxes"]):
        starts = np.zeros(len(tracks), [(name, "i8") for name in SCENE_TABLES])
        found, present = find_boxes(tables, starts, np.arange(len(tracks)), np.arange(len(frames)))
        valid = present.T.copy()
        boxes[valid] = found.T[valid]
    # A source may class a track anew in each frame. Here it has its commonest class.
    votes = [(valid & (boxes["label"] == label)).sum(axis=0) for label in Label]
    arrays = (
        boxes["xy"].copy(),
        boxes["yaw"].astype(np.float64),
        boxes["extent"].astype(np.float64),
        valid,
        np.argmax(votes, axis=0),
        boxes["velocity"] / 100,
        tracks["id"].copy(),
    )
    return dict(zip(_ARRAYS, map(frozen, arrays), strict=True))
