"""A dataset of any format whose scenes bring their own maps."""

import numpy as np

from bevraster.arrays import Array
from bevraster.configs.load import ConfigLike
from bevraster.configs.section import suggest
from bevraster.datasets.base import BaseDataset
from bevraster.datasets.index import index, select
from bevraster.datasets.reader import Reader
from bevraster.raster.augmentation import Transform
from bevraster.raster.renderer import Renderer
from bevraster.scenes.tables import make_places, rows_of


class ScenarioDataset(BaseDataset):
    """A sample for each chosen track that is present in its scene's current frame."""

    def __init__(
        self,
        cfg: ConfigLike,
        reader: Reader,
        rasterizer: Renderer | None,
        tracks: str,
        transform: Transform | None,
    ) -> None:
        choices = [*reader.roles, "all", "ego"]
        if tracks not in choices:
            raise ValueError(f"tracks={tracks!r} is not known; {suggest(str(tracks), choices)}")
        super().__init__(cfg, rasterizer, transform)
        if rasterizer is not None and rasterizer.style.uses_imagery:
            raise ValueError(
                f"map_type or layers ask for satellite imagery; {reader.format} has none"
            )
        self._is_ego, roles = tracks == "ego", reader.roles.get(tracks)
        self.scene_tables = index(reader)
        self._selection = select(self.scene_tables, tracks, lambda i: self._choose(i, roles))

    def _choose(self, scene: int, roles: int | None) -> Array:
        row = self.scene_tables["scenes"][scene]
        first, end = rows_of(self.scene_tables, "frames", scene)["boxes"][row["current"]]
        present = np.unique(rows_of(self.scene_tables, "boxes", scene)["track"][first:end])
        if self._is_ego:
            present = present[present == row["ego"]]
        elif roles is not None:
            present = present[
                rows_of(self.scene_tables, "tracks", scene)["roles"][present] & roles > 0
            ]
        return make_places(scene, row["current"], present)
