"""Tables that are built once, in the user's cache folder, and then memory-mapped.

An entry is a folder with a file of raw records for each table, and a manifest. It is built under a
lock and under another name, so only a whole entry is ever found. Everything in it can be derived
again, so one that is stale, damaged or of another version is simply rebuilt.
"""

import contextlib
import hashlib
import json
import mmap
import os
import shutil
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from filelock import FileLock

from bevraster.arrays import Array, join, starts_of
from bevraster.folders import FOLDER_VARIABLE, cache_folder

VERSION = 2  # raise it whenever a table's records or a reader's results change
# A larger table is only read through when its size or time of change is not what was recorded.
ALWAYS_VERIFIED_BYTES = 256 << 20

Layout = Mapping[str, np.dtype[Any]]
Part = Mapping[str, Array]  # rows to append to some of the tables


class Entry(Mapping[str, Array]):
    """Read-only tables, and "starts": where each part begins in them. It pickles as a path."""

    def __init__(self, folder: Path, identity: str, layout: Layout) -> None:
        self.folder, self.identity, self._layout = folder, identity, layout
        if _read_manifest(folder).get("identity") != identity:
            raise RuntimeError(f"{folder} was deleted or rebuilt while a dataset was using it")
        dtypes = _with_starts(layout)
        self._memories = {name: _map_file(folder / name) for name in dtypes}
        self._tables = {
            name: np.empty(0, dtypes[name])
            if memory is None
            else np.frombuffer(memory, dtypes[name])
            for name, memory in self._memories.items()
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return Entry, (self.folder, self.identity, self._layout)

    def release(self) -> None:
        """Unmaps the pages read so far. They stay in the system's cache, and map back on demand."""
        for memory in self._memories.values():
            if memory is not None:
                memory.madvise(mmap.MADV_DONTNEED)

    def __getitem__(self, name: str) -> Array:
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]


def fingerprint(files: Iterable[Path]) -> str:
    """Changes when a file is added, removed or written."""
    state = hashlib.sha256()
    for file in files:
        status = file.stat()
        state.update(ascii((str(file), status.st_size, status.st_mtime_ns)).encode())
    return state.hexdigest()


def cached(
    kind: str, key: object, source: str, layout: Layout, parts: Callable[[], Iterable[Part]]
) -> Entry:
    """The entry for `key`, built from `parts()` unless it is already there for this `source`."""
    folder = cache_folder() / f"v{VERSION}" / f"{kind}-{digest(key)}"
    identity = digest(VERSION, key, source, [(name, t.descr) for name, t in layout.items()])
    if not _is_sound(folder, identity, layout):
        with _naming_the_cache(folder):
            folder.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(folder.with_suffix(".lock"))
            lock.acquire()
        try:
            if not _is_sound(folder, identity, layout):  # another rank may have just built it
                _build(folder, identity, layout, parts())
        finally:
            lock.release()
    return Entry(folder, identity, layout)


def temporary(layout: Layout, parts: Iterable[Part]) -> Entry:
    """An entry for a source that cannot be recognised again. It goes when its maker lets go."""
    identity = uuid.uuid4().hex
    folder = cache_folder() / f"v{VERSION}" / f"temporary-{identity}"
    with _naming_the_cache(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
    _build(folder, identity, layout, parts)
    entry = Entry(folder, identity, layout)
    weakref.finalize(entry, _remove_if_mine, folder, os.getpid())
    return entry


def _remove_if_mine(folder: Path, maker: int) -> None:
    if os.getpid() == maker:  # and not in a forked worker
        shutil.rmtree(folder, ignore_errors=True)


def in_memory(layout: Layout, parts: Iterable[Part]) -> dict[str, Array]:
    """The tables that `cached` would give, for a source that has no files."""
    parts = list(parts)
    tables = {"starts": np.zeros(len(parts) + 1, _with_starts(layout)["starts"])}
    for name, dtype in layout.items():
        nothing = np.empty(0, dtype)
        pieces = [part.get(name, nothing) for part in parts]
        tables[name] = join([nothing, *pieces])
        tables["starts"][name] = starts_of(np.array([len(piece) for piece in pieces], np.int64))
    return tables


def _with_starts(layout: Layout) -> Layout:
    return {**layout, "starts": np.dtype([(name, "i8") for name in layout])}


@contextlib.contextmanager
def _naming_the_cache(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            error.errno,
            f"cannot write the index {folder}: {error.strerror or error}; "
            f"set {FOLDER_VARIABLE} to a writable folder with room",
        ) from error


def _build(folder: Path, identity: str, layout: Layout, parts: Iterable[Part]) -> None:
    partial = folder.with_suffix(".partial")
    for old in (folder, partial):
        shutil.rmtree(old, ignore_errors=True)
    files: dict[str, _TableFile] = {}
    try:
        with _naming_the_cache(folder):
            partial.mkdir()
            for name, dtype in _with_starts(layout).items():
                files[name] = _TableFile(partial / name, dtype)
            files["starts"].append(np.zeros(1, files["starts"].dtype))
        for part in parts:  # a reader's errors are its own to word
            with _naming_the_cache(folder):
                for name, rows in part.items():
                    files[name].append(rows)
                ends = tuple(files[name].rows for name in layout)
                files["starts"].append(np.array([ends], files["starts"].dtype))
        with _naming_the_cache(folder):
            tables = {name: file.finish() for name, file in files.items()}
            (partial / "manifest.json").write_text(json.dumps({"identity": identity, **tables}))
            partial.rename(folder)
    finally:
        for file in files.values():
            file.close()
        shutil.rmtree(partial, ignore_errors=True)


class _TableFile:
    def __init__(self, path: Path, dtype: np.dtype[Any]) -> None:
        self.dtype, self.rows = dtype, 0
        self._path, self._file, self._crc = path, path.open("wb"), 0

    def append(self, rows: Array) -> None:
        data = np.ascontiguousarray(rows, self.dtype).view(np.uint8).tobytes()
        self._file.write(data)
        self._crc = google_crc32c.extend(self._crc, data)
        self.rows += len(rows)

    def finish(self) -> list[int]:
        self._file.flush()
        if self._file.tell() > ALWAYS_VERIFIED_BYTES:  # a smaller one's loss is found by its CRC
            os.fsync(self._file.fileno())
        self._file.close()
        status = self._path.stat()
        return [status.st_size, status.st_mtime_ns, self._crc]

    def close(self) -> None:
        with contextlib.suppress(OSError):  # only a build that has already failed has data left
            self._file.close()


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "manifest.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _is_sound(folder: Path, identity: str, layout: Layout) -> bool:
    manifest = _read_manifest(folder)
    try:
        return manifest["identity"] == identity and all(
            _is_intact(folder / name, *manifest[name]) for name in _with_starts(layout)
        )
    except (OSError, KeyError, TypeError):
        return False


def _is_intact(path: Path, size: int, changed_ns: int, crc: int) -> bool:
    status = path.stat()
    if status.st_size != size:
        return False
    if size > ALWAYS_VERIFIED_BYTES and status.st_mtime_ns == changed_ns:
        return True
    found = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            found = google_crc32c.extend(found, block)
    return found == crc


def _map_file(path: Path) -> mmap.mmap | None:
    if not path.stat().st_size:
        return None
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
