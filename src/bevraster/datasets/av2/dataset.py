"""Argoverse2Dataset, and its reader."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from bevraster.arrays import Array
from bevraster.configs.load import ConfigLike
from bevraster.datasets.av2.scenario import FOCAL, SCORED, read_scenario
from bevraster.datasets.av2.vector_map import read_map
from bevraster.datasets.paths import PathLike, find_files
from bevraster.datasets.reader import Reader
from bevraster.datasets.scenarios import ScenarioDataset
from bevraster.raster.augmentation import Transform
from bevraster.raster.renderer import Renderer

PATTERN = "*.parquet"


class Argoverse2Reader(Reader):
    format = "av2"
    description = "an Argoverse 2 .parquet file"
    roles: ClassVar = {"focal": FOCAL, "scored": FOCAL | SCORED}

    def __init__(self, path: PathLike) -> None:
        root, scenarios = find_files(path, PATTERN)
        self.name, self.key = root.name, str(root)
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
        path: A scenario's parquet file, or a folder with any number of them below it.
        tracks: "focal", "scored" (which includes the focal track), "all" or "ego".
    """

    def __init__(
        self,
        cfg: ConfigLike,
        path: PathLike,
        rasterizer: Renderer | None = None,
        *,
        tracks: str = "focal",
        transform: Transform | None = None,
    ) -> None:
        super().__init__(cfg, Argoverse2Reader(path), rasterizer, tracks, transform)


def _find_map(scenario: Path) -> Path:
    named = scenario.with_name(f"log_map_archive_{scenario.stem.removeprefix('scenario_')}.json")
    if named.is_file():
        return named
    # A renamed map is taken only where it cannot be another scenario's.
    maps = list(scenario.parent.glob("log_map_archive*.json"))
    if len(maps) == 1 and len(list(scenario.parent.glob(PATTERN))) == 1:
        return maps[0]
    raise FileNotFoundError(f"{named} is missing (it is the map of {scenario.name})")
