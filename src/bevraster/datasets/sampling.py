"""Builds l5kit's sample keys, and the views to draw, for a whole batch at a time."""

from dataclasses import dataclass

import numpy as np

from bevraster.arrays import Array, runs, starts_of, take
from bevraster.configs.config import ModelParams
from bevraster.datasets.scenes import Tables, find_boxes
from bevraster.raster.atlas import MAP_TABLES, Atlas
from bevraster.raster.augmentation import Augmentation
from bevraster.raster.camera import Camera, invert_affine, poses
from bevraster.raster.views import Views

_PI = np.float32(np.pi)


@dataclass
class Targets:
    """The B agents that a batch is about, over T frames from the oldest to the last future one."""

    picks: Array
    starts: Array  # their scenes' rows of "starts"
    boxes: Array  # BxT
    present: Array  # BxT
    now: int  # the current frame's place in T
    track_id: Array
    timestamp: Array
    yaw_rad: Array  # float32, but float64 for Lyft's ego
    extent_m: Array
    ground_z_m: Array


def read_targets(tables: Tables, picks: Array, params: ModelParams) -> Targets:
    now = params.history_num_frames
    starts = take(tables["starts"], picks["scene"])
    offsets = np.arange(-now, params.future_num_frames + 1)
    boxes, present = find_boxes(tables, starts, picks["track"], picks["frame"][:, None] + offsets)
    frames = take(tables["frames"], starts["frames"] + picks["frame"])
    return Targets(
        picks,
        starts,
        boxes,
        present,
        now,
        track_id=tables["tracks"]["id"][starts["tracks"] + picks["track"]],
        timestamp=frames["timestamp"],
        yaw_rad=boxes["yaw"][:, now],
        extent_m=boxes["extent"][:, now],
        ground_z_m=frames["ego_z"],
    )


def make_keys(
    tables: Tables,
    targets: Targets,
    camera: Camera,
    step_time_s: float,
    change: Augmentation | None,
) -> dict[str, Array]:
    boxes, now, picks = targets.boxes, targets.now, targets.picks
    available = targets.present.astype(np.float32)
    centroid, yaw = boxes["xy"][:, now], targets.yaw_rad.astype(np.float64)
    heading = np.exp(1j * yaw)
    world_from_agent = poses(centroid, heading.real, heading.imag)

    # Points are complex numbers here, so that turning them is one multiplication.
    world = boxes["xy"].view(np.complex128)[..., 0]
    positions = ((world - world[:, now, None]) * heading.conj()[:, None]).astype(np.complex64)
    positions = np.where(targets.present, positions, 0)
    # Where a track is missing its position reads 0, so its velocity spikes there, as in l5kit.
    velocities = (positions[:, 1:] - positions[:, :-1]) * np.float32(1 / step_time_s)
    yaws = boxes["yaw"] - boxes["yaw"][:, now, None]

    if change is not None and change.frame is not None:
        frame = change.frame
        turn, shift = (_as_complex(frame[:, :2, column]) for column in (0, 2))
        mirror = frame[:, 0, 0] * frame[:, 1, 1] - frame[:, 0, 1] * frame[:, 1, 0]
        mirror = mirror.astype(np.float32)
        positions.imag *= mirror[:, None]
        velocities.imag *= mirror[:, None]
        positions = (positions * turn + shift) * available
        velocities *= turn
        yaws = yaws * mirror[:, None] + np.angle(turn)
        world_from_agent = world_from_agent @ invert_affine(frame)

    yaws = np.where(targets.present, (yaws + _PI) % (2 * _PI) - _PI, 0)[..., None]
    extents = np.where(targets.present, boxes["extent"][..., :2].view(np.complex64)[..., 0], 0)
    raster_from_agent = np.broadcast_to(camera.raster_from_agent, world_from_agent.shape)
    if change is not None:
        raster_from_agent = change.through_lens(raster_from_agent)
    agent_from_world = invert_affine(world_from_agent)
    raster_from_world = raster_from_agent @ agent_from_world

    past, future = slice(now, None, -1), slice(now + 1, None)
    keys = {
        "frame_index": picks["frame"].astype(np.int64),
        "target_positions": _as_pairs(positions[:, future]),
        "target_yaws": yaws[:, future],
        "target_velocities": _as_pairs(velocities[:, now:]),
        "target_availabilities": available[:, future],
        "history_positions": _as_pairs(positions[:, past]),
        "history_yaws": yaws[:, past],
        "history_velocities": _as_pairs(velocities[:, :now][:, ::-1]),
        "history_availabilities": available[:, past],
        "world_to_image": raster_from_world.copy(),
        "raster_from_agent": raster_from_agent,
        "raster_from_world": raster_from_world,
        "agent_from_world": agent_from_world,
        "world_from_agent": world_from_agent,
        "centroid": centroid,
        "yaw": yaw,
        "extent": targets.extent_m,
        "history_extents": _as_pairs(extents[:, past]),
        "future_extents": _as_pairs(extents[:, future]),
        "scene_index": picks["scene"].astype(np.int64),
        "host_id": tables["scenes"]["name"][picks["scene"]],
        "timestamp": targets.timestamp,
        "track_id": targets.track_id,
    }
    if now:
        keys["curr_speed"] = np.abs(velocities[:, now - 1])
    return {key: _own(value) for key, value in keys.items()}


def _own(array: Array) -> Array:
    """NumPy calls an axis of length 1 contiguous whatever its stride, but torch is stricter."""
    is_plain = array.flags.c_contiguous and array.flags.writeable and 1 not in array.shape
    return array if is_plain else array.copy()


def _as_complex(pairs: Array) -> Array:
    return pairs.astype(np.float32).view(np.complex64)


def _as_pairs(points: Array) -> Array:
    return points.copy()[..., None].view(np.float32)


def make_views(
    tables: Tables,
    source: str,
    targets: Targets,
    ages: Array,
    keys: dict[str, Array],
    change: Augmentation | None,
) -> Views:
    """`ages` are the frames to draw, counted back from the current one."""
    starts, picks = targets.starts, targets.picks
    current = starts["frames"] + picks["frame"]
    exists = picks["frame"][:, None] >= ages
    spans = tables["frames"]["boxes"][(current[:, None] - ages) * exists].astype(np.int64)
    counts = ((spans[..., 1] - spans[..., 0]) * exists).ravel()
    rows = runs((spans[..., 0] + starts["boxes"][:, None]).ravel(), counts)
    ends = starts_of(counts)[1:]

    atlas = None
    if "features" in tables:
        following = take(tables["starts"], picks["scene"] + 1)
        bounds = [[starts[name], following[name]] for name in MAP_TABLES]
        atlas = Atlas(tables, np.array(bounds).transpose(2, 0, 1).copy())
    return Views(
        source,
        position_m=np.column_stack([keys["centroid"], targets.ground_z_m]),
        yaw_rad=targets.yaw_rad,
        target=picks["track"],
        boxes=take(tables["boxes"], rows),
        box_ranges=np.stack([ends - counts, ends], axis=1).reshape(*exists.shape, 2),
        lit=tables["lit"],
        lit_ranges=tables["frames"]["lit"][current] + starts["lit"][:, None],
        atlas=atlas,
        keys=keys,
        augmentation=change,
    )
