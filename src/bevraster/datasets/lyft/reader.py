"""Turns a Lyft zarr into scene tables, one scene at a time."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bevraster.arrays import Array, join, take
from bevraster.datasets.lyft import mask, records
from bevraster.datasets.lyft.source import (
    ARRAYS,
    ZarrRows,
    is_in_memory,
    read_intervals,
    read_scene_frames,
)
from bevraster.datasets.reader import Reader
from bevraster.scenes.tables import SCENE_TABLES, make_scene

# For each box: its row in the source's agents, from the scene's first, and the mask's counts.
CHOICE = np.dtype([("row", "u4"), ("past", "u2"), ("future", "u2")])


class LyftReader(Reader):
    """Its scenes bring no map. Each names the first of a set of one, which is the data root's."""

    format = "lyft"
    description = "a Lyft .zarr folder"
    layout = {**SCENE_TABLES, "choices": CHOICE}  # noqa: RUF012

    def __init__(self, source: Any, threshold: float) -> None:
        self._source, self._threshold, self._path = source, threshold, Path(source.path)
        self.name, self.key = self._path.name, (str(self._path), threshold)
        masks = [self._path / "agents_mask" / name for name in (f"{threshold}", f"{threshold:g}")]
        self._masks = [] if is_in_memory(source) else [one for one in masks if one.is_dir()][:1]

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.suffix == ".zarr" or (path / ".zgroup").exists()

    def files(self) -> Iterator[Path]:
        folders = [self._path / name for name, _ in ARRAYS.values()] + self._masks
        return (file for folder in folders for file in sorted(folder.rglob("*")))

    def list_scenes(self) -> Sequence[int]:
        return range(len(self._source.scenes))

    def read_scene(self, scene: int) -> dict[str, Array]:
        return _scene(self._source, scene, self._threshold, self._stored_mask)

    @functools.cached_property
    def _stored_mask(self) -> ZarrRows | None:
        stored, count = ZarrRows(self._masks[0]) if self._masks else None, len(self._source.agents)
        if stored is not None and stored.shape != (count, 2):
            raise ValueError(
                f"{stored.folder} has shape {stored.shape}, but there are {count} agents"
            )
        return stored


@np.errstate(all="ignore")  # a row that is not finite is just never chosen or drawn
def _scene(source: Any, scene: int, threshold: float, stored: ZarrRows | None) -> dict[str, Array]:
    frames = read_scene_frames(source, scene)
    agents = read_intervals(source, "agents", frames["agent_index_interval"])
    faces = read_intervals(source, "tl_faces", frames["traffic_light_faces_index_interval"])

    # Most rows are of things that never pass the label filter. A track that does once is kept
    # whole, because l5kit reads a target's positions from unfiltered rows.
    passes = agents.each(lambda piece: records.passes_filter(piece, threshold))
    all_ids = agents.each(lambda piece: piece["track_id"]).view(np.int64)
    ids = np.sort(all_ids[passes])
    ids = np.append(ids[:1], ids[1:][ids[1:] != ids[:-1]])
    rows = np.flatnonzero(np.isin(all_ids, ids))
    first_row = int(agents.numbers.min()) if len(all_ids) else 0
    passes, agent_frames = passes[rows], agents.owners[rows]
    numbers = agents.numbers[rows] - first_row
    boxes = records.agent_boxes(agents.take(rows), passes, 1 + ids.searchsorted(all_ids[rows]))

    if stored is None:
        counts = mask.steady_frames(boxes, agent_frames, passes, frames["ego_translation"][:, :2])
    else:
        counts = stored[first_row : first_row + numbers.max(initial=-1) + 1][numbers]
    choices = np.zeros(len(boxes) + len(frames), CHOICE)
    choices["row"][: len(boxes)] = numbers
    choices["past"][: len(boxes)], choices["future"][: len(boxes)] = counts.clip(0, 0xFFFF).T

    order = records.ego_last_order(agent_frames, len(frames))
    face_rows, signals = records.signals_on(faces.all())
    try:
        tables = make_scene(
            str(source.scenes[scene]["host"]),
            frames["timestamp"],
            np.append(-1, ids),
            take(join([boxes, records.ego_boxes(frames)]), order),
            np.append(agent_frames, np.arange(len(frames)))[order],
            signals,
            faces.owners[face_rows],
        )
    except (ValueError, SystemError) as error:  # NumPy raises the latter for a corrupt string
        raise ValueError(f"{source.path or 'zarr_dataset'}: scene {scene}: {error}") from error
    tables["scenes"]["ego"], tables["scenes"]["first_row"] = records.EGO_TRACK, first_row
    tables["scenes"]["ego_extent"] = records.EGO_EXTENT_M
    tables["frames"]["ego_yaw"] = records.ego_yaws(frames)
    tables["frames"]["ego_z"] = frames["ego_translation"][:, 2]
    return tables | {"choices": take(choices, order)}
