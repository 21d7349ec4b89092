"""SimRasterizer: many views of many worlds, from poses that are already tensors."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import torch

from bevraster.arrays import Array
from bevraster.configs.layers import AgentLayer
from bevraster.configs.load import ConfigLike, load_config
from bevraster.datasets.lyft.root import DataRoot
from bevraster.kernels import channels, output
from bevraster.kernels.devices import Device, best_device, resolve_device
from bevraster.kernels.operators import CAN_COMPILE
from bevraster.kernels.output import PerChannel, per_channel
from bevraster.raster.camera import Camera
from bevraster.raster.canvas import Canvas, check_memory_format, check_out
from bevraster.raster.rgb import Rgb, to_rgb
from bevraster.raster.style import ELEMENTS, Style
from bevraster.scenes.map import Map
from bevraster.scenes.tables import BoxFlag
from bevraster.sim.inputs import Inputs, check_inputs, check_shapes
from bevraster.sim.job import MOST_SHAPES, Worlds
from bevraster.sim.maps import Shares, lay_out
from bevraster.sim.operators import FIXED, Setup, draw_worlds


class SimRasterizer:
    """Draws what a dataset would, from a simulator's tensors and without leaving their device.

    Args:
        cfg: A config, an l5kit dict, or what `load_config` takes.
        maps: A `Map` or a list of them, with None for no map. They are uploaded once.
        device: By default, CUDA if torch finds it, and else the CPU.
        root: Lyft's data root, which only a satellite layer needs, for its aerial image.
    """

    def __init__(
        self,
        cfg: ConfigLike,
        maps: Map | Iterable[Map | None] | None,
        device: Device | None = None,
        *,
        root: Any = None,
    ) -> None:
        self.cfg = load_config(cfg)
        self.device = best_device() if device is None else resolve_device(device)
        roads, params = _read_maps(maps), self.cfg.raster_params
        camera, self._shape_hints = Camera(params), self._find_shapes()
        style = self._style = Style(self.cfg, list(self._shape_hints))
        imagery = DataRoot(root, params).load_imagery() if style.uses_imagery else None
        width, height = camera.size_px.tolist()
        self._canvas = Canvas(width, height, style.channels, imagery)
        self._lane_counts = sorted({road.lane_count for road in roads})
        self._map_count, self._shows_lights = len(roads), not params.disable_traffic_light_faces
        self._needs_velocities = bool(style.rules["value"].any())

        tables, shares = lay_out(roads, style, camera.radius_m)
        tables["strokes"], tables["rules"] = style.strokes, style.rules.copy()
        tables["rules"]["frame"] = style.frames[style.rules["frame"]]
        self._setup = Setup(
            [_upload(tables[name], self.device) for name in FIXED],
            bytes(self._make_job(camera, shares)).hex(),
            int(np.count_nonzero(style.rules["roles"] & int(BoxFlag.AS_OTHER))),
            [int((style.strokes["map"] == 1 + i).sum()) for i in range(len(self._shape_hints))],
            channels.to_text(style.channels),
            None if imagery is None else imagery.pixels(),
            *(None, None, 1.0, 1.0),
        )

    def _find_shapes(self) -> dict[str, str]:
        """The elements that maps lack, each with a hint for when it is not given."""
        layers = [layer for layer in self.cfg.layers if not isinstance(layer, AgentLayer)]
        names = {one.element: "" for layer in layers for one in layer.draw}
        names = {name: hint for name, hint in names.items() if name not in ELEMENTS}
        if len(names) > MOST_SHAPES:
            raise ValueError(f"the layers draw {len(names)} shapes; the limit is {MOST_SHAPES}")
        for name in names:
            for element in difflib.get_close_matches(name, ELEMENTS, n=1):
                names[name] = f"; did you mean the map's {element!r}?"
        return names

    def _make_job(self, camera: Camera, shares: Shares) -> Worlds:
        job = Worlds(radius=camera.radius_m, map_count=self._map_count)
        job.raster_from_agent[:] = camera.raster_from_agent[:2].ravel()
        job.centre_in_agent[:] = (camera.agent_from_raster @ camera.centre_px)[:2]
        job.width, job.height = self._canvas.width, self._canvas.height
        job.stroke_count, job.rule_count = len(self._style.strokes), len(self._style.rules)
        job.hit_share, job.line_share, job.vertex_share = shares
        if self._canvas.imagery is not None:
            image_from_world, job.square, turned = self._canvas.imagery.placing(camera)
            job.image_from_world[:] = image_from_world[:, [0, 1, 3]].ravel()  # at a height of 0
            job.turned_from_raster[:] = turned[:2].ravel()
        return job

    @property
    def channel_names(self) -> list[str]:
        """What each channel holds, such as "others.t-3" or "map.r"."""
        return list(self._style.names)

    def num_channels(self) -> int:
        return len(self._style.names)

    def to_rgb(
        self, in_im: Any, *, agent_color: Rgb = (0, 0, 1), ego_color: Rgb = (0, 1, 0)
    ) -> Array:
        """A contiguous HxWx3 uint8 picture of one HxWxC raster, drawn without mean and std."""
        return to_rgb(self._style, in_im, agent_color, ego_color)

    def draw(
        self,
        boxes: torch.Tensor,
        targets: torch.Tensor | None = None,
        *,
        cameras: torch.Tensor | None = None,
        valid: torch.Tensor | None = None,
        map_index: torch.Tensor | None = None,
        classes: torch.Tensor | None = None,
        velocities: torch.Tensor | None = None,
        lights: torch.Tensor | None = None,
        shapes: Mapping[str, torch.Tensor] | None = None,
        dtype: torch.dtype | None = None,
        out: torch.Tensor | None = None,
        scale: float = 1.0,
        mean: PerChannel = None,
        std: PerChannel = None,
        memory_format: torch.memory_format | None = None,
    ) -> torch.Tensor:
        """K views in each of W worlds, as WxKxCxHxW. On CUDA this does not wait for the device.

        A view with no valid pose or map is background, and a box that is not finite is skipped.
        The arguments from `dtype` on are those of `GPURasterizer.draw`.

        Args:
            boxes: WxTxAx5: x, y, yaw, length and width of A agents, in T frames, newest first.
            targets: WxK indices into A: a view from each of those agents.
            cameras: WxKx3 poses (x, y, yaw), in place of `targets`.
            valid: WxTxA. By default, all are.
            map_index: W indices into the maps. By default the only map, or world i has map i.
            classes: WxA: vehicle (0, the default), cyclist (1), pedestrian (2) or other (3).
            velocities: WxTxAx2, in the world's axes, for layers that draw them.
            lights: WxL: for each of a map's lanes, none (0), green (1), yellow (2) or red (3).
            shapes: For each element of the layers that maps lack, WxKxPx2 points. NaN parts lines.
        """
        given = Inputs(boxes, targets, cameras, valid, map_index, classes, velocities, lights)
        worlds, views = check_inputs(given, self.device)
        given = self._check_against_config(given, worlds)
        listed = check_shapes(shapes, self._shape_hints, worlds, views, self.device)
        window = self._canvas.window(scale)
        shape = [worlds, views, self.num_channels(), window.height, window.width]
        check_memory_format(memory_format)
        if out is None:
            out = self._allocate(shape, torch.float32 if dtype is None else dtype, memory_format)
        else:
            out = check_out(out, shape, self.device, dtype, memory_format)
        options = per_channel("mean", mean), per_channel("std", std), window.scale_x, window.scale_y
        draw = draw_worlds if CAN_COMPILE else torch.compiler.disable(draw_worlds)
        draw(out, *given, listed, *self._setup[: -len(options)], *options)
        return out

    def _check_against_config(self, given: Inputs, worlds: int) -> Inputs:
        if given.map_index is None and self._map_count != 1 and self._map_count != worlds:
            raise ValueError(f"map_index is needed: {worlds} worlds share {self._map_count} maps")
        if given.velocities is None and self._needs_velocities:
            raise ValueError("velocities are needed: a layer's `value` is a velocity or the speed")
        if given.lights is not None:
            lanes, most = given.lights.shape[1], self._lane_counts[-1]
            if lanes < most and not any(lanes == count for count in self._lane_counts):
                raise ValueError(f"lights must have a column for each of {most} lanes, not {lanes}")
        return given if self._shows_lights else Inputs(*given[:-1], None)

    def _allocate(
        self, shape: list[int], dtype: torch.dtype, memory_format: torch.memory_format | None
    ) -> torch.Tensor:
        flat, layout = [shape[0] * shape[1], *shape[2:]], memory_format or torch.contiguous_format
        if not torch.compiler.is_compiling():
            return output.allocate(flat, dtype, self.device, layout).view(shape)
        output.check_dtype("draw", dtype)
        return torch.empty(flat, dtype=dtype, device=self.device, memory_format=layout).view(shape)


def _read_maps(given: Any) -> list[Map]:
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not listed:
        raise ValueError("maps must hold at least one Map; give None to draw no map")
    for number, road in enumerate(listed):
        if road is not None and not isinstance(road, Map):
            raise TypeError(f"maps[{number}] must be a bevraster.Map, not {type(road).__name__}")
    empty = Map()
    return [empty if road is None else road for road in listed]


def _upload(table: Array, device: torch.device) -> torch.Tensor:
    memory = torch.empty(table.nbytes, dtype=torch.uint8, device="cpu")
    memory.numpy()[:] = np.ascontiguousarray(table).view(np.uint8)
    return memory.to(device)
