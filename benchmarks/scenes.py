"""What the scene model costs a worker: sums, the user's own scenes, and the extra keys."""

from collections.abc import Iterator
from typing import Any

import bevraster as br
from benchmarks.setting import BATCH_SIZE, Setting
from benchmarks.timing import Row, Work, duration, race

_GROUPS = ("agent", "neighbours", "polylines")


def scene_model(s: Setting) -> Iterator[Row]:
    def lyft(rasterizer: Any = s.rasterizer, **options: Any) -> Any:
        return br.AgentDataset(s.cfg, s.scenes, rasterizer, **options)

    scenes = [s.dataset.scene(i) for i in range(len(s.dataset.dataset.scenes))]
    own_egos = br.SceneDataset(s.cfg, scenes, s.rasterizer, tracks="ego")
    datasets = {
        "one": s.dataset,
        "sum": s.dataset + lyft(),
        "egos": br.EgoDataset(s.cfg, s.scenes, s.rasterizer),
        "own": own_egos,
        "extra": lyft(extra_keys=_GROUPS),
        "vectors": lyft(None, extra_keys=_GROUPS),
    }
    t = s.worker_times(datasets)
    for name, peer, measure, against, target in (
        ("sum", "one", "`a + b`", "one dataset", "1.5x at most"),
        ("own", "egos", "`SceneDataset`", "the same samples from files", "1.5x at most"),
        ("extra", "one", "all extra keys", "none", "3x at most"),
        ("vectors", "one", "all extra keys and no rasterizer", "a rasterizer alone", ""),
    ):
        ratio = f"{t[name] / t[peer]:.2f}x {against}"
        yield Row(f"Worker side, {measure}", duration(t[name]), ratio, target)


def against_release(s: Setting) -> Iterator[Row]:
    if "release" not in s.packages:
        return
    out, works = s.rasterizer.draw(s.batch()), {}
    for name, package in s.packages.items():
        rasterizer = package.GPURasterizer(s.cfg, s.root)
        dataset = package.AgentDataset(s.cfg, s.scenes, rasterizer)

        def batch(dataset: Any = dataset, collate: Any = package.collate) -> Any:
            indices = s.random.integers(len(dataset), size=BATCH_SIZE).tolist()
            return collate(dataset.__getitems__(indices))

        works[f"Worker side, {name}"] = Work(batch, BATCH_SIZE, 8)
        works[f"Whole CPU path, {name}"] = Work(
            lambda draw=rasterizer.draw, batch=batch: draw(batch(), out=out), BATCH_SIZE, 3
        )
    t = race(works, 6 * s.rounds)
    for measure in ("Worker side", "Whole CPU path"):
        ours, theirs = t[f"{measure}, ours"], t[f"{measure}, release"]
        ratio = f"{ours / theirs:.2f}x the release's {duration(theirs)}"
        yield Row(f"{measure}, beside the release", duration(ours), ratio, "1x at most")
