"""The CUDA kernel: its time where there is a GPU, and what can be known of it without one."""

import re
import time
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.setting import Setting
from benchmarks.timing import Row, Work, duration, race
from bevraster.kernels import cuda, nvrtc

_SAMPLES = 256


def kernel(s: Setting) -> Iterator[Row]:
    batch = s.batch(size=_SAMPLES)
    yield from _time(s, batch)
    for architecture in (75, 80, 90, 120):
        log = nvrtc.compile_kernel(architecture, ["--ptxas-options=-v"]).log
        registers, shared, spilled = (
            int(re.findall(rf"(\d+) {what}", log)[0])
            for what in ("registers", "bytes smem", "bytes spill stores")
        )
        detail = f"{shared:,} B shared, {spilled} B spilled"
        yield Row(f"Kernel compiled for sm_{architecture}", f"{registers} registers", detail)

    lines, agents = batch["lines"].numpy(), batch["agents"].numpy()
    corners = agents[:, 5:].reshape(-1, 4, 2)
    samples = np.concatenate([lines[:, 0], agents[:, 0]])
    low = np.concatenate([lines[:, 7:9], corners.min(axis=1)]) // 512 - 2
    high = np.concatenate([lines[:, 9:], corners.max(axis=1)]) // 512 + (3, 4)
    segments = np.concatenate([lines[:, 6] - (lines[:, 2] == 0), np.full(len(agents), 4)])
    tile = np.array([cuda.TILE_WIDTH, cuda.TILE_HEIGHT])
    tiles = np.array(list(np.ndindex(*-(-s.rasterizer.raster_size // tile)))) * tile
    touched = [((low < corner + tile) & (high >= corner)).all(axis=1) for corner in tiles]
    for name, weights in (("Contours", np.ones(len(samples))), ("Their segments", segments)):
        counts = np.array([np.bincount(samples[t], weights[t], _SAMPLES) for t in touched])
        yield Row(
            f"{name}, for a tile", f"{counts.mean():.0f} on average", f"{counts.max():.0f} at most"
        )


def _time(s: Setting, batch: dict[str, torch.Tensor]) -> Iterator[Row]:
    measure = f"GPU, drawing {_SAMPLES} samples"
    if not torch.cuda.is_available():
        yield Row(measure, "not measured", "no GPU", "2x `fill_` at most")
        return
    on_device = {key: value.cuda() for key, value in batch.items()}
    out = s.rasterizer.draw(on_device)

    def clock() -> float:
        torch.cuda.synchronize()
        return time.perf_counter()

    runs = {
        "fill": lambda: out.fill_(1),
        "draw": lambda: s.rasterizer.draw(on_device, out=out),
        "copy": lambda: s.rasterizer.draw(batch, out=out),
    }
    t = race({name: Work(run, repeats=20) for name, run in runs.items()}, s.rounds, clock)
    measure += f" on {torch.cuda.get_device_name()}"
    for name, text, target in (("draw", "", "2x `fill_` at most"), ("copy", ", from the host", "")):
        yield Row(measure + text, duration(t[name]), f"{t[name] / t['fill']:.2f}x `fill_`", target)
