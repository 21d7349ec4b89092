"""The few calls of the CUDA driver that torch does not offer, in the context that torch uses."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator
from ctypes import byref, c_char_p, c_int, c_void_p

# From cuda.h.
_MULTIPROCESSOR_COUNT, _CAPABILITY_MAJOR, _CAPABILITY_MINOR = 16, 75, 76
_STREAM_NON_BLOCKING = 1
_CAPTURE_MODE_RELAXED = 2


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(function: str, *arguments: object) -> None:
    """A Python int is passed as a C int, so every handle must be a c_void_p."""
    if status := getattr(_library(), function)(*arguments):
        name = c_char_p()
        _library().cuGetErrorName(status, byref(name))
        raise RuntimeError(f"{function} failed with {(name.value or b'%d' % status).decode()}")


def version() -> str:
    """The newest CUDA release that the driver knows."""
    number = c_int()
    _call("cuDriverGetVersion", byref(number))
    return f"{number.value // 1000}.{number.value % 1000 // 10}"


class Context:
    """A device's primary context."""

    def __init__(self, index: int) -> None:
        device, self._handle = c_int(), c_void_p()
        _call("cuInit", 0)
        _call("cuDeviceGet", byref(device), index)
        _call("cuDevicePrimaryCtxRetain", byref(self._handle), device)

        def attribute(which: int) -> int:
            value = c_int()
            _call("cuDeviceGetAttribute", byref(value), which, device)
            return value.value

        self.architecture = 10 * attribute(_CAPABILITY_MAJOR) + attribute(_CAPABILITY_MINOR)
        self.multiprocessors = attribute(_MULTIPROCESSOR_COUNT)

    def _call(self, function: str, *arguments: object) -> None:
        """A thread that has not used CUDA has no context, and any other may have another's."""
        _call("cuCtxPushCurrent_v2", self._handle)
        try:
            _call(function, *arguments)
        finally:
            _call("cuCtxPopCurrent_v2", byref(c_void_p()))

    def load(self, image: bytes, name: str) -> c_void_p:
        module, function = c_void_p(), c_void_p()
        self._call("cuModuleLoadData", byref(module), image)
        self._call("cuModuleGetFunction", byref(function), module, name.encode())
        return function

    def launch(
        self, function: c_void_p, blocks: int, threads: int, stream: int, argument: ctypes.Structure
    ) -> None:
        arguments = (c_void_p * 1)(ctypes.addressof(argument))
        sizes = (blocks, 1, 1, threads, 1, 1, 0)
        self._call("cuLaunchKernel", function, *sizes, c_void_p(stream), arguments, None)

    def is_capturing(self, stream: int) -> bool:
        status = c_int()
        self._call("cuStreamIsCapturing", c_void_p(stream), byref(status))
        return bool(status.value)

    @functools.cached_property
    def own_stream(self) -> int:
        """Nobody else has this one, as they might one from torch's pool."""
        stream = c_void_p()
        self._call("cuStreamCreate", byref(stream), _STREAM_NON_BLOCKING)
        return stream.value or 0

    def finish_own_stream(self) -> None:
        self._call("cuStreamSynchronize", c_void_p(self.own_stream))


primary_context = functools.cache(Context)


@contextlib.contextmanager
def outside_capture() -> Iterator[None]:
    """Allows what is done once, and is no part of a graph, while a graph is being captured."""
    mode = c_int(_CAPTURE_MODE_RELAXED)
    _call("cuThreadExchangeStreamCaptureMode", byref(mode))
    try:
        yield
    finally:
        _call("cuThreadExchangeStreamCaptureMode", byref(mode))
