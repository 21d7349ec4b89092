"""Hands checked tensors to the back end of the output's device."""

import functools
from typing import NamedTuple

import torch

from bevraster.kernels import cpu, cuda
from bevraster.kernels.job import Job
from bevraster.kernels.tables import Tables, find_starts

Device = str | int | torch.device


class Channel(NamedTuple):
    background: int
    depth: int  # 1 or 3 in the first channel of a plane, 0 in the others
    imagery: int = 0  # 1, 2 or 3: starts as that colour of the image


class Window(NamedTuple):
    """A raster of this size, in which vertices are scaled and then moved by (-left, -top)."""

    width: int
    height: int
    scale_x: float = 1.0
    scale_y: float = 1.0
    left: int = 0
    top: int = 0


class Backdrop(NamedTuple):
    image: torch.Tensor  # HxWx4 uint8, RGBX
    image_from_raster: torch.Tensor  # Bx3x3 float64, from the window's pixels


def resolve_device(device: Device) -> torch.device:
    try:
        resolved = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    except (RuntimeError, TypeError):
        raise ValueError(f"device must be cpu or cuda, not {device!r}") from None
    if resolved.type == "cuda":
        return cuda.check_available(resolved)
    if resolved.type != "cpu":
        raise ValueError(f"device must be cpu or cuda, not {resolved}")
    return torch.device("cpu")


def best_device() -> torch.device:
    return resolve_device("cuda" if torch.cuda.is_available() else "cpu")


def fill(
    out: torch.Tensor,
    tables: Tables,
    channels: tuple[Channel, ...],
    levels: torch.Tensor,
    window: Window,
    backdrop: Backdrop | None = None,
) -> None:
    """Writes every element of `out`."""
    job = Job(scale_x=window.scale_x, scale_y=window.scale_y, left=window.left, top=window.top)
    inputs = {"channel": _to_table(channels), "levels": levels}
    if backdrop is not None:
        job.image_height, job.image_width = backdrop.image.shape[:2]
        inputs |= backdrop._asdict()
    _run(job, out, tables, inputs)


@functools.lru_cache(maxsize=16)
def _to_table(channels: tuple[Channel, ...]) -> torch.Tensor:
    return torch.tensor([(*one, 0) for one in channels], dtype=torch.uint8, device="cpu")


def overlay(out: torch.Tensor, tables: Tables) -> None:
    """Writes only the pixels under hard lines, whose vertices are whole pixels."""
    _run(Job(scale_x=1, scale_y=1, overlay=True), out, tables, {})


def _run(job: Job, out: torch.Tensor, tables: Tables, inputs: dict[str, torch.Tensor]) -> None:
    if not out.numel():
        return
    if tables.lines.device != tables.agents.device:
        tables = Tables(*(table.to(out.device) for table in tables))
    job.out = out.data_ptr()
    job.batch, job.channels, job.height, job.width = out.shape
    job.line_count, job.agent_count, job.vertex_count = map(len, tables)
    job.element_bytes = out.element_size()
    job.channels_last = not out.is_contiguous()
    inputs = {**inputs, **tables._asdict(), "starts": find_starts(tables, len(out))}
    inputs = {name: _addressable(tensor) for name, tensor in inputs.items()}
    (cuda if out.is_cuda else cpu).run(job, inputs, out.device)
    if not out.is_inference():
        # Lets autograd notice when a buffer that it saved has been drawn over.
        torch.autograd.graph.increment_version(out)


def _addressable(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.resolve_neg().contiguous()
    return tensor.clone() if tensor.data_ptr() % tensor.element_size() else tensor
