"""WaymoDataset, and its reader."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Unpack

from bevraster.arrays import Array
from bevraster.configs.load import ConfigLike
from bevraster.datasets.base import Options
from bevraster.datasets.choice import Choice, Classes, Frames
from bevraster.datasets.paths import Paths, find_files
from bevraster.datasets.reader import Reader
from bevraster.datasets.scenarios import ScenarioDataset
from bevraster.datasets.waymo.scenario import OF_INTEREST, TO_PREDICT, read_scene
from bevraster.datasets.waymo.tfrecord import Record, list_records
from bevraster.raster.renderer import Renderer

PATTERN = "*.tfrecord*"


class WaymoReader(Reader):
    format = "waymo"
    description = "a Waymo .tfrecord file"
    roles: ClassVar = {"to_predict": TO_PREDICT, "objects_of_interest": OF_INTEREST}

    def __init__(self, path: Paths) -> None:
        self._files, self.name, self.key = find_files(path, PATTERN)

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.match(PATTERN) and path.is_file()

    def files(self) -> Sequence[Path]:
        return self._files

    def list_scenes(self) -> Sequence[Record]:
        return [record for file in self._files for record in list_records(file)]

    def read_scene(self, scene: Record) -> dict[str, Array]:
        return read_scene(scene)


class WaymoDataset(ScenarioDataset):
    """Samples at the `current_time_index` of Waymo Open Motion scenarios, with l5kit's keys.

    Args:
        path: A TFRecord file of Scenario messages, a folder with any number of them
            below it, a glob, or a list of those.
        tracks: "to_predict", "objects_of_interest", "all" or "ego".
        classes: Only tracks of these classes.
        frames: Indices, or a slice. By default, the benchmark's one step.
        **options: `transform`, `extra_keys`, `max_neighbours` and `max_polylines`.
    """

    def __init__(
        self,
        cfg: ConfigLike,
        path: Paths,
        rasterizer: Renderer | None = None,
        *,
        tracks: str = "to_predict",
        classes: Classes = None,
        frames: Frames = None,
        **options: Unpack[Options],
    ) -> None:
        choice = Choice(tracks, classes, frames, WaymoReader.roles)
        super().__init__(cfg, WaymoReader(path), rasterizer, choice, **options)
