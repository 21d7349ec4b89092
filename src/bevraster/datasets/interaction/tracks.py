"""Turns INTERACTION's tables of tracks into scenes: one for a recording, or one for each case."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bevraster.arrays import Array
from bevraster.datasets.cache.parts import Rows
from bevraster.datasets.converted import BY_DEFAULT, TO_PREDICT, to_rows
from bevraster.datasets.interaction.table import BOX_COLUMNS, read_table
from bevraster.scenes.arguments import CLASS_NAMES
from bevraster.scenes.map import Map
from bevraster.scenes.scene import Scene
from bevraster.scenes.tables import Label

STEP_MS = 100
SEEN_FRAMES, CASE_FRAMES = 10, 40  # they count from 1

Columns = dict[str, Array]


def read_scenes(files: list[Path], name: str, road: Map) -> Iterator[Rows]:
    tables = [_read_tracks(file) for file in files]
    columns = {
        key: np.concatenate([one[key] for one in tables])
        for key in tables[0]
        if all(key in one for one in tables)
    }
    place = " and ".join(map(str, files))
    if not len(columns["x"]):
        raise ValueError(f"{place}: there are no rows under the header")
    for case, rows in _cases(columns):
        try:
            own = {key: column[rows] for key, column in columns.items()}
            yield _to_rows(own, f"{name}_{case}" if case else name, road)
        except ValueError as error:
            raise ValueError(f"{place}: {f'case {case}: ' if case else ''}{error}") from error


def _read_tracks(file: Path) -> Columns:
    columns = read_table(file)
    kinds = np.unique(columns["agent_type"]).tolist()
    for name in (name for name in BOX_COLUMNS if name not in columns):
        if any(CLASS_NAMES.get(kind.lower()) == Label.VEHICLE for kind in kinds):
            raise ValueError(f"{file}: it has vehicles, but no column {name!r}")
        columns[name] = np.full(len(columns["x"]), np.nan)
    return columns


def _cases(columns: Columns) -> Iterator[tuple[str, Array]]:
    """Each one's id and rows, in the order of their numbers."""
    ids, owners = np.unique(columns.get("case_id", np.full(len(columns["x"]), "")), False, True)
    rows = np.split(owners.argsort(kind="stable"), np.bincount(owners).cumsum()[:-1])
    yield from sorted(zip(ids.tolist(), rows, strict=True), key=lambda one: (len(one[0]), one[0]))


def _to_rows(columns: Columns, name: str, road: Map) -> Rows:
    frame, time_ms, track = columns["frame_id"], columns["timestamp_ms"], columns["track_id"]
    step_ms = np.ptp(time_ms) / np.ptp(frame) if np.ptp(frame) else STEP_MS
    if np.abs(time_ms - time_ms.min() - step_ms * (frame - frame.min())).max() >= step_ms / 2:
        raise ValueError("timestamp_ms does not go up evenly with frame_id")
    egos = track[columns.get("interesting_agent", np.zeros(len(track))) > 0]
    scene = Scene.from_table(
        columns,
        frame="frame_id",
        track="track_id",
        yaw="psi_rad",
        label="agent_type",
        ego=str(egos[0]) if len(egos) else None,
        map=road,
        step_time_s=step_ms / 1e3,
        name=name,
    )
    times_ns = np.rint((time_ms.min() + step_ms * np.arange(len(scene.valid))) * 1e6)
    if "case_id" not in columns:
        return to_rows(scene, times_ns, np.array(BY_DEFAULT))
    current = int(SEEN_FRAMES - frame.min())
    if not 0 <= current < len(scene.valid):
        raise ValueError(f"it has no frame {SEEN_FRAMES}, which predictions start from")
    if "track_to_predict" in columns:
        is_listed = np.isin(np.unique(track), track[columns["track_to_predict"] > 0])
    else:
        is_listed = (scene.valid.sum(axis=0) >= CASE_FRAMES) & (scene.classes == Label.VEHICLE)
    return to_rows(scene, times_ns, is_listed * (TO_PREDICT | BY_DEFAULT), current)
