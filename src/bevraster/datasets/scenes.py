"""The tables that every format is turned into. Offsets count from the start of their scene."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
from tqdm import tqdm

from bevraster.arrays import Array, starts_of, take
from bevraster.datasets import cache
from bevraster.raster.views import BOX

NAME_BYTES = 70
SCENE = np.dtype(
    [
        ("name", "u1", NAME_BYTES),
        ("ego", "u2"),  # its track, or ABSENT
        ("current", "i8"),  # the frame that predictions start from, in formats that have one
        ("first_row", "i8"),  # in the source's agents, in formats that have such an array
    ]
)
FRAME = np.dtype(
    [
        ("timestamp", "i8"),
        ("boxes", "u4", 2),  # first, end
        ("lit", "u4", 2),
        ("ego_yaw", "f8"),  # a box holds it only as float32
        ("ego_z", "f8"),
    ]
)
# For each frame from its first to its last, a track has a slot: its place among that frame's boxes.
TRACK = np.dtype(
    [("id", "i8"), ("first_frame", "i4"), ("frames", "i4"), ("first_slot", "u4"), ("rank", "u4")]
)
ABSENT = 0xFFFF
# One sample. `row` is its place in the source's agents, in formats that have such an array.
PICK = np.dtype([("row", "i8"), ("scene", "u4"), ("frame", "u4"), ("track", "u2")])

SCENE_TABLES: cache.Layout = {
    "scenes": SCENE,
    "frames": FRAME,
    "boxes": BOX,
    "tracks": TRACK,
    "slots": np.dtype("u2"),
    "lit": np.dtype("u8"),
}

Tables = Mapping[str, Array]
T = TypeVar("T")


def make_scene(
    name: str,
    timestamps_ns: Array,
    track_ids: Array,
    boxes: Array,
    box_frames: Array,
    lit: Array,
    lit_frames: Array,
) -> dict[str, Array]:
    """One scene's tables, from boxes and lit signals that are sorted by frame.

    The reader then fills in what its format has of `ego`, `current`, `ego_yaw`, `rank` and so on.
    """
    scene = np.zeros(1, SCENE)
    encoded = name.encode(errors="replace")[:NAME_BYTES]
    scene["name"][0, : len(encoded)] = list(encoded)
    frames = np.zeros(len(timestamps_ns), FRAME)
    frames["timestamp"] = timestamps_ns
    for field, owners in (("boxes", box_frames), ("lit", lit_frames)):
        starts = np.searchsorted(owners, np.arange(len(frames) + 1))
        frames[field][:, 0], frames[field][:, 1] = starts[:-1], starts[1:]
    places = np.arange(len(boxes)) - frames["boxes"][box_frames, 0]
    if max(len(track_ids), places.max(initial=0)) >= ABSENT:
        raise ValueError(f"a scene may have at most {ABSENT - 1} tracks")

    track = boxes["track"].astype(np.intp)
    first, last = np.full(len(track_ids), len(frames)), np.full(len(track_ids), -1)
    np.minimum.at(first, track, box_frames)
    np.maximum.at(last, track, box_frames)
    tracks = np.zeros(len(track_ids), TRACK)
    tracks["id"], tracks["first_frame"] = track_ids, first
    tracks["frames"] = np.maximum(last - first + 1, 0)
    first_slots = starts_of(tracks["frames"])
    tracks["first_slot"] = first_slots[:-1]
    slots = np.full(first_slots[-1], ABSENT, np.uint16)
    # A track that is listed twice in a frame is read from its first row, as in l5kit.
    np.minimum.at(slots, first_slots[track] + box_frames - first[track], places.astype(np.uint16))
    return {
        "scenes": scene,
        "frames": frames,
        "boxes": boxes,
        "tracks": tracks,
        "slots": slots,
        "lit": lit.astype(np.uint64),
    }


def rows_of(tables: Tables, name: str, scene: int) -> Array:
    first, end = tables["starts"][name][scene : scene + 2]
    return tables[name][first:end]


def make_picks(scene: Array | int, frame: Array | int, track: Array) -> Array:
    picks = np.zeros(len(track), PICK)
    picks["scene"], picks["frame"], picks["track"] = scene, frame, track
    return picks


def select(tables: Tables, key: object, choose: Callable[[int], Array]) -> Tables:
    """The picks that `choose` makes in each scene, kept wherever the scenes are."""

    def parts() -> Iterator[cache.Part]:
        for scene in range(len(tables["scenes"])):
            yield {"picks": choose(scene)}
            if isinstance(tables, cache.Entry) and scene % 16 == 15:
                tables.release()  # or resident memory would grow with the dataset

    if isinstance(tables, cache.Entry):
        place = (tables.folder.name, key)
        return cache.cached("samples", place, tables.identity, {"picks": PICK}, parts)
    return cache.in_memory({"picks": PICK}, parts())


def find_boxes(tables: Tables, starts: Array, track: Array, frames: Array) -> tuple[Array, Array]:
    """B tracks' boxes in BxT frames of their scenes, and where they have one.

    `starts` are the B scenes' rows of "starts". Where there is no box, another stands in.
    """
    tracks = take(tables["tracks"], starts["tracks"] + track)
    age = frames - tracks["first_frame"][:, None]
    present = (age >= 0) & (age < tracks["frames"][:, None])
    slots = tables["slots"].take(
        (age + (starts["slots"] + tracks["first_slot"])[:, None]) * present
    )
    present &= slots != ABSENT
    first_boxes = tables["frames"]["boxes"][:, 0][(frames + starts["frames"][:, None]) * present]
    rows = (starts["boxes"][:, None] + first_boxes + slots) * present
    return take(tables["boxes"], rows), present


def with_progress(items: Iterable[T], total: int, source: Path) -> Iterable[T]:
    return tqdm(items, f"Indexing {source.name}", total, unit="scene", delay=0.5)
