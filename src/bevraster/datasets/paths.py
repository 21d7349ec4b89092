"""Finds a format's files."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def find_files(given: PathLike, pattern: str) -> tuple[Path, list[Path]]:
    """The file itself, or the files that match anywhere below the folder, by name."""
    path = Path(given).expanduser().absolute()
    if not path.exists():
        raise FileNotFoundError(f"{path}: no such file or folder")
    if not path.is_dir():
        return path, [path]
    files = sorted(
        Path(folder, name)
        for folder, _, names in os.walk(path, followlinks=True)
        for name in names
        if Path(name).match(pattern) and not name.startswith(".")
    )
    if not files:
        raise FileNotFoundError(f"{path} holds no {pattern} files")
    return path, files
