"""InteractionDataset, and its reader, which finds each file's companions."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, Unpack

from bevraster.configs.load import ConfigLike
from bevraster.datasets.base import Options
from bevraster.datasets.cache.parts import Rows
from bevraster.datasets.choice import Classes, Frames
from bevraster.datasets.converted import BY_DEFAULT, TO_PREDICT
from bevraster.datasets.interaction.tracks import read_scenes
from bevraster.datasets.paths import Paths
from bevraster.datasets.reader import FileReader, Files
from bevraster.datasets.scenarios import FileDataset
from bevraster.datasets.walk import Folder, look_into
from bevraster.raster.renderer import Renderer
from bevraster.scenes.map import Map

_RECORDING = re.compile(r"(vehicle|pedestrian|person)_tracks_(.+)\.csv", re.IGNORECASE)
_CASES = re.compile(r"(.+)_(train|val|obs|test)(_\d+)?\.csv", re.IGNORECASE)


class InteractionReader(FileReader):
    """A source is a file of tracks, any file of pedestrians that goes with it, and then its map."""

    format = "interaction"
    description = "an INTERACTION .csv file"
    pattern = "*.csv"
    roles: ClassVar = {"default": BY_DEFAULT, "to_predict": TO_PREDICT}

    @classmethod
    def recognises(cls, path: Path) -> bool:
        return _is_tracks(path.name) and path.is_file()

    def sources_in(self, folder: Folder, remarks: list[str]) -> list[Files]:
        names = [name for name in folder.files if _is_tracks(name)]
        remarks += [
            f"{Path(folder.path, name)} is left out: INTERACTION has no file of such a name"
            for name in folder.files
            if name.lower().endswith(".csv") and name not in names and "meta" not in name.lower()
        ]
        return list(dict.fromkeys(_with_companions(Path(folder.path, n), names) for n in names))

    def source_of(self, file: str) -> Files:
        return _with_companions(Path(file), look_into(str(Path(file).parent))[0].files)

    def looks_at(self, folder: str) -> list[str]:
        return [str(one / "maps") for one in (Path(folder), *Path(folder).parents)]

    def name_of(self, source: Files) -> str:
        recording = _RECORDING.fullmatch(Path(source[0]).name)
        return f"{Path(source[-1]).stem}_{recording[2]}" if recording else Path(source[0]).stem

    def read(self, source: Files) -> Iterator[Rows]:
        road = Map.from_lanelet2(source[-1])
        return read_scenes([Path(file) for file in source[:-1]], self.name_of(source), road)


def _is_tracks(name: str) -> bool:
    return bool(_RECORDING.fullmatch(name) or _CASES.fullmatch(name))


def _with_companions(file: Path, beside: list[str]) -> Files:
    names = [file.name]
    if recording := _RECORDING.fullmatch(file.name):
        matches = filter(None, map(_RECORDING.fullmatch, {file.name, *beside}))
        names = [match[0] for match in matches if match[2] == recording[2]]
        names.sort(key=str.lower, reverse=True)  # the vehicles first
    return (*(str(file.with_name(name)) for name in names), str(_find_map(file)))


def _find_map(file: Path) -> Path:
    """The location is the folder's name, or begins the file's. A missing map has its usual path."""
    for folder in (*file.parents, *file.resolve().parents):
        maps = [
            *(folder / "maps").glob("*.osm"),
            *(folder.glob("*.osm") if folder == file.parent else ()),
        ]
        own = [one for one in maps if f"{file.stem}_".lower().startswith(f"{one.stem}_".lower())]
        if found := own or [one for one in maps if one.stem.lower() == file.parent.name.lower()]:
            return max(found, key=lambda one: len(one.stem))
    if cases := _CASES.fullmatch(file.name):
        return file.parent.parent / "maps" / f"{cases[1]}.osm"
    return file.parent.parent.parent / "maps" / f"{file.parent.name}.osm"


class InteractionDataset(FileDataset):
    """Samples of INTERACTION's recordings, or of its challenge's cases, with l5kit's keys.

    Args:
        path: A file of tracks, a folder with any number of them below it, a glob, or a list of
            those. Each location's map is looked for in a folder `maps` above its files.
        tracks: "to_predict", "all", "ego", or "default": the first for cases, all for recordings.
        classes: Only tracks of these classes.
        frames: Indices, or a slice. By default the benchmark's step, or else every frame.
        skip_damaged: Warn of files that cannot be read, and go on without them.
        **options: `transform`, `extra_keys`, `max_neighbours` and `max_polylines`.
    """

    _reader_type = InteractionReader

    def __init__(
        self,
        cfg: ConfigLike,
        path: Paths,
        rasterizer: Renderer | None = None,
        *,
        tracks: str = "default",
        classes: Classes = None,
        frames: Frames = None,
        skip_damaged: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(cfg, path, rasterizer, tracks, classes, frames, skip_damaged, **options)
