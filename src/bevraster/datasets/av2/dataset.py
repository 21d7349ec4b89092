"""Argoverse2Dataset, and its reader."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, Unpack

from bevraster.arrays import Array
from bevraster.configs.load import ConfigLike
from bevraster.datasets.av2.scenario import FOCAL, SCORED, read_scenario
from bevraster.datasets.av2.vector_map import read_map
from bevraster.datasets.base import Options
from bevraster.datasets.choice import Choice, Classes, Frames
from bevraster.datasets.paths import Paths, find_files
from bevraster.datasets.reader import Reader
from bevraster.datasets.scenarios import ScenarioDataset
from bevraster.raster.renderer import Renderer

PATTERN = "*.parquet"


class Argoverse2Reader(Reader):
    format = "av2"
    description = "an Argoverse 2 .parquet file"
    roles: ClassVar = {"focal": FOCAL, "scored": FOCAL | SCORED}

    def __init__(self, path: Paths) -> None:
        scenarios, self.name, self.key = find_files(path, PATTERN)
        self._pairs = [(scenario, _find_map(scenario)) for scenario in scenarios]

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return path.match(PATTERN) and path.is_file()

    def files(self) -> Iterator[Path]:
        return (file for pair in self._pairs for file in pair)

    def list_scenes(self) -> Sequence[tuple[Path, Path]]:
        return self._pairs

    def read_scene(self, scene: tuple[Path, Path]) -> dict[str, Array]:
        return read_scenario(scene[0]) | read_map(scene[1])


class Argoverse2Dataset(ScenarioDataset):
    """Samples at the last observed step of Argoverse 2 scenarios, with l5kit's keys.

    Args:
        path: A scenario's parquet file, a folder with any number of them
            below it, a glob, or a list of those.
        tracks: "focal", "scored" (which includes the focal track), "all" or "ego".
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
        tracks: str = "focal",
        classes: Classes = None,
        frames: Frames = None,
        **options: Unpack[Options],
    ) -> None:
        choice = Choice(tracks, classes, frames, Argoverse2Reader.roles)
        super().__init__(cfg, Argoverse2Reader(path), rasterizer, choice, **options)


def _find_map(scenario: Path) -> Path:
    named = scenario.with_name(f"log_map_archive_{scenario.stem.removeprefix('scenario_')}.json")
    if named.is_file():
        return named
    # A renamed map is taken only where it cannot be another scenario's.
    maps = list(scenario.parent.glob("log_map_archive*.json"))
    if len(maps) == 1 and len(list(scenario.parent.glob(PATTERN))) == 1:
        return maps[0]
    raise FileNotFoundError(f"{named} is missing (it is the map of {scenario.name})")
