"""Runs stock l5kit and bevraster side by side, and prints a table."""

import contextlib
import itertools
import os
import platform
import tempfile
import warnings
from pathlib import Path

for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
    os.environ[_name] = "1"  # before the libraries that read them are loaded
os.environ["TQDM_DISABLE"] = "1"
os.environ["CUDA_CACHE_DISABLE"] = "1"  # a cached compilation would have no log

import click  # noqa: E402
import torch  # noqa: E402

import bevraster as br  # noqa: E402
from benchmarks import gpu, preparation, samples  # noqa: E402
from benchmarks.setting import Setting, empty_cache  # noqa: E402
from bevraster.datasets.town.generate import generate_town  # noqa: E402

_PATH = click.Path(exists=True, path_type=Path)


def _processor() -> str:
    with contextlib.suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return next(line for line in lines if line.startswith("model name")).split(": ")[1]
    return platform.machine()


@click.command(help=__doc__)
@click.option("--scenes", type=_PATH, help="A Lyft .zarr. By default, a generated town.")
@click.option("--root", type=_PATH, help="Its data root. By default, two folders up.")
@click.option("--av2", type=_PATH, help="Also time these Argoverse 2 scenarios.")
@click.option("--waymo", type=_PATH, help="Also time these Waymo scenarios.")
@click.option("--scale", is_flag=True, help="Also go from 100 to 1,000 copies of the first scene.")
@click.option("--quick", is_flag=True, help="One short round: a check that it runs, not a result.")
def main(
    scenes: Path | None,
    root: Path | None,
    av2: Path | None,
    waymo: Path | None,
    scale: bool,
    quick: bool,
) -> None:
    import numcodecs

    warnings.filterwarnings("ignore", "TypedStorage")  # from l5kit
    numcodecs.blosc.use_threads = False
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder, empty_cache():
        if scenes is None:
            generate_town(Path(folder), {"train": 1 if quick else 20})
            scenes = Path(folder, "scenes/train.zarr")
        s = Setting(root or scenes.absolute().parents[1], scenes, rounds=1 if quick else 9)
        click.echo(
            f"{_processor()}, {os.cpu_count()} cores; Python {platform.python_version()}, "
            f"torch {torch.__version__}; {len(s.dataset.dataset.scenes):,} scenes, "
            f"{len(s.dataset):,} samples\n"
        )
        click.echo("| Measure | Figure | Ratio | Target |\n|---|---|---|---|")
        paths = {br.Argoverse2Dataset: av2, br.WaymoDataset: waymo}
        sizes = ((2, 4), 1_000) if quick else ((100, 1_000), 100_000)
        for row in itertools.chain(
            samples.one_core(s),
            samples.two_threads(s),
            samples.drop_in(s),
            samples.data_loader(s),
            preparation.first_use(s),
            samples.augmentation(s),
            samples.other_formats(s, {kind: path for kind, path in paths.items() if path}),
            preparation.scale(s, *sizes) if scale else (),
            gpu.kernel(s),
        ):
            click.echo(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
