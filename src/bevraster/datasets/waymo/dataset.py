"""WaymoDataset, and its reader."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from bevraster.arrays import Array
from bevraster.configs.load import ConfigLike
from bevraster.datasets.paths import PathLike, find_files
from bevraster.datasets.reader import Reader
from bevraster.datasets.scenarios import ScenarioDataset
from bevraster.datasets.waymo.scenario import TO_PREDICT, read_scene
from bevraster.datasets.waymo.tfrecord import Record, list_records
from bevraster.raster.augmentation import Transform
from bevraster.raster.renderer import Renderer

PATTERN = "*.tfrecord*"


class WaymoReader(Reader):
    format = "waymo"
    description = "a Waymo .tfrecord file"
    roles: ClassVar = {"to_predict": TO_PREDICT}

    def __init__(self, path: PathLike) -> None:
        root, self._files = find_files(path, PATTERN)
        self.name, self.key = root.name, str(root)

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
        path: A TFRecord file of Scenario messages, or a folder with any number of them below it.
        tracks: "to_predict", "all" or "ego".
    """

    def __init__(
        self,
        cfg: ConfigLike,
        path: PathLike,
        rasterizer: Renderer | None = None,
        *,
        tracks: str = "to_predict",
        transform: Transform | None = None,
    ) -> None:
        super().__init__(cfg, WaymoReader(path), rasterizer, tracks, transform)
