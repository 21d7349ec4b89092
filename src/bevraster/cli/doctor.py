"""Reports what is installed, and checks that every back end draws the same bytes."""

import importlib.metadata
import itertools
import platform
from typing import Any

import click
import torch

from bevraster.cli.demo import scratch_root
from bevraster.configs.load import load_config
from bevraster.datasets.cache import cache_folder
from bevraster.datasets.collate import collate
from bevraster.datasets.lyft.datasets import EgoDataset
from bevraster.datasets.town.generate import generate_scene
from bevraster.kernels import _cpu, nvrtc
from bevraster.kernels.launch import resolve_device
from bevraster.kernels.output import DTYPES
from bevraster.rasterizers import GPURasterizer

_PACKAGES = ("bevraster", "torch", "numpy", "zarr", "protobuf", "cuda-bindings", "pyarrow", "l5kit")
_PRESETS = ("semantic", "satellite", "outline")


def _report(name: str, value: object) -> None:
    click.echo(f"{name:<14} {value}")


@click.command()
def doctor() -> None:
    """Print versions and devices, draw a batch on each back end, and compare the bytes."""
    _report("python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    for package in _PACKAGES:
        try:
            _report(package, importlib.metadata.version(package))
        except importlib.metadata.PackageNotFoundError:
            _report(package, "not installed")
    try:
        _report("NVRTC", "{}.{}".format(*nvrtc.version()))
    except ImportError as error:
        _report("NVRTC", error)
    _report("cache", cache_folder())

    batches = []
    with scratch_root() as root:
        scene = generate_scene(root, frames=30)
        for cfg in map(load_config, _PRESETS):
            rasterizer = GPURasterizer(cfg, root)
            samples = EgoDataset(cfg, scene, rasterizer).__getitems__([0, 12, 29])
            batches.append((rasterizer, collate(samples)))
    if not all(rasterizer.draw(batch, "cpu").any() for rasterizer, batch in batches):
        raise RuntimeError("the CPU back end drew nothing")
    code = "AVX2" if _cpu.has_avx2() else "portable code"
    _report("cpu", f"{code}, {torch.get_num_threads()} threads: drew {', '.join(_PRESETS)}")

    if not torch.cuda.is_available():
        built = "finds no device" if torch.version.cuda else "is built without CUDA"
        _report("cuda", f"not available, so not compared: torch {built}")
        return
    for index in range(torch.cuda.device_count()):
        device = resolve_device(index)
        count = compare_with_cpu(batches, device)
        _report(
            str(device), f"{torch.cuda.get_device_name(device)}: {count} batches equal the CPU's"
        )


def compare_with_cpu(batches: list[tuple[GPURasterizer, Any]], device: torch.device) -> int:
    layouts = (torch.contiguous_format, torch.channels_last)
    cases = list(itertools.product(batches, DTYPES, layouts))
    for (rasterizer, batch), dtype, layout in cases:
        ours, theirs = (
            rasterizer.draw(batch, place, dtype=dtype, memory_format=layout).cpu()
            for place in ("cpu", device)
        )
        if not torch.equal(ours, theirs):
            raise RuntimeError(
                f"{device} differs from the CPU in {int((ours != theirs).sum())} values of "
                f"{rasterizer.cfg.raster_params.map_type}, as {dtype}, {layout}"
            )
    return len(cases)
