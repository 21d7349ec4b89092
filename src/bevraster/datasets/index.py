"""Joins scenes into one set of tables, with each map stored once, and keeps choices of samples."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator

from tqdm import tqdm

from bevraster.arrays import Array
from bevraster.configs.layers import FORMATS
from bevraster.datasets import cache
from bevraster.datasets.reader import Reader
from bevraster.scenes.map_tables import MAP_TABLES, digest_of
from bevraster.scenes.tables import PLACE, SceneTables

_reader: Reader  # in a process of the pool


def index(reader: Reader, workers: int = 1) -> cache.Entry:
    def parts() -> Iterator[cache.Part]:
        return sharing_maps(read_scenes(reader, workers))

    source = cache.fingerprint(reader.files())
    return cache.cached(reader.format, reader.key, source, reader.layout, parts)


def read_scenes(reader: Reader, workers: int = 1) -> Iterator[cache.Part]:
    scenes = reader.list_scenes()

    def stamped(parts: Iterable[cache.Part]) -> Iterator[cache.Part]:
        for part in with_progress(parts, len(scenes), reader.name):
            part["scenes"]["format"] = FORMATS.index(reader.format)
            yield part

    if workers <= 1:
        yield from stamped(map(reader.read_scene, scenes))
        return
    with multiprocessing.get_context("spawn").Pool(workers, _adopt, (reader,)) as pool:
        yield from stamped(pool.imap(_read_scene, scenes, chunksize=4))


def _adopt(reader: Reader) -> None:
    global _reader
    _reader = reader


def _read_scene(scene: object) -> cache.Part:
    return _reader.read_scene(scene)


def with_progress(parts: Iterable[cache.Part], total: int, name: str) -> Iterable[cache.Part]:
    return tqdm(parts, f"Indexing {name}", total, unit="scene", delay=0.5) if name else parts


def sharing_maps(parts: Iterable[cache.Part]) -> Iterator[cache.Part]:
    """A map stays with the first scene that has it, and every scene names that one."""
    holders: dict[bytes, int] = {}
    last, holder = None, 0
    for number, part in enumerate(parts):
        if "features" in part:
            if part["features"] is not last:  # a large map, again, need not be read through
                last, holder = part["features"], holders.setdefault(digest_of(part), number)
            part["scenes"]["map"] = holder
            if holder != number:
                part = {name: rows for name, rows in part.items() if name not in MAP_TABLES}
        yield part


def select(tables: SceneTables, key: object, choose: Callable[[int], Array]) -> SceneTables:
    """The places that `choose` gives for each scene, kept wherever the scenes are."""

    def parts() -> Iterator[cache.Part]:
        for scene in range(len(tables["scenes"])):
            yield {"places": choose(scene)}
            if isinstance(tables, cache.Entry) and scene % 16 == 15:
                tables.release()  # or resident memory would grow with the dataset

    if isinstance(tables, cache.Entry):
        key = (tables.folder.name, key)
        return cache.cached("samples", key, tables.identity, {"places": PLACE}, parts)
    return cache.in_memory({"places": PLACE}, parts())
