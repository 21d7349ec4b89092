"""The three int32 tables that the back ends draw from; job.h reads the same columns."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import torch

SAMPLE, CHANNEL, STYLE, COLOR, CALL, FIRST, COUNT = range(7)
COLUMNS = {"lines": 11, "agents": 13, "vertices": 2}
MAX_CONTOUR = 1 << 23


class Style(IntEnum):
    LINE = 0
    LOOP = 1
    FILL = 2
    HARD_LINE = 3
    HARD_LOOP = 4


class Tables(NamedTuple):
    """Contours in drawing order, sorted by sample. Coordinates are in 1/512 pixel."""

    lines: torch.Tensor  # Nx11: sample, channel, style, colour, call, first, count, bounds
    agents: torch.Tensor  # Mx13: sample, channel, style, colour, call, four corners
    vertices: torch.Tensor  # Vx2, which `first` and `count` select from


def check_tensor(name: str, value: object, shape: tuple[int | str, ...]) -> torch.Tensor:
    """Refuses all but a dense tensor of this shape, in which a letter stands for any size."""
    if not isinstance(value, torch.Tensor):
        raise TypeError(f"{name} must be a torch.Tensor, not {type(value).__name__}")
    if value.layout != torch.strided or value.is_nested or value.is_quantized:
        raise ValueError(f"{name} must be an ordinary dense tensor")
    if value.device.type not in ("cpu", "cuda"):
        raise ValueError(f"{name} is on device {value.device}; use cpu or cuda")
    if value.ndim != len(shape) or any(
        isinstance(wanted, int) and wanted != size
        for wanted, size in zip(shape, value.shape, strict=True)
    ):
        wanted_text = ", ".join(map(str, shape))
        raise ValueError(f"{name} must have shape ({wanted_text}), not {tuple(value.shape)}")
    if value.numel() and not _has_memory(value):
        raise ValueError(f"{name} has no memory behind it")
    return value


def _has_memory(value: torch.Tensor) -> bool:
    """False for fake tensors, and for those whose storage was freed or shrunk."""
    last = sum((size - 1) * step for size, step in zip(value.shape, value.stride(), strict=True))
    try:
        storage = value.untyped_storage()
        needed = (value.storage_offset() + last + 1) * value.element_size()
        return storage.device == value.device and storage.nbytes() >= needed
    except (RuntimeError, NotImplementedError):
        return False


def check_tables(tables: Tables, batch_size: int, depths: list[int]) -> None:
    """Checks the layout, and the values too where the host can see them without waiting."""
    for name, table in tables._asdict().items():
        check_tensor(name, table, ("N", COLUMNS[name]))
        if table.dtype != torch.int32:
            raise TypeError(f"{name} must be int32, not {table.dtype}")
        if len(table) >= 2**31:
            raise ValueError(f"{name} has {len(table)} rows; the limit is 2**31 - 1")
    for name, table in (("lines", tables.lines), ("agents", tables.agents)):
        if table.is_cuda or not len(table):
            continue
        rows = table.numpy(force=True)
        _check_range(name, "batch index", rows[:, SAMPLE], 0, batch_size - 1)
        _check_range(name, "channel", rows[:, CHANNEL], 0, len(depths) - 1)
        _check_range(name, "style", rows[:, STYLE], 0, max(Style))
        if (rows[1:, SAMPLE] < rows[:-1, SAMPLE]).any():
            raise ValueError(f"{name} must be sorted by batch index")
        if not np.take(depths, rows[:, CHANNEL]).all():
            raise ValueError(f"{name} has a channel in the middle of an RGB layer")
        if name == "lines":
            _check_range(name, "vertex count", rows[:, COUNT], 1, MAX_CONTOUR)
            first = rows[:, FIRST].astype(np.int64)
            for vertex in (first, first + rows[:, COUNT] - 1):
                _check_range(name, "vertex", vertex, 0, len(tables.vertices) - 1)


def _check_range(name: str, what: str, values: np.ndarray, low: int, high: int) -> None:
    if values.min() < low or values.max() > high:
        row = np.flatnonzero((values < low) | (values > high))[0]
        raise ValueError(f"{name}[{row}] has {what} {values[row]}, outside {low} to {int(high)}")


def find_starts(tables: Tables, batch_size: int) -> torch.Tensor:
    """2 x (batch_size + 1): where each sample's rows start in `lines`, then in `agents`."""
    samples = torch.arange(batch_size + 1, dtype=torch.int32, device=tables.lines.device)
    return torch.stack(
        [
            torch.searchsorted(table[:, SAMPLE].contiguous(), samples, out_int32=True)
            for table in (tables.lines, tables.agents)
        ]
    )
