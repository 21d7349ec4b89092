"""Runs a job on a CUDA device, on torch's current stream, without waiting for it."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import torch

from bevraster.kernels import nvrtc
from bevraster.kernels.job import Inputs, Job

# As in cuda_tile.h.
TILE_WIDTH, TILE_HEIGHT, TILE_CHANNELS, THREADS = 32, 16, 32, 128


def check_available(device: torch.device) -> torch.device:
    """Returns the device with its index filled in, or says why it cannot draw."""
    if torch.version.cuda is None:
        raise RuntimeError(
            f"device={device} was asked for, but torch {torch.__version__} is built without CUDA; "
            "install a CUDA build, or draw with device='cpu'"
        )
    if not torch.cuda.is_available():
        raise RuntimeError(
            f"device={device} was asked for, but torch finds no CUDA device or driver; "
            "run `bevraster doctor`, or draw with device='cpu'"
        )
    index = torch.cuda.current_device() if device.index is None else device.index
    if index >= torch.cuda.device_count():
        raise RuntimeError(
            f"device={device} was asked for, but there are {torch.cuda.device_count()} CUDA devices"
        )
    nvrtc.version()
    return torch.device("cuda", index)


def run(job: Job, inputs: Inputs, device: torch.device) -> None:
    # Torch reuses this memory only for later work on the same stream, so it may be freed on return.
    on_device = _upload(inputs, device)
    for name, tensor in on_device.items():
        setattr(job, name, tensor.data_ptr())
    blocks = job.batch
    for size, tile in (
        (job.width, TILE_WIDTH),
        (job.height, TILE_HEIGHT),
        (job.channels, TILE_CHANNELS),
    ):
        blocks *= -(-size // tile)
    stream = torch.cuda.current_stream(device)
    context, function = _load(stream.device_index)
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(job))
    with _pushed(context):
        _driver(
            "cuLaunchKernel",
            function,
            *(blocks, 1, 1),
            *(THREADS, 1, 1),
            0,
            stream.cuda_stream,
            ctypes.addressof(parameters),
            0,
        )


def _upload(inputs: Inputs, device: torch.device) -> Inputs:
    """Sends whatever is on the host in one copy, from pinned memory."""
    places: dict[str, slice] = {}
    size = 0
    for name, tensor in inputs.items():
        if not tensor.is_cuda and tensor.numel():
            places[name] = slice(size, size + tensor.nbytes)
            size += -(-tensor.nbytes // 16) * 16
    packed = _pinned_bytes(size)
    for name, place in places.items():
        packed[place] = inputs[name].view(-1).view(torch.uint8)
    packed = packed.to(device, non_blocking=True)
    return {
        name: packed[places[name]] if name in places else tensor.to(device, non_blocking=True)
        for name, tensor in inputs.items()
    }


def _pinned_bytes(size: int) -> torch.Tensor:
    return torch.empty(size, dtype=torch.uint8, device="cpu", pin_memory=True)


def _driver(function: str, *arguments: object) -> Any:
    return nvrtc.call(nvrtc.bindings("driver"), function, *arguments)


@contextlib.contextmanager
def _pushed(context: Any) -> Iterator[None]:
    """A thread that has not used CUDA has no context, and any other may have another device's."""
    _driver("cuCtxPushCurrent", context)
    try:
        yield
    finally:
        _driver("cuCtxPopCurrent")


@functools.cache
def _load(index: int) -> tuple[Any, Any]:
    """The device's primary context, which is the one torch uses, and the kernel loaded in it."""
    attributes = nvrtc.bindings("driver").CUdevice_attribute
    _driver("cuInit", 0)
    device = _driver("cuDeviceGet", index)
    major, minor = (
        _driver("cuDeviceGetAttribute", attribute, device)
        for attribute in (
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    image = nvrtc.compile_kernel(10 * major + minor).image
    context = _driver("cuDevicePrimaryCtxRetain", device)
    with _pushed(context):
        module = _driver("cuModuleLoadData", image)
        return context, _driver("cuModuleGetFunction", module, b"draw")
