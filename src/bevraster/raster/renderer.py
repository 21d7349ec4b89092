"""Turns views of scenes into geometry, and geometry into batches of rasters."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch

from bevraster.arrays import Array
from bevraster.configs.load import ConfigLike, load_config
from bevraster.kernels.devices import Device
from bevraster.kernels.operators import CAN_COMPILE
from bevraster.kernels.output import PerChannel
from bevraster.raster.camera import Camera
from bevraster.raster.canvas import Batch, Canvas
from bevraster.raster.emitter import Emitter
from bevraster.raster.geometry import GeometryBatch
from bevraster.raster.imagery import Imagery
from bevraster.raster.rgb import Rgb, to_rgb
from bevraster.raster.shapes import ShapeSource
from bevraster.raster.style import Style
from bevraster.raster.views import Views


class Renderer(ABC):
    """An emitter (views to geometry), a canvas (geometry to pixels), and the camera of both."""

    draws_at_once = False  # samples hold arrays, not geometry

    def __init__(self, cfg: ConfigLike, shapes: Mapping[str, ShapeSource] | None) -> None:
        self.cfg = load_config(cfg)
        self.camera = Camera(self.cfg.raster_params)
        self.style = Style(self.cfg, list(shapes or {}))
        shows_lights = not self.cfg.raster_params.disable_traffic_light_faces
        self._emitter = Emitter(self.camera, self.style, shapes or {}, shows_lights)
        self._made_canvas = None if self.style.uses_imagery else self._make_canvas(None)

    @abstractmethod
    def _load_imagery(self) -> Imagery: ...

    @property
    def canvas(self) -> Canvas:
        return self.prepare() if self._made_canvas is None else self._made_canvas

    def prepare(self) -> Canvas:
        """Loads the aerial image if the style has one, so that a bad file does not wait."""
        if self._made_canvas is None:
            self._made_canvas = self._make_canvas(self._load_imagery())
        return self._made_canvas

    def emit(self, views: Views) -> GeometryBatch:
        return self._emitter.emit(views, self.canvas)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # nothing in it changes, and l5kit's simulator copies it for every scene

    @property
    def channel_names(self) -> list[str]:
        """What each channel holds, such as "others.t-3" or "map.r"."""
        return list(self.style.names)

    @property
    def raster_size(self) -> Array:
        return np.array(self.cfg.raster_params.raster_size)

    @property
    def pixel_size(self) -> Array:
        return np.array(self.cfg.raster_params.pixel_size)

    @property
    def ego_center(self) -> Array:
        return np.array(self.cfg.raster_params.ego_center)

    @property
    def history_num_frames(self) -> int:
        """The config's or, if it has none, the oldest frame that is drawn."""
        history = self.cfg.model_params.history_num_frames
        return int(self.style.frames.max(initial=0)) if history is None else history

    def num_channels(self) -> int:
        return len(self.style.names)

    def to_rgb(
        self, in_im: Any, *, agent_color: Rgb = (0, 0, 1), ego_color: Rgb = (0, 1, 0)
    ) -> Array:
        """A contiguous HxWx3 uint8 picture of one HxWxC raster, drawn without mean and std."""
        return to_rgb(self.style, in_im, agent_color, ego_color)

    def draw(
        self,
        batch: Batch,
        device: Device | None = None,
        *,
        dtype: torch.dtype | None = None,
        out: torch.Tensor | None = None,
        scale: float = 1.0,
        mean: PerChannel = None,
        std: PerChannel = None,
        memory_format: torch.memory_format | None = None,
    ) -> torch.Tensor:
        """Draws a batch from `collate` as BxCxHxW. On CUDA this does not wait for the device.

        Args:
            device: Where to draw. By default, where `out` is, or else where the batch is.
            dtype: float32 (the default), float16 or bfloat16, from 0 to 1; uint8, from 0 to 255.
            out: Draw into this and not a new tensor. A shorter batch fills, and gives, `out[:B]`.
            scale: Draw the same view on this many times the pixels each way.
            mean, std: One number, or one for each channel. The result is (value - mean) / std.
            memory_format: torch.contiguous_format (the default) or torch.channels_last.
        """
        if torch.compiler.is_compiling() and not self._can_be_traced():
            draw = torch.compiler.disable(Renderer.draw)
            options = {"dtype": dtype, "out": out, "scale": scale, "mean": mean, "std": std}
            return draw(self, batch, device, memory_format=memory_format, **options)
        canvas = self.canvas
        return canvas.draw(
            batch,
            canvas.window(scale),
            device,
            dtype=dtype,
            out=out,
            mean=mean,
            std=std,
            memory_format=memory_format,
        )

    def _can_be_traced(self) -> bool:
        """False while `draw` would still have to read an aerial image."""
        canvas = self._made_canvas
        return (
            CAN_COMPILE
            and canvas is not None
            and (canvas.imagery is None or canvas.imagery.is_read)
        )

    def _make_canvas(self, imagery: Imagery | None) -> Canvas:
        width, height = self.camera.size_px.tolist()
        return Canvas(width, height, self.style.channels, imagery)
