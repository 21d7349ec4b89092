"""Draws a batch's geometry: the part of a renderer that runs where the model is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import torch

from bevraster.kernels import launch, output
from bevraster.kernels.launch import Backdrop, Channel, Device, Window
from bevraster.kernels.output import PerChannel
from bevraster.kernels.tables import Tables, check_tables, check_tensor
from bevraster.raster.imagery import Imagery

Batch = Mapping[str, Any]


@dataclass(frozen=True)
class Canvas:
    width: int
    height: int
    channels: tuple[Channel, ...]
    imagery: Imagery | None

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.channels), self.height, self.width

    def window(self, scale: float) -> Window:
        """The whole view, on about `scale` times as many pixels each way."""
        if not isinstance(scale, Real) or not 0 < float(scale) < math.inf:
            raise ValueError(f"scale must be a positive number, not {scale!r}")
        if max(self.width, self.height) * scale > output.MAX_SIDE:
            raise ValueError(f"scale {scale} is over the limit of {output.MAX_SIDE} pixels a side")
        width, height = (max(round(side * scale), 1) for side in (self.width, self.height))
        return Window(width, height, width / self.width, height / self.height)

    def check(self, batch: Batch) -> None:
        """Refuses a batch that was not made for this canvas."""
        keys = [*Tables._fields, "raster_shape"] + ["image_from_raster"] * bool(self.imagery)
        if not isinstance(batch, Mapping):
            raise TypeError(
                f"batch must be a dict from bevraster.collate, not {type(batch).__name__}"
            )
        for key in keys:
            if key not in batch:
                raise ValueError(
                    f"batch has no {key!r}; build the dataset with this GPURasterizer, and give "
                    "the DataLoader collate_fn=bevraster.collate"
                )
        shapes = check_tensor("raster_shape", batch["raster_shape"], ("B", 3))
        for shape in () if shapes.is_cuda else set(map(tuple, shapes.tolist())):
            if shape != self.shape:
                raise ValueError(
                    f"batch has raster_shape {shape}, but this rasterizer draws {self.shape}"
                )
        if self.imagery:
            matrices = batch["image_from_raster"]
            if check_tensor("image_from_raster", matrices, (len(shapes), 3, 3)).is_complex():
                raise TypeError("image_from_raster must hold real numbers")
        tables = Tables(*(batch[key] for key in Tables._fields))
        check_tables(tables, len(shapes), [channel.depth for channel in self.channels])

    def draw(
        self,
        batch: Batch,
        window: Window,
        device: Device | None = None,
        *,
        dtype: torch.dtype | None = None,
        out: torch.Tensor | None = None,
        mean: PerChannel = None,
        std: PerChannel = None,
        memory_format: torch.memory_format | None = None,
    ) -> torch.Tensor:
        """The batch must have passed `check`, or come straight from the emitter."""
        tables = Tables(*(batch[key] for key in Tables._fields))
        shape = (batch["raster_shape"].shape[0], len(self.channels), window.height, window.width)
        if out is None:
            place = launch.resolve_device(tables.lines.device if device is None else device)
            layout = memory_format or torch.contiguous_format
            out = output.allocate(shape, dtype or torch.float32, place, layout)
        else:
            out = _checked_out(out, shape, device, dtype, memory_format)
        levels = output.make_levels(len(self.channels), out.dtype, mean, std)
        backdrop = None
        if self.imagery:
            matrices = _from_window(batch["image_from_raster"].detach(), window)
            backdrop = Backdrop(self.imagery.pixels(out.device), matrices)
        launch.fill(out, tables, self.channels, levels, window, backdrop)
        return out


def _checked_out(
    out: torch.Tensor,
    shape: output.Shape,
    device: Device | None,
    dtype: torch.dtype | None,
    memory_format: torch.memory_format | None,
) -> torch.Tensor:
    output.check_target("out", out, ("B", *shape[1:]))
    if len(out) < shape[0]:
        raise ValueError(f"out has room for {len(out)} samples, but the batch has {shape[0]}")
    if launch.resolve_device(out.device if device is None else device) != out.device:
        raise ValueError(f"out is on {out.device}, but device={device} was asked for")
    if dtype not in (None, out.dtype):
        raise TypeError(f"out is {out.dtype}, but dtype={dtype} was asked for")
    if memory_format is not None and not out.is_contiguous(memory_format=memory_format):
        raise ValueError(f"out is not laid out as memory_format={memory_format}")
    return out if len(out) == shape[0] else out[: shape[0]]


def _from_window(x_from_raster: torch.Tensor, window: Window) -> torch.Tensor:
    if window == Window(window.width, window.height):
        return x_from_raster.double()
    x, y, shift = x_from_raster.double().unbind(2)
    x, y = x / window.scale_x, y / window.scale_y
    return torch.stack([x, y, shift + x * window.left + y * window.top], dim=2)


def to_window(raster_from_x: torch.Tensor, window: Window) -> torch.Tensor:
    """The same Bx3x3 matrices, for the window's pixels."""
    x, y, w = raster_from_x.unbind(1)
    rows = [x * window.scale_x - w * window.left, y * window.scale_y - w * window.top, w]
    return torch.stack(rows, dim=1)
