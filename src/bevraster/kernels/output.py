"""The tensor that is drawn into: its limits, its memory and the values that bytes become."""

import functools
import math
import weakref
from collections import deque
from collections.abc import Sequence

import numpy as np
import torch

from bevraster.kernels.tables import check_tensor

MAX_SIDE = 8192
MAX_CHANNELS = 1024
MAX_BATCH_SIZE = 1 << 20
MAX_BATCH_BYTES = 64 << 30
DTYPES = (torch.float32, torch.float16, torch.bfloat16, torch.uint8)

_ALIGNMENT = 64
_spare_blocks: deque[np.ndarray] = deque(maxlen=2)

Shape = tuple[int, int, int, int]
PerChannel = float | Sequence[float] | torch.Tensor | None


def check_format(name: str, shape: Sequence[int], dtype: torch.dtype) -> None:
    if dtype not in DTYPES:
        raise TypeError(f"{name}: dtype must be float32, float16, bfloat16 or uint8, not {dtype}")
    limits = (MAX_BATCH_SIZE, MAX_CHANNELS, MAX_SIDE, MAX_SIDE)
    names = ("batch size", "channels", "height", "width")
    for what, size, limit in zip(names, shape, limits, strict=True):
        if size > limit:
            raise ValueError(f"{name}: {what} {size} is over the limit of {limit}")
    size = math.prod(shape) * dtype.itemsize
    if size > MAX_BATCH_BYTES:
        raise ValueError(
            f"{name}: a batch of shape {tuple(shape)} takes {size / 2**30:.0f} GiB, over the limit "
            f"of {MAX_BATCH_BYTES >> 30} GiB; lower the batch size or raster_size"
        )


def check_target(name: str, target: object, shape: tuple[int | str, ...]) -> torch.Tensor:
    """Refuses a tensor that cannot safely be written through its address."""
    tensor = check_tensor(name, target, shape)
    check_format(name, tensor.shape, tensor.dtype)
    if not (tensor.is_contiguous() or tensor.is_contiguous(memory_format=torch.channels_last)):
        raise ValueError(
            f"{name} must be contiguous or channels-last, but has strides {tensor.stride()}"
        )
    if tensor.requires_grad:
        raise ValueError(f"{name} must not require grad: drawing is not differentiable")
    if tensor.is_neg() or tensor.data_ptr() % tensor.element_size():
        raise ValueError(f"{name} is a negated or misaligned view; pass a clone of it")
    return tensor


def allocate(
    shape: Shape, dtype: torch.dtype, device: torch.device, memory_format: torch.memory_format
) -> torch.Tensor:
    check_format("draw", shape, dtype)
    if memory_format not in (torch.contiguous_format, torch.channels_last):
        raise ValueError(
            "memory_format must be torch.contiguous_format or torch.channels_last, "
            f"not {memory_format}"
        )
    if device.type == "cuda" or not math.prod(shape):
        return torch.empty(shape, dtype=dtype, device=device, memory_format=memory_format)
    layout = torch.empty(shape, dtype=dtype, device="meta", memory_format=memory_format)
    storage = torch.from_numpy(_host_memory(layout.nbytes)).untyped_storage()
    return torch.empty(0, dtype=dtype, device="cpu").set_(storage, 0, shape, layout.stride())


def _host_memory(size: int) -> np.ndarray:
    """Bytes that no live tensor uses, aligned to a cache line.

    Faulting in a fresh batch costs several times more than drawing it. So, as torch does on CUDA,
    the memory of a batch is used again once the last view of it is gone.
    """
    try:
        block = _spare_blocks.pop()
    except IndexError:
        block = None
    if block is None or len(block) != size + _ALIGNMENT:
        block = np.empty(size + _ALIGNMENT, np.uint8)  # NumPy asks for huge pages
    skipped = -block.ctypes.data % _ALIGNMENT
    lent = block[skipped : skipped + size]
    weakref.finalize(lent, _spare_blocks.append, block)
    return lent


def to_bits(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Each value as `dtype` stores it, in the low bits of an int32."""
    if dtype == torch.uint8:
        return values.to(dtype).int()
    if dtype == torch.float32:
        return values.to(dtype).view(torch.int32)
    return values.to(dtype).view(torch.int16).int() & 0xFFFF


def make_levels(
    channels: int, dtype: torch.dtype, mean: PerChannel, std: PerChannel
) -> torch.Tensor:
    """channels x 256: the output's bits for each byte value.

    Torch does the arithmetic once, here, so that both back ends give its exact results.
    """
    if dtype == torch.uint8 and (mean is not None or std is not None):
        raise ValueError("mean and std need a floating-point dtype, not uint8")
    means = (0.0,) * channels if mean is None else _per_channel("mean", mean, channels)
    stds = (1.0,) * channels if std is None else _per_channel("std", std, channels)
    if 0 in stds:
        raise ValueError("std must not be zero")
    return _levels(dtype, means, stds)


def _per_channel(name: str, given: PerChannel, channels: int) -> tuple[float, ...]:
    try:
        values = torch.as_tensor(given, dtype=torch.float32, device="cpu").flatten().tolist()
    except (TypeError, ValueError, RuntimeError):
        raise TypeError(f"{name} must be a number or one for each channel, not {given!r}") from None
    if len(values) not in (1, channels):
        raise ValueError(f"{name} has {len(values)} values, for {channels} channels")
    if not all(map(math.isfinite, values)):
        raise ValueError(f"{name} must be finite")
    return tuple(values) * (channels // len(values))


@functools.lru_cache(maxsize=16)
def _levels(dtype: torch.dtype, means: tuple[float, ...], stds: tuple[float, ...]) -> torch.Tensor:
    values = torch.arange(256, dtype=torch.float32, device="cpu").repeat(len(means), 1)
    if dtype != torch.uint8:
        mean, std = values.new_tensor([means, stds])[..., None]
        values = (values / 255 - mean) / std
    return to_bits(values, dtype)
