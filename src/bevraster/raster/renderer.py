"""Turns views of scenes into geometry, and geometry into batches of rasters."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from bevraster.arrays import Array
from bevraster.configs.load import ConfigLike, load_config
from bevraster.kernels.devices import Device
from bevraster.kernels.operators import CAN_COMPILE
from bevraster.kernels.output import PerChannel
from bevraster.raster import _emit
from bevraster.raster.atlas import MAP_TABLES, Atlas, MapBuilder
from bevraster.raster.camera import Camera, invert_affine, poses
from bevraster.raster.canvas import Batch, Canvas
from bevraster.raster.geometry import GeometryBatch
from bevraster.raster.imagery import Imagery
from bevraster.raster.rgb import Rgb, to_rgb
from bevraster.raster.shapes import Shapes, ShapeSource
from bevraster.raster.style import Style
from bevraster.raster.views import EYE, Views

_NO_MAP = MapBuilder().build()


class Backdrops(NamedTuple):
    """What lies under scenes that bring no map of their own."""

    map: Mapping[str, Array] | None = None
    imagery: Imagery | None = None


class Renderer(ABC):
    """All of a rasterizer that is the same for every file format."""

    _draws_at_once = False  # samples hold arrays, not geometry
    _made_canvas: Canvas | None = None

    def __init__(self, cfg: ConfigLike, shapes: Mapping[str, ShapeSource] | None) -> None:
        self.cfg = load_config(cfg)
        self._camera = Camera(self.cfg.raster_params)
        self._style = Style(self.cfg, list(shapes or {}))
        self._shapes = [Shapes(name, source) for name, source in (shapes or {}).items()]

    @abstractmethod
    def _backdrops(self) -> Backdrops:
        """Loads, once, those that the style uses."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # nothing in it changes, and l5kit's simulator copies it for every scene

    @property
    def channel_names(self) -> list[str]:
        """What each channel holds, such as "others.t-3" or "map.r"."""
        return list(self._style.names)

    @property
    def raster_size(self) -> Array:
        return np.array(self.cfg.raster_params.raster_size)

    @property
    def pixel_size(self) -> Array:
        return np.array(self.cfg.raster_params.pixel_size)

    @property
    def ego_center(self) -> Array:
        return np.array(self.cfg.raster_params.ego_center)

    def num_channels(self) -> int:
        return len(self._style.names)

    def to_rgb(
        self, in_im: Any, *, agent_color: Rgb = (0, 0, 1), ego_color: Rgb = (0, 1, 0)
    ) -> Array:
        """A contiguous HxWx3 uint8 picture of one HxWxC raster, drawn without mean and std."""
        return to_rgb(self._style, in_im, agent_color, ego_color)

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
        canvas = self._canvas()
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
        return CAN_COMPILE and canvas is not None and (not canvas.imagery or canvas.imagery.is_read)

    def _canvas(self) -> Canvas:
        if self._made_canvas is None:
            imagery = self._backdrops().imagery if self._style.uses_imagery else None
            size = self.cfg.raster_params.raster_size
            self._made_canvas = Canvas(*size, self._style.channels, imagery)
        return self._made_canvas

    def _prepare(self, source: str, brings_maps: bool) -> None:
        """Raises now what would otherwise be raised in a worker."""
        if not brings_maps:
            self._backdrops()
        elif self._style.uses_imagery:
            raise ValueError(f"map_type or layers ask for satellite imagery; {source} has none")
        self._canvas()

    @np.errstate(invalid="ignore")  # the emitter skips what is not finite
    def _emit(self, views: Views) -> GeometryBatch:
        canvas, batch_size = self._canvas(), len(views.target)
        eyes, image_from_raster = self._eyes(views, canvas.imagery)
        atlas = views.atlas or Atlas.of_one_map(self._backdrops().map or _NO_MAP, batch_size)
        atlases = [atlas, *(shapes.atlas(views.keys, batch_size) for shapes in self._shapes)]
        lit_ranges = views.lit_ranges * (not self.cfg.raster_params.disable_traffic_light_faces)
        yaw_rad = np.ascontiguousarray(views.boxes["yaw"])
        tables = _emit.emit(
            canvas.width,
            canvas.height,
            eyes,
            [(*(one.tables[name] for name in MAP_TABLES), one.ranges) for one in atlases],
            self._style.strokes[views.source],
            views.lit,
            lit_ranges,
            self._style.rules,
            views.boxes,
            views.box_ranges,
            np.cos(yaw_rad),
            np.sin(yaw_rad),
        )
        return GeometryBatch(canvas, *tables, image_from_raster)

    def _eyes(self, views: Views, imagery: Imagery | None) -> tuple[Array, Array | None]:
        camera, change = self._camera, views.augmentation
        eyes = np.zeros(len(views.target), EYE)
        # l5kit's steps, to the last bit. A float32 sine and cosine do not make a true rotation,
        # so the pose is inverted as a general matrix.
        world_from_agent = poses(views.position_m, np.cos(views.yaw_rad), np.sin(views.yaw_rad))
        agent_from_world = np.linalg.inv(world_from_agent)
        plain = raster_from_world = camera.raster_from_agent @ agent_from_world
        centre = world_from_agent @ (camera.agent_from_raster @ camera.centre_px)
        eyes["centre"], eyes["radius"] = centre[:, :2], camera.radius_m

        if change is not None:
            if change.frame is not None:
                agent_from_world = change.frame @ agent_from_world
            raster_from_world = camera.raster_from_agent @ agent_from_world
            if change.frame is not None or change.zoom is not None:
                flat = raster_from_world if change.zoom is None else change.zoom @ raster_from_world
                world_from_raster = invert_affine(flat)
                eyes["centre"] = (world_from_raster @ camera.centre_px)[:, :2]
                diagonal = world_from_raster[:, :2, :2] @ camera.centre_px[:2]
                eyes["radius"] = np.hypot(diagonal[:, 0], diagonal[:, 1])
            raster_from_world = change.through_lens(raster_from_world)
            if change.dropout:
                eyes["dropout"] = change.dropout
                eyes["seed"] = change.random.integers(1 << 62, size=len(eyes))
        eyes["raster_from_world"] = raster_from_world
        eyes["agent_from_world"] = agent_from_world[:, :2, :2]
        eyes["target"] = views.target

        if imagery is None:
            return eyes, None
        centre[:, 2] = views.position_m[:, 2]
        image_from_raster = imagery.image_from_raster(camera, centre, views.yaw_rad)
        if change is not None:
            image_from_raster = image_from_raster @ plain @ np.linalg.inv(raster_from_world)
        return eyes, image_from_raster
