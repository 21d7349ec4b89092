"""WaymoDataset."""

from typing import ClassVar

from bevraster.configs.load import ConfigLike
from bevraster.datasets.scenarios import PathLike, ScenarioDataset, find_files, index_scenarios
from bevraster.datasets.scenes import Tables
from bevraster.datasets.waymo.scenario import TO_PREDICT, read_scene
from bevraster.datasets.waymo.tfrecord import Record, list_records
from bevraster.raster.augmentation import Transform
from bevraster.raster.renderer import Renderer

PATTERN = "*.tfrecord*"


class WaymoDataset(ScenarioDataset):
    """Samples at the `current_time_index` of Waymo Open Motion scenarios, with l5kit's keys.

    Args:
        path: A TFRecord file of Scenario messages, or a folder with any number of them below it.
        tracks: "to_predict", "all" or "ego".
    """

    _source = "waymo"
    _least_ranks: ClassVar = {"to_predict": TO_PREDICT, "all": 0}

    def __init__(
        self,
        cfg: ConfigLike,
        path: PathLike,
        rasterizer: Renderer | None = None,
        *,
        tracks: str = "to_predict",
        transform: Transform | None = None,
    ) -> None:
        super().__init__(cfg, path, rasterizer, tracks, transform)

    @staticmethod
    def _index(path: PathLike, workers: int = 1) -> Tables:
        root, files = find_files(path, PATTERN)

        def list_scenes() -> list[Record]:
            return [record for file in files for record in list_records(file)]

        return index_scenarios("waymo", root, files, list_scenes, read_scene, workers)
