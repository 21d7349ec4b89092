"""Argoverse2Dataset."""

from pathlib import Path
from typing import ClassVar

from bevraster.arrays import Array
from bevraster.configs.load import ConfigLike
from bevraster.datasets.av2.scenario import FOCAL, SCORED, read_scenario
from bevraster.datasets.av2.vector_map import read_map
from bevraster.datasets.scenarios import PathLike, ScenarioDataset, find_files, index_scenarios
from bevraster.datasets.scenes import Tables
from bevraster.raster.augmentation import Transform
from bevraster.raster.renderer import Renderer

PATTERN = "*.parquet"


class Argoverse2Dataset(ScenarioDataset):
    """Samples at the last observed step of Argoverse 2 scenarios, with l5kit's keys.

    Args:
        path: A scenario's parquet file, or a folder with any number of them below it.
        tracks: "focal", "scored" (which includes the focal track), "all" or "ego".
    """

    _source = "av2"
    _least_ranks: ClassVar = {"focal": FOCAL, "scored": SCORED, "all": 0}

    def __init__(
        self,
        cfg: ConfigLike,
        path: PathLike,
        rasterizer: Renderer | None = None,
        *,
        tracks: str = "focal",
        transform: Transform | None = None,
    ) -> None:
        super().__init__(cfg, path, rasterizer, tracks, transform)

    @staticmethod
    def _index(path: PathLike, workers: int = 1) -> Tables:
        root, scenarios = find_files(path, PATTERN)
        pairs = [(scenario, _find_map(scenario)) for scenario in scenarios]
        files = [file for pair in pairs for file in pair]
        return index_scenarios("av2", root, files, lambda: pairs, _read_scene, workers)


def _find_map(scenario: Path) -> Path:
    named = scenario.with_name(f"log_map_archive_{scenario.stem.removeprefix('scenario_')}.json")
    if named.is_file():
        return named
    # A renamed map is taken only where it cannot be another scenario's.
    maps = list(scenario.parent.glob("log_map_archive*.json"))
    if len(maps) == 1 and len(list(scenario.parent.glob(PATTERN))) == 1:
        return maps[0]
    raise FileNotFoundError(f"{named} is missing (it is the map of {scenario.name})")


def _read_scene(files: tuple[Path, Path]) -> dict[str, Array]:
    return read_scenario(files[0]) | read_map(files[1])
