"""What a file format provides. Everything else about a dataset is the same for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from bevraster.datasets import cache
from bevraster.scenes.map_tables import MAP_TABLES
from bevraster.scenes.tables import SCENE_TABLES


class Reader(ABC):
    """The scenes at one path."""

    format: ClassVar[str]  # its name in a stroke's `datasets`
    description: ClassVar[str]  # of what it recognises
    layout: ClassVar[cache.Layout] = {**SCENE_TABLES, **MAP_TABLES}
    # For each choice of `tracks=` besides "all" and "ego", the roles of which a track needs one.
    # The first is the benchmark's.
    roles: ClassVar[dict[str, int]] = {}

    name: str  # for the progress bar, which is not shown without one
    key: object  # tells this index from others of the format

    @classmethod
    @abstractmethod
    def recognises(cls, path: Path) -> bool:
        """Whether this very file or folder is in the format."""

    @abstractmethod
    def files(self) -> Iterable[Path]:
        """All that the index is made from."""

    @abstractmethod
    def list_scenes(self) -> Sequence[Any]:
        """What `read_scene` takes, for each scene."""

    @abstractmethod
    def read_scene(self, scene: Any) -> cache.Part:
        """A scene's tables, and its map's if it brings one."""
