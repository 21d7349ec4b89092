"""Compiles draw.cu. This needs NVRTC, but neither a driver nor a GPU."""

import importlib
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

_HEADERS = ("cuda_fold.h", "cuda_output.h", "cuda_tile.h", "job.h", "rules.h")
_INSTALL_HINT = 'install the `cuda` extra: pip install ".[cuda]" in the bevraster checkout'


class Compiled(NamedTuple):
    image: bytes
    log: str


def bindings(name: str) -> Any:
    try:
        return importlib.import_module(f"cuda.bindings.{name}")
    except ImportError as error:
        raise ImportError(f"Drawing on CUDA needs cuda-bindings; {_INSTALL_HINT}") from error


def call(module: Any, function: str, *arguments: object) -> Any:
    """Calls a function of cuda.bindings, checks its status and returns the rest."""
    status, *results = getattr(module, function)(*arguments)
    if int(status):
        raise RuntimeError(f"{function} failed with {status.name}")
    return results[0] if len(results) == 1 else results


def version() -> tuple[int, int]:
    try:
        major, minor = call(bindings("nvrtc"), "nvrtcVersion")
    except (RuntimeError, OSError) as error:
        raise ImportError(f"Drawing on CUDA needs the NVRTC library; {_INSTALL_HINT}") from error
    return major, minor


def compile_kernel(architecture: int, extra_options: Sequence[str] = ()) -> Compiled:
    """A cubin for a compute capability such as 90, or PTX if this NVRTC does not know it."""
    nvrtc, release = bindings("nvrtc"), version()
    known = call(nvrtc, "nvrtcGetSupportedArchs")
    if architecture < min(known):
        raise RuntimeError(
            f"NVRTC {release[0]}.{release[1]} needs a GPU of sm_{min(known)} or later, "
            f"not sm_{architecture}"
        )
    nearest = max(number for number in known if number <= architecture)
    kind, target = ("CUBIN", "sm") if nearest == architecture else ("PTX", "compute")
    options = [f"--gpu-architecture={target}_{nearest}", "--std=c++17", "--fmad=false"]
    encoded = [option.encode() for option in (*options, *extra_options)]

    folder = resources.files("bevraster.kernels")
    source, *headers = (folder.joinpath(name).read_bytes() for name in ("draw.cu", *_HEADERS))
    names = [name.encode() for name in _HEADERS]
    program = call(nvrtc, "nvrtcCreateProgram", source, b"draw.cu", len(names), headers, names)

    def fetch(what: str) -> bytes:
        buffer = bytearray(call(nvrtc, f"nvrtcGet{what}Size", program))
        call(nvrtc, f"nvrtcGet{what}", program, buffer)
        return bytes(buffer)

    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(encoded), encoded)
        log = fetch("ProgramLog").decode(errors="replace").strip("\0 \n")
        if int(status):
            raise RuntimeError(f"NVRTC could not compile the kernel ({status.name}):\n{log}")
        return Compiled(fetch(kind), log)
    finally:
        call(nvrtc, "nvrtcDestroyProgram", program)
