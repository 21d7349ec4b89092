"""A dataset of any format whose scenes bring their own maps."""

from typing import Unpack

from bevraster.configs.load import ConfigLike
from bevraster.datasets.base import BaseDataset, Options
from bevraster.datasets.choice import Choice
from bevraster.datasets.index import index
from bevraster.datasets.paths import Paths
from bevraster.datasets.plan import plan_files
from bevraster.datasets.reader import FileReader
from bevraster.datasets.selection import select
from bevraster.messages import warn
from bevraster.raster.renderer import Renderer
from bevraster.scenes.tables import rows_of_scene


class ScenarioDataset(BaseDataset):
    def __init__(
        self,
        cfg: ConfigLike,
        reader: FileReader,
        path: Paths,
        rasterizer: Renderer | None,
        choice: Choice,
        skip_damaged: bool,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(cfg, rasterizer, **options)
        if rasterizer is not None and rasterizer.styles.uses_imagery:
            raise ValueError(
                f"map_type or layers ask for satellite imagery; {reader.format} has none"
            )
        self._is_ego = choice.is_ego
        tables = self.scene_tables = index(plan_files(reader, path), skip_damaged)
        self._selection = select(
            tables,
            choice.key,
            lambda scene: choice.places(scene, rows_of_scene(tables, scene)),
            ("frames", "tracks", *["boxes"] * choice.reads_many_frames),
        )
        if cut := int(tables["scenes"]["map_is_cut"].sum()):
            warn(f"in {cut:,} of {len(tables['scenes']):,} scenes {reader.on_cut_maps}")
        choice.warn_if_empty(len(self), len(tables["scenes"]))
