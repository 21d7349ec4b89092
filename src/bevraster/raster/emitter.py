"""Turns views of scenes into geometry: the part of a renderer that runs in the workers."""

from collections.abc import Mapping

import numpy as np

from bevraster.arrays import Array
from bevraster.raster import _emit
from bevraster.raster.camera import Camera, invert_affine, poses
from bevraster.raster.canvas import Canvas
from bevraster.raster.geometry import GeometryBatch
from bevraster.raster.imagery import Imagery
from bevraster.raster.shapes import Shapes, ShapeSource
from bevraster.raster.style import Style
from bevraster.raster.views import Views

VIEWPOINT = np.dtype(
    [
        ("raster_from_world", "f8", (3, 3)),
        ("agent_from_world", "f8", (2, 2)),
        ("centre", "f8", 2),
        ("radius", "f8"),
        ("dropout", "f8"),
        ("seed", "u8"),
        ("target", "i4"),
        ("format", "i4"),
    ]
)


class Emitter:
    def __init__(
        self, camera: Camera, style: Style, shapes: Mapping[str, ShapeSource], shows_lights: bool
    ) -> None:
        self._camera, self._style, self._shows_lights = camera, style, shows_lights
        self._shapes = [Shapes(name, source) for name, source in shapes.items()]

    @np.errstate(invalid="ignore")  # the emitter skips what is not finite
    def emit(self, views: Views, canvas: Canvas) -> GeometryBatch:
        viewpoints, image_from_raster = self._viewpoints(views, canvas.imagery)
        shapes = (one.for_batch(views.keys, len(viewpoints)) for one in self._shapes)
        yaw_rad = np.ascontiguousarray(views.boxes["yaw"])
        tables = _emit.emit(
            canvas.width,
            canvas.height,
            viewpoints,
            [maps.arrays() for maps in (views.maps, *shapes)],
            self._style.strokes,
            views.signals,
            views.signal_ranges * self._shows_lights,
            self._style.rules,
            views.boxes,
            views.box_ranges,
            np.cos(yaw_rad),
            np.sin(yaw_rad),
        )
        return GeometryBatch(canvas, *tables, image_from_raster)

    def _viewpoints(self, views: Views, imagery: Imagery | None) -> tuple[Array, Array | None]:
        camera, drawn = self._camera, views.augmentation
        viewpoints = np.zeros(len(views.target), VIEWPOINT)
        # l5kit's steps, to the last bit. A float32 sine and cosine do not make a true rotation,
        # so the pose is inverted as a general matrix.
        world_from_agent = poses(views.position_m, views.heading.real, views.heading.imag)
        agent_from_world = np.linalg.inv(world_from_agent)
        plain = raster_from_world = camera.raster_from_agent @ agent_from_world
        centre = world_from_agent @ (camera.agent_from_raster @ camera.centre_px)
        viewpoints["centre"], viewpoints["radius"] = centre[:, :2], camera.radius_m

        if drawn is not None:
            if drawn.frame is not None:
                agent_from_world = drawn.frame @ agent_from_world
            raster_from_world = camera.raster_from_agent @ agent_from_world
            if drawn.frame is not None or drawn.zoom is not None:
                flat = raster_from_world if drawn.zoom is None else drawn.zoom @ raster_from_world
                world_from_raster = invert_affine(flat)
                viewpoints["centre"] = (world_from_raster @ camera.centre_px)[:, :2]
                diagonal = world_from_raster[:, :2, :2] @ camera.centre_px[:2]
                viewpoints["radius"] = np.hypot(diagonal[:, 0], diagonal[:, 1])
            raster_from_world = drawn.through_lens(raster_from_world)
            if drawn.dropout:
                viewpoints["dropout"], viewpoints["seed"] = drawn.dropout, drawn.dropout_seeds
        viewpoints["raster_from_world"] = raster_from_world
        viewpoints["agent_from_world"] = agent_from_world[:, :2, :2]
        viewpoints["target"], viewpoints["format"] = views.target, views.formats

        if imagery is None:
            return viewpoints, None
        centre[:, 2] = views.position_m[:, 2]
        image_from_raster = imagery.image_from_raster(camera, centre, views.heading)
        if drawn is not None:
            image_from_raster = image_from_raster @ plain @ np.linalg.inv(raster_from_world)
        return viewpoints, image_from_raster
