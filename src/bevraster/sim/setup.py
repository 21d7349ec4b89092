"""What one raster needs on the device before any call."""

from collections.abc import Sequence

import numpy as np
import torch

from bevraster.arrays import Array
from bevraster.kernels import channels
from bevraster.raster.camera import Camera
from bevraster.raster.imagery import Imagery
from bevraster.raster.strokes import BAND_POINTS
from bevraster.raster.style import Style
from bevraster.scenes.map import Map
from bevraster.scenes.tables import BoxFlag
from bevraster.sim.job import Worlds
from bevraster.sim.maps import lay_out
from bevraster.sim.operators import FIXED, Setup


def make_setup(
    style: Style,
    frames: Array,
    shape_count: int,
    camera: Camera,
    maps: Sequence[Map],
    imagery: Imagery | None,
    device: torch.device,
) -> Setup:
    """`frames` are those that the style's rules hold places in."""
    job = _make_job(style, camera, imagery)
    tables, shares = lay_out(maps, style, job.radius)
    job.map_count, job.hit_share, job.line_share, job.vertex_share = len(maps), *shares
    tables["strokes"], tables["rules"] = style.strokes, style.rules.copy()
    tables["rules"]["frame"] = frames[style.rules["frame"]]
    rows_for_a_point = 1 + BAND_POINTS * (style.strokes["half_width"] > 0)
    return Setup(
        [_upload(tables[name], device) for name in FIXED],
        bytes(job).hex(),
        int(np.count_nonzero(style.rules["roles"] & int(BoxFlag.AS_OTHER))),
        [int(rows_for_a_point[style.strokes["map"] == 1 + i].sum()) for i in range(shape_count)],
        channels.to_text(style.channels),
        None if imagery is None else imagery.pixels(),
        *(None, None, 1.0, 1.0),
    )


def _make_job(style: Style, camera: Camera, imagery: Imagery | None) -> Worlds:
    job = Worlds(radius=camera.radius_m + style.padding_m, padding=style.padding_m)
    job.raster_from_agent[:] = camera.raster_from_agent[:2].ravel()
    job.centre_in_agent[:] = (camera.agent_from_raster @ camera.centre_px)[:2]
    job.width, job.height = camera.size_px.tolist()
    job.stroke_count, job.rule_count = len(style.strokes), len(style.rules)
    if imagery is not None:
        image_from_world, job.square, turned = imagery.placing(camera)
        job.image_from_world[:] = image_from_world[:, [0, 1, 3]].ravel()  # at a height of 0
        job.turned_from_raster[:] = turned[:2].ravel()
    return job


def _upload(table: Array, device: torch.device) -> torch.Tensor:
    memory = torch.empty(table.nbytes, dtype=torch.uint8, device="cpu")
    memory.numpy()[:] = np.ascontiguousarray(table).view(np.uint8)
    return memory.to(device)
