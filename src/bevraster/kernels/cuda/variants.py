"""The kernel is compiled for one kind of output at a time, and each result is kept on disk."""

import contextlib
import hashlib
import uuid
import warnings
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from bevraster.folders import FOLDER_VARIABLE, cache_folder
from bevraster.kernels.cuda import nvrtc
from bevraster.kernels.job import Job

_DIGEST_BYTES = hashlib.sha256().digest_size


class Variant(NamedTuple):
    element_bytes: int
    channels_last: bool = False
    overlay: bool = False  # for either layout

    @classmethod
    def of(cls, job: Job) -> "Variant":
        return cls(
            job.element_bytes, bool(job.channels_last and not job.overlay), bool(job.overlay)
        )

    def options(self) -> list[str]:
        values = zip(("BYTES", "LAST", "OVERLAY"), self, strict=True)
        return ["--std=c++17", "--fmad=false", *(f"-D{name}={int(n)}" for name, n in values)]


def compile_variant(
    compiler: nvrtc.Nvrtc, variant: Variant, architecture: int, extra_options: Sequence[str] = ()
) -> nvrtc.Compiled:
    return compiler.compile(_sources(), architecture, [*variant.options(), *extra_options])


def cached_image(variant: Variant, architecture: int) -> bytes:
    """What the driver loads. Its file starts with its digest, so a damaged one is made again."""
    compiler = nvrtc.for_torch()
    recipe = repr((compiler.version, variant.options(), _sources())).encode()
    file = (
        cache_folder() / "kernels" / f"sm{architecture}-{hashlib.sha256(recipe).hexdigest()[:24]}"
    )
    with contextlib.suppress(OSError):
        stored = file.read_bytes()
        if stored[:_DIGEST_BYTES] == hashlib.sha256(stored[_DIGEST_BYTES:]).digest():
            return stored[_DIGEST_BYTES:]
    image = compile_variant(compiler, variant, architecture).image
    _save(file, hashlib.sha256(image).digest() + image)
    return image


def _sources() -> dict[str, bytes]:
    kernels = resources.files("bevraster.kernels")
    files = [file for folder in (kernels, kernels / "cuda") for file in folder.iterdir()]
    headers = {file.name: file.read_bytes() for file in files if file.name.endswith(".h")}
    return {"draw.cu": (kernels / "cuda" / "draw.cu").read_bytes(), **dict(sorted(headers.items()))}


def _save(file: Path, content: bytes) -> None:
    """Ranks may do this at once, so each writes under a name of its own."""
    partial = file.with_suffix(f".{uuid.uuid4().hex}.partial")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(file)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        warnings.warn(
            f"cannot keep the compiled kernel in {file.parent}: {error.strerror or error}. Every "
            f"run will compile it again, unless {FOLDER_VARIABLE} names a writable folder",
            stacklevel=1,
        )
