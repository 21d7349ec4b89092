"""Samples to a batch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate, get_worker_info

from bevraster.arrays import Array
from bevraster.raster.geometry import CHW, Geometry, GeometryBatch

_SMALL_BYTES = 1 << 18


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


def collate(samples: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Stacks each key into a tensor, leaving the samples as they are.

    The geometry in `image` becomes `lines` and `agents`, with the batch index in column 0, and the
    `vertices` and `raster_shape` that `draw` also needs.
    """
    if not len(samples):
        raise ValueError("collate needs at least one sample")
    if isinstance(samples, Samples) and samples.apart is None:
        geometry = {} if samples.geometry is None else samples.geometry.arrays()
        # Geometry and pixels are too large to copy for a sample that nobody has looked at.
        keys = {key: a if key == "image" else a.copy() for key, a in samples.stacked.items()}
        return _to_tensors(keys | geometry)
    if not isinstance(samples[0], Mapping):
        raise TypeError(f"collate takes samples that are dicts, not {type(samples[0]).__name__}")

    arrays: dict[str, Array] = {}
    others: dict[str, Any] = {}
    for key in dict.fromkeys(key for sample in samples for key in sample):
        values = [sample[key] for sample in samples if key in sample]
        if len(values) < len(samples):
            raise ValueError(f"only {len(values)} of {len(samples)} samples have the key {key!r}")
        if any(isinstance(value, Geometry) for value in values):
            if "lines" in arrays or not all(isinstance(value, Geometry) for value in values):
                raise ValueError(f"{key!r}: each sample must hold exactly one geometry")
            arrays |= GeometryBatch.join(values).arrays()
        elif isinstance(values[0], np.ndarray | np.generic) and values[0].dtype.kind in "biuf":
            try:
                arrays[key] = np.array(values)
            except ValueError:
                raise ValueError(f"{key!r} has different shapes in different samples") from None
        else:
            others[key] = default_collate(values)
    return _to_tensors(arrays) | others


def _to_tensors(arrays: dict[str, Array]) -> dict[str, Any]:
    if get_worker_info() is None:
        return {key: torch.from_numpy(array) for key, array in arrays.items()}
    # Each storage that leaves a worker costs a file descriptor and a round trip on a socket, which
    # is far more than a small array's bytes do. So those of one dtype share a storage.
    groups = defaultdict(list)
    for key, array in arrays.items():
        groups[array.dtype if array.nbytes < _SMALL_BYTES else key].append(key)
    tensors = {}
    for keys in groups.values():
        flat = [arrays[key].ravel() for key in keys]
        shared = torch.from_numpy(np.concatenate(flat) if len(flat) > 1 else flat[0])
        for key, part in zip(keys, shared.split([len(one) for one in flat]), strict=True):
            tensors[key] = part.view(arrays[key].shape)
    return {key: tensors[key] for key in arrays}
