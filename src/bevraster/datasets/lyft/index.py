"""Turns a Lyft zarr into scene tables, one scene at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from bevraster.arrays import Array, join, take
from bevraster.datasets import cache
from bevraster.datasets.lyft import mask, records
from bevraster.datasets.lyft.source import (
    ARRAYS,
    ZarrRows,
    is_in_memory,
    read_intervals,
    read_scene_frames,
)
from bevraster.datasets.scenes import SCENE_TABLES, Tables, make_scene, with_progress

# For each box: its row in the source's agents, from the scene's first, and the mask's counts.
CHOICE = np.dtype([("row", "u4"), ("past", "u2"), ("future", "u2")])
_LAYOUT = {**SCENE_TABLES, "choices": CHOICE}


def index(source: Any, threshold: float) -> Tables:
    count = len(source.scenes)
    if is_in_memory(source):
        return cache.in_memory(_LAYOUT, (_scene(source, i, threshold, None) for i in range(count)))

    path = Path(source.path)
    masks = [path / "agents_mask" / name for name in (f"{threshold}", f"{threshold:g}")]
    masks = [folder for folder in masks if folder.is_dir()][:1]
    folders = [path / name for name, _ in ARRAYS.values()] + masks
    files = (file for folder in folders for file in sorted(folder.rglob("*")))

    def parts() -> Iterator[cache.Part]:
        stored = ZarrRows(masks[0]) if masks else None
        if stored is not None and stored.shape != (len(source.agents), 2):
            raise ValueError(
                f"{masks[0]} has shape {stored.shape}, but there are {len(source.agents)} agents"
            )
        for scene in with_progress(range(count), count, path):
            yield _scene(source, scene, threshold, stored)

    return cache.cached("lyft", (str(path), threshold), cache.fingerprint(files), _LAYOUT, parts)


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
    lit_rows, lit = records.lit_signals(faces.all())
    try:
        tables = make_scene(
            str(source.scenes[scene]["host"]),
            frames["timestamp"],
            np.append(-1, ids),
            take(join([boxes, records.ego_boxes(frames)]), order),
            np.append(agent_frames, np.arange(len(frames)))[order],
            lit,
            faces.owners[lit_rows],
        )
    except (ValueError, SystemError) as error:  # NumPy raises the latter for a corrupt string
        raise ValueError(f"{source.path or 'zarr_dataset'}: scene {scene}: {error}") from error
    tables["scenes"]["ego"], tables["scenes"]["first_row"] = records.EGO_TRACK, first_row
    tables["frames"]["ego_yaw"] = records.ego_yaws(frames)
    tables["frames"]["ego_z"] = frames["ego_translation"][:, 2]
    return tables | {"choices": take(choices, order)}
