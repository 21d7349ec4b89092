"""Finds a format's files."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


class Found(NamedTuple):
    files: list[Path]
    name: str
    key: str  # the same whenever the same paths are asked for


def find_files(given: Paths, pattern: str) -> Found:
    """From a file, a folder with files that match below it, a glob, or a list of those."""
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed or not all(isinstance(one, str | os.PathLike) for one in listed):
        raise TypeError(f"path must be a path, a glob or a list of them, not {given!r}")
    paths = [Path(one).expanduser().absolute() for one in listed]
    files = dict.fromkeys(file for path in paths for file in _find(path, pattern))
    return Found(list(files), paths[0].name, "\n".join(map(str, paths)))


def _find(path: Path, pattern: str) -> list[Path]:
    if path.is_dir():
        files = _below(path, pattern)
    elif path.exists():
        files = [path]
    elif matches := sorted(map(Path, glob.glob(str(path), recursive=True))):  # noqa: PTH207
        files = [file for one in matches for file in _below(one, pattern)]
    else:
        raise FileNotFoundError(f"{path}: no such file or folder")
    if not files:
        raise FileNotFoundError(f"{path} holds no {pattern} files")
    return files


def _below(path: Path, pattern: str) -> list[Path]:
    if not path.is_dir():
        return [path] if path.match(pattern) else []
    return sorted(
        Path(folder, name)
        for folder, _, names in os.walk(path, followlinks=True)
        for name in names
        if Path(name).match(pattern) and not name.startswith(".")
    )
