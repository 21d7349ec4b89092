"""What is in the cache folder, and what may be removed from it."""

import contextlib
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bevraster.datasets.cache import parts
from bevraster.datasets.cache.folder import own_name, version_folder

LEFTOVER, OTHER_VERSION, DAMAGED = "leftover", "other version", "damaged"
DAY_S = 86400
# Only what bevraster has named is ever touched: the cache may be in a folder that holds more.
_OURS = re.compile(r"(\w+)-[0-9a-f]{24}(\..*)?")


class Item(NamedTuple):
    path: Path
    kind: str
    label: str
    size: int
    used_s: float


def list_items(verifies: bool = False) -> Iterator[Item]:
    """With `verifies`, every part is read through."""
    ours = version_folder()
    for path in sorted([*ours.glob("*"), *ours.with_name("kernels").glob("*")]):
        if match := _OURS.fullmatch(path.name):
            with contextlib.suppress(FileNotFoundError):  # it was published or removed meanwhile
                yield Item(path, *_describe(path, match[1], match[2], verifies), *_measure(path))
    for path in sorted(ours.parent.glob("v[0-9]*")):
        if path != ours and path.name[1:].isdigit():
            yield Item(path, OTHER_VERSION, path.name, *_measure(path))


def _describe(path: Path, kind: str, suffix: str | None, verifies: bool) -> tuple[str, str]:
    if suffix:
        return LEFTOVER, ""
    if not path.is_dir():
        return "note" if kind == "note" else "kernel", ""
    part = parts.read(path)
    if part is None or (verifies and not part.is_intact()):
        return DAMAGED, path.name
    return kind, part.label


def _measure(path: Path) -> tuple[int, float]:
    states = [one.stat() for one in (path, *path.rglob("*"))]
    sizes = states[1:] if path.is_dir() else states
    return sum(state.st_size for state in sizes), max(state.st_mtime for state in states)


def may_go(item: Item, now_s: float, days: int) -> bool:
    """A job marks what it uses every hour, and a builder keeps writing.

    Other versions leave no such marks, so nothing of theirs is known to be free.
    """
    if item.kind == OTHER_VERSION:
        return False
    return now_s - item.used_s > DAY_S * (1 if item.kind in (LEFTOVER, DAMAGED) else days)


def set_aside(item: Item) -> Path:
    """Frees its name at once, so that nobody finds half of it."""
    return item.path.rename(own_name(item.path, ".damaged"))


def remove(item: Item) -> None:
    if item.path.is_dir():
        shutil.rmtree(set_aside(item) if item.kind != LEFTOVER else item.path)
    else:
        item.path.unlink()
