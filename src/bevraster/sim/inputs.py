"""Checks the shapes, types and devices of a simulator's tensors, in code that can be traced."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from bevraster.kernels.checks import check_tensor

MOST_AGENTS = 65_534
MOST_POINTS = 1 << 20  # of one shape

_REAL = (torch.float32, torch.float64)
_WHOLE = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
_WORDS = {_REAL: "float32 or float64", _WHOLE: "integers", (torch.bool,): "bool"}


class Inputs(NamedTuple):
    boxes: torch.Tensor
    targets: torch.Tensor | None
    cameras: torch.Tensor | None
    valid: torch.Tensor | None
    map_index: torch.Tensor | None
    classes: torch.Tensor | None
    velocities: torch.Tensor | None
    lights: torch.Tensor | None


def check_inputs(given: Inputs, device: torch.device) -> tuple[int, int]:
    """Returns W and K."""
    worlds, frames, agents, _ = _check(
        "boxes", given.boxes, ("W", "T", "A", 5), _REAL, device
    ).shape
    if frames < 1:
        raise ValueError("boxes must hold at least the current frame, but T is 0")
    if agents > MOST_AGENTS:
        raise ValueError(f"boxes has {agents} agents in a world; the limit is {MOST_AGENTS}")
    if (given.targets is None) == (given.cameras is None):
        raise ValueError("give either targets (WxK indices of agents) or cameras (WxKx3 poses)")
    if given.targets is not None:
        views = _check("targets", given.targets, (worlds, "K"), _WHOLE, device).shape[1]
    else:
        views = _check("cameras", given.cameras, (worlds, "K", 3), _REAL, device).shape[1]
    for name, value, shape, dtypes in (
        ("valid", given.valid, (worlds, frames, agents), (torch.bool,)),
        ("map_index", given.map_index, (worlds,), _WHOLE),
        ("classes", given.classes, (worlds, agents), _WHOLE),
        ("velocities", given.velocities, (worlds, frames, agents, 2), _REAL),
        ("lights", given.lights, (worlds, "L"), _WHOLE),
    ):
        if value is not None:
            _check(name, value, shape, dtypes, device)
    return worlds, views


def check_shapes(
    given: Any, names: Mapping[str, str], worlds: int, views: int, device: torch.device
) -> list[torch.Tensor]:
    """In the order of `names`, which has a hint for each in case it is a misspelt element."""
    given = {} if given is None else given
    if not isinstance(given, Mapping):
        raise TypeError(f"shapes must be a dict of WxKxPx2 tensors, not {type(given).__name__}")
    for name in given:
        if name not in names:
            raise ValueError(f"shapes: no layer in the config draws a shape called {name!r}")
    shapes = []
    for name, hint in names.items():
        if name not in given:
            raise ValueError(f"shapes has no {name!r}, which the config's layers draw{hint}")
        shape = _check(f"shapes[{name!r}]", given[name], (worlds, views, "P", 2), _REAL, device)
        if shape.shape[2] > MOST_POINTS:
            raise ValueError(f"shapes[{name!r}] is over the limit of {MOST_POINTS} points")
        shapes.append(shape)
    return shapes


def _check(
    name: str,
    value: object,
    shape: tuple[int | str, ...],
    dtypes: tuple[torch.dtype, ...],
    device: torch.device,
) -> torch.Tensor:
    tensor = check_tensor(name, value, shape)
    if tensor.dtype not in dtypes:
        raise TypeError(f"{name} must be {_WORDS[dtypes]}, not {tensor.dtype}")
    if tensor.device != device:
        raise ValueError(f"{name} is on {tensor.device}, but the SimRasterizer is on {device}")
    return tensor
