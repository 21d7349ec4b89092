"""Samples that were built together, and the indices that ask for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bevraster.arrays import Array
from bevraster.raster.geometry import CHW, GeometryBatch


class OutOfRange(IndexError, ValueError):
    """Iteration ends on an IndexError, and l5kit's users catch a ValueError."""


def check_index(name: str, index: int, size: int) -> int:
    if not -size <= index < size:
        raise OutOfRange(f"{name} {index} is out of range: there are {size}")
    return int(index % size)


def read_indices(indices: Sequence[int], size: int) -> Array:
    array = np.asarray(indices)
    if array.dtype.kind not in "iu" or array.ndim != 1:
        raise TypeError(f"a dataset's index must be an integer, not {indices[0]!r}")
    for extreme in (array.min(), array.max()):
        check_index("sample", int(extreme), size)
    return array.astype(np.int64) % size


class Samples(Sequence[dict[str, Any]]):
    """Samples that were built stacked. They are only taken apart if someone looks at one."""

    def __init__(self, keys: dict[str, Array], geometry: GeometryBatch | None) -> None:
        self.stacked, self.geometry = keys, geometry
        self.apart: list[dict[str, Any]] | None = None

    def __len__(self) -> int:
        return len(self.stacked["timestamp"])

    def __getitem__(self, index: Any) -> Any:
        if self.apart is None:
            self.apart = [
                dict(zip(self.stacked, values, strict=True))
                for values in zip(*self.stacked.values(), strict=True)
            ]
            for i, sample in enumerate(self.apart):
                if self.geometry is not None:
                    sample["image"] = self.geometry.sample(i, CHW)
        return self.apart[index]

    @classmethod
    def merge(cls, parts: Sequence[Sequence[Any]], order: Array) -> "Samples | None":
        """The parts' samples, end to end and then in this order, if all are stacked alike."""
        stacks = [part for part in parts if isinstance(part, Samples) and part.apart is None]
        shapes = [{key: array.shape[1:] for key, array in one.stacked.items()} for one in stacks]
        geometries = [one.geometry for one in stacks if one.geometry is not None]
        if shapes.count(shapes[0] if shapes else {}) < len(parts) or 0 < len(geometries) < len(
            parts
        ):
            return None
        keys = {
            key: np.concatenate([one.stacked[key] for one in stacks]).take(order, axis=0)
            for key in shapes[0]
        }
        return cls(keys, GeometryBatch.join(geometries, order) if geometries else None)
