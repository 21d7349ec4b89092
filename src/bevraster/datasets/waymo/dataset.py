"""WaymoDataset, and its reader."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, Unpack

from bevraster.configs.load import ConfigLike
from bevraster.datasets.base import Options
from bevraster.datasets.cache.parts import Rows
from bevraster.datasets.choice import Choice, Classes, Frames
from bevraster.datasets.paths import Paths
from bevraster.datasets.reader import FileReader, Files
from bevraster.datasets.scenarios import ScenarioDataset
from bevraster.datasets.walk import Folder
from bevraster.datasets.waymo import shards
from bevraster.datasets.waymo.scenario import OF_INTEREST, TO_PREDICT, read_scene
from bevraster.datasets.waymo.tfrecord import list_records, read_record
from bevraster.raster.renderer import Renderer


class WaymoReader(FileReader):
    format = "waymo"
    description = "a Waymo .tfrecord file"
    pattern = "*.tfrecord*"
    roles: ClassVar = {"to_predict": TO_PREDICT, "objects_of_interest": OF_INTEREST}

    def sources_in(self, folder: Folder, remarks: list[str]) -> list[Files]:
        return [(name,) for name in shards.among(folder, remarks)]

    def find_gaps(self, files: Sequence[str]) -> list[str]:
        return shards.find_gaps(files)

    def read(self, source: Files) -> Iterator[Rows]:
        records = list_records(Path(source[0]))
        for record in records:  # damage then shows in a second, and not after a minute's parsing
            read_record(record)
        return map(read_scene, records)


class WaymoDataset(ScenarioDataset):
    """Samples at the `current_time_index` of Waymo Open Motion scenarios, with l5kit's keys.

    Args:
        path: A TFRecord file of Scenario messages, a folder with any number of them
            below it, a glob, or a list of those.
        tracks: "to_predict", "objects_of_interest", "all" or "ego".
        classes: Only tracks of these classes.
        frames: Indices, or a slice. By default, the benchmark's one step.
        skip_damaged: Warn of files that cannot be read, and go on without them.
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
        skip_damaged: bool = False,
        **options: Unpack[Options],
    ) -> None:
        choice = Choice(tracks, classes, frames, WaymoReader.roles)
        super().__init__(cfg, WaymoReader(), path, rasterizer, choice, skip_damaged, **options)
