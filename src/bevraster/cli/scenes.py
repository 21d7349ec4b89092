"""The commands that take a user's scenes, in any of the three formats."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from bevraster.arrays import Array
from bevraster.configs.config import Config
from bevraster.configs.load import load_config
from bevraster.datasets import cache
from bevraster.datasets.av2 import dataset as av2
from bevraster.datasets.base import OutOfRange, SceneDataset
from bevraster.datasets.collate import collate
from bevraster.datasets.lyft.datasets import AgentDataset, EgoDataset
from bevraster.datasets.lyft.root import ROOT_VARIABLE
from bevraster.datasets.scenes import rows_of
from bevraster.datasets.waymo import dataset as waymo
from bevraster.pictures import IMAGE_SUFFIXES, VIDEO_CODECS, check_output, show_batch, write_video
from bevraster.rasterizers import GPURasterizer

_SCENARIO_FORMATS = {av2.PATTERN: av2.Argoverse2Dataset, waymo.PATTERN: waymo.WaymoDataset}


class UserPath(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        return Path(value).expanduser()


_scenes = click.argument("scenes", type=UserPath())
_config = click.option(
    "--config", default="semantic", show_default=True, help="A YAML file, or a preset's name."
)


def _recognise(scenes: Path) -> Any:
    """The dataset class. For Lyft it is EgoDataset."""
    if not scenes.exists():
        raise FileNotFoundError(f"{scenes}: no such file or folder")
    if scenes.suffix == ".zarr" or (scenes / ".zgroup").exists():
        return EgoDataset
    for pattern, kind in _SCENARIO_FORMATS.items():
        if scenes.match(pattern) and scenes.is_file():
            return kind
    for _, _, names in os.walk(scenes, followlinks=True):
        for pattern, kind in _SCENARIO_FORMATS.items():
            if any(Path(name).match(pattern) for name in names):
                return kind
    raise ValueError(
        f"{scenes} is not a Lyft .zarr folder, and is or holds no Argoverse 2 .parquet "
        "or Waymo .tfrecord file"
    )


def _find_root(scenes: Path, cfg: Config) -> Path | None:
    params = cfg.raster_params
    keys = (params.dataset_meta_key, params.semantic_map_key)
    places = [*scenes.absolute().parents, *scenes.resolve().parents]
    return next((place for key in keys for place in places if (place / key).is_file()), None)


@click.command()
@_scenes
@_config
@click.option("--workers", default=1, help="Processes that read Argoverse 2 or Waymo files.")
def prepare(scenes: Path, config: str, workers: int) -> None:
    """Build the index of SCENES ahead of time, in the cache folder."""
    cfg, kind = load_config(config), _recognise(scenes)
    if kind is EgoDataset:
        dataset = AgentDataset(cfg, scenes)
    else:
        kind._index(scenes, workers)
        dataset = kind(cfg, scenes)
    index = dataset._tables
    assert isinstance(index, cache.Entry)
    size = sum(table.nbytes for table in index.values())
    click.echo(
        f"{len(index['scenes']):,} scenes, {len(dataset):,} samples; "
        f"the index takes {size / 1e6:,.1f} MB in {index.folder}"
    )


@click.command()
@_scenes
@_config
@click.option("--index", "indices", type=int, multiple=True, help="A sample; repeat for a grid.")
@click.option(
    "--tracks",
    help="Lyft: ego (default) or agents. Argoverse 2: focal (default), scored, all or ego. "
    "Waymo: to_predict (default), all or ego.",
)
@click.option("--root", type=UserPath(), help="Lyft's data root, if it is not above SCENES.")
@click.option("-o", "--output", type=UserPath(), required=True, help=".png, .jpg, .mp4 or .avi")
def render(
    scenes: Path,
    config: str,
    indices: tuple[int, ...],
    tracks: str | None,
    root: Path | None,
    output: Path,
) -> None:
    """Draw samples of SCENES as a picture, or follow one through its scene as a video."""
    check_output(output, (*IMAGE_SUFFIXES, *VIDEO_CODECS))
    is_video = output.suffix.lower() in VIDEO_CODECS
    if is_video and len(indices) > 1:
        raise click.UsageError("a video follows one sample; give --index once")

    cfg, kind = load_config(config), _recognise(scenes)
    if kind is not EgoDataset:
        rasterizer = GPURasterizer(cfg)
        dataset = kind(cfg, scenes, rasterizer, **({"tracks": tracks} if tracks else {}))
    elif tracks in (None, "ego", "agents"):
        rasterizer = _lyft_rasterizer(cfg, scenes, root)
        dataset = (AgentDataset if tracks == "agents" else EgoDataset)(cfg, scenes, rasterizer)
    else:
        raise click.UsageError(f"--tracks must be ego or agents for Lyft's data, not {tracks!r}")

    samples = [dataset[index] for index in indices or (0,)]
    if is_video:
        size, fps = cfg.raster_params.raster_size, 1 / cfg.model_params.step_time
        count = write_video(output, _follow(dataset, samples[0]), size, fps)
        click.echo(
            f"Wrote {count} frames at {cfg.raster_params.pixel_size[0]} m a pixel to {output}"
        )
    else:
        show_batch(collate(samples), rasterizer, output, max_samples=len(samples))
        click.echo(f"Wrote {len(samples)} of {len(dataset):,} samples to {output}")


def _lyft_rasterizer(cfg: Config, scenes: Path, root: Path | None) -> GPURasterizer:
    root = root or _find_root(scenes, cfg)
    rasterizer = GPURasterizer(cfg, root)
    needs_root = rasterizer._style.uses_map("lyft") or rasterizer._style.uses_imagery
    if needs_root and root is None and not os.environ.get(ROOT_VARIABLE):
        raise FileNotFoundError(
            f"no folder above {scenes} holds {cfg.raster_params.dataset_meta_key}; give --root"
        )
    return rasterizer


def _follow(dataset: SceneDataset, sample: dict[str, Any]) -> Iterator[Array]:
    scene = sample["scene_index"]
    for frame in range(len(rows_of(dataset._tables, "frames", scene))):
        try:
            moment = dataset.get_frame(scene, frame, sample["track_id"])
        except OutOfRange:
            continue  # the track is not seen in this frame
        yield show_batch(collate([moment]), dataset.rasterizer)
