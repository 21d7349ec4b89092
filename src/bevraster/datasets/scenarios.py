"""What Argoverse 2 and Waymo share: short scenes, each with its own map and current frame."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np

from bevraster.arrays import Array
from bevraster.configs.load import ConfigLike
from bevraster.configs.section import suggest
from bevraster.datasets import cache
from bevraster.datasets.base import SceneDataset
from bevraster.datasets.scenes import (
    SCENE_TABLES,
    Tables,
    make_picks,
    rows_of,
    select,
    with_progress,
)
from bevraster.raster.atlas import MAP_TABLES
from bevraster.raster.augmentation import Transform
from bevraster.raster.renderer import Renderer

T = TypeVar("T")
PathLike = str | os.PathLike[str]


def find_files(given: PathLike, pattern: str) -> tuple[Path, list[Path]]:
    """The file itself, or the files that match anywhere below the folder, by name."""
    path = Path(given).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    if not path.is_dir():
        return path, [path]
    files = sorted(
        Path(folder, name)
        for folder, _, names in os.walk(path, followlinks=True)
        for name in names
        if Path(name).match(pattern) and not name.startswith(".")
    )
    if not files:
        raise FileNotFoundError(f"{path} holds no {pattern} files")
    return path, files


def index_scenarios(
    kind: str,
    path: Path,
    files: list[Path],
    list_scenes: Callable[[], Sequence[T]],
    read_scene: Callable[[T], cache.Part],
    workers: int,
) -> cache.Entry:
    def parts() -> Iterator[cache.Part]:
        scenes = list_scenes()
        if workers <= 1:
            yield from with_progress(map(read_scene, scenes), len(scenes), path)
            return
        with multiprocessing.get_context("spawn").Pool(workers) as pool:
            yield from with_progress(pool.imap(read_scene, scenes, chunksize=4), len(scenes), path)

    layout = {**SCENE_TABLES, **MAP_TABLES}
    return cache.cached(kind, str(path), cache.fingerprint(files), layout, parts)


class ScenarioDataset(SceneDataset):
    """A sample for each chosen track that is present in its scene's current frame."""

    _least_ranks: ClassVar[dict[str, int]]  # the `rank` that each choice of tracks needs

    def __init__(
        self,
        cfg: ConfigLike,
        path: PathLike,
        rasterizer: Renderer | None,
        tracks: str,
        transform: Transform | None,
    ) -> None:
        choices = [*self._least_ranks, "ego"]
        if tracks not in choices:
            raise ValueError(f"tracks={tracks!r} is not known; {suggest(str(tracks), choices)}")
        super().__init__(cfg, rasterizer, transform)
        self._is_ego = tracks == "ego"
        self._tables = self._index(path)
        self._selection = select(self._tables, tracks, lambda scene: self._choose(scene, tracks))

    @staticmethod
    def _index(path: PathLike, workers: int = 1) -> Tables:
        raise NotImplementedError

    def _choose(self, scene: int, tracks: str) -> Array:
        row = self._tables["scenes"][scene]
        first, end = rows_of(self._tables, "frames", scene)["boxes"][row["current"]]
        present = np.unique(rows_of(self._tables, "boxes", scene)["track"][first:end])
        if self._is_ego:
            chosen = present == row["ego"]
        else:
            ranks = rows_of(self._tables, "tracks", scene)["rank"]
            chosen = ranks[present] >= self._least_ranks[tracks]
        return make_picks(scene, row["current"], present[chosen])
