"""What the datasets of every format share."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import Dataset

from bevraster.arrays import Array, take
from bevraster.configs.load import ConfigLike, load_config
from bevraster.datasets import sampling
from bevraster.datasets.collate import Samples
from bevraster.datasets.sampling import Targets
from bevraster.datasets.scenes import ABSENT, Tables, find_boxes, make_picks, rows_of
from bevraster.raster.augmentation import Augmentation, Transform
from bevraster.raster.camera import Camera
from bevraster.raster.renderer import Renderer
from bevraster.raster.views import BoxFlag, Views

Sample = dict[str, Any]


class OutOfRange(IndexError, ValueError):
    """Iteration ends on an IndexError, and l5kit's users catch a ValueError."""


def check_index(name: str, index: int, size: int) -> int:
    if not -size <= index < size:
        raise OutOfRange(f"{name} {index} is out of range: there are {size}")
    return int(index % size)


class SceneDataset(Dataset[Sample]):
    _source: str
    _tables: Tables
    _selection: Tables  # "picks", and where each scene's begin
    _is_ego = False  # every sample is of the ego vehicle

    def __init__(self, cfg: ConfigLike, rasterizer: Any, transform: Transform | None) -> None:
        self._config = load_config(cfg)
        self.cfg = cfg if isinstance(cfg, Mapping) else self._config
        self.rasterizer, self.transform = rasterizer, transform
        if transform is not None and not isinstance(transform, Transform):
            raise TypeError(f"transform must come from bevraster.transforms, not {transform!r}")
        if isinstance(rasterizer, Renderer):
            rasterizer._prepare(self._source, brings_maps=self._source != "lyft")
        elif rasterizer is not None and (
            self._source != "lyft" or transform is not None or not hasattr(rasterizer, "rasterize")
        ):
            raise TypeError(
                f"rasterizer must be one of bevraster's or None, not {type(rasterizer).__name__}; "
                "another l5kit rasterizer works only on Lyft's data, with no transform"
            )
        self._camera = Camera(self._config.raster_params)
        self._rank = _current_rank()

    def __getstate__(self) -> dict[str, Any]:
        # A spawned worker is in no process group, so it is told its rank.
        return {**self.__dict__, "_rank": _current_rank(self._rank)}

    def __len__(self) -> int:
        return len(self._selection["picks"])

    def __getitem__(self, index: int) -> Sample:
        picks = self._locate([index])
        if type(self).get_frame is SceneDataset.get_frame:
            return self._build(picks, self._is_ego)[0]
        scene, frame, track = (int(picks[0][field]) for field in ("scene", "frame", "track"))
        track_id = int(rows_of(self._tables, "tracks", scene)["id"][track])
        return self.get_frame(scene, frame, track_id=None if self._is_ego else track_id)

    def __getitems__(self, indices: Sequence[int]) -> Sequence[Sample]:
        kind = type(self)
        customised = (
            kind.__getitem__ is not SceneDataset.__getitem__
            or kind.get_frame is not SceneDataset.get_frame
        )
        if customised or not len(indices):  # a DataLoader must not bypass a subclass's own code
            return [self[index] for index in indices]
        return self._build(self._locate(indices), self._is_ego)

    def get_frame(self, scene_index: int, state_index: int, track_id: int | None = None) -> Sample:
        """The sample of one track, or of the ego vehicle, at any frame of a scene."""
        self._refresh()
        scene = check_index("scene_index", scene_index, len(self._tables["scenes"]))
        frame = check_index("state_index", state_index, len(rows_of(self._tables, "frames", scene)))
        is_ego = track_id is None or track_id == -1
        if is_ego:
            track = self._tables["scenes"]["ego"][scene : scene + 1]
        else:
            track = np.flatnonzero(rows_of(self._tables, "tracks", scene)["id"] == track_id)[:1]
        if len(track) and track[0] != ABSENT:
            starts = self._tables["starts"][scene : scene + 1]
            box, present = find_boxes(self._tables, starts, track, np.array([[frame]]))
            if present.all() and box["flags"].item() & BoxFlag.AS_TARGET:
                return self._build(make_picks(scene, frame, track), is_ego)[0]
        raise OutOfRange(
            f"{'the ego vehicle' if is_ego else f'track_id {track_id}'} is not in frame {frame} of "
            f"scene {scene}, or fails filter_agents_threshold there"
        )

    def get_scene_indices(self, scene_idx: int) -> Array:
        """The indices of the samples in one scene."""
        scene = check_index("scene_idx", scene_idx, len(self._tables["scenes"]))
        return np.arange(*self._scene_starts()[scene : scene + 2])

    def get_frame_indices(self, frame_idx: int) -> Array:
        """The indices of the samples in one frame, counted over all scenes."""
        frame = check_index("frame_idx", frame_idx, len(self._tables["frames"]))
        first_frames = self._tables["starts"]["frames"]
        scene = int(np.searchsorted(first_frames, frame, "right")) - 1
        indices = self.get_scene_indices(scene)
        return indices[self._picks(indices)["frame"] == frame - first_frames[scene]]

    def _refresh(self) -> None:
        """Catches up with a source that may have been edited."""

    def _scene_starts(self) -> Array:
        return self._selection["starts"]["picks"]

    def _picks(self, indices: Array) -> Array:
        return take(self._selection["picks"], indices)

    def _locate(self, indices: Sequence[int]) -> Array:
        self._refresh()
        array, size = np.asarray(indices), len(self)
        if array.dtype.kind not in "iu" or array.ndim != 1:
            raise TypeError(f"a dataset's index must be an integer, not {indices[0]!r}")
        for extreme in (array.min(), array.max()):
            check_index("sample", int(extreme), size)
        return self._picks(array.astype(np.int64) % size)

    def _build(self, picks: Array, is_ego: bool) -> Sequence[Sample]:
        targets = self._read_targets(picks, is_ego)
        change = self._augment(len(picks))
        keys = self._make_keys(targets, change)
        if self.rasterizer is None:
            return Samples(keys, None)
        geometry = self.rasterizer._emit(self._make_views(targets, keys, change))
        if self.rasterizer._draws_at_once:
            return Samples(keys | {"image": geometry.draw()}, None)
        return Samples(keys, geometry)

    def _read_targets(self, picks: Array, is_ego: bool) -> Targets:
        targets = sampling.read_targets(self._tables, picks, self._config.model_params)
        if is_ego:
            targets.track_id = np.full(len(picks), -1)
            targets.extent_m = targets.extent_m.astype(np.float64)
        return targets

    def _make_keys(self, targets: Targets, change: Augmentation | None) -> dict[str, Array]:
        step_time_s = self._config.model_params.step_time
        return sampling.make_keys(self._tables, targets, self._camera, step_time_s, change)

    def _make_views(
        self, targets: Targets, keys: dict[str, Array], change: Augmentation | None
    ) -> Views:
        ages = self.rasterizer._style.frames
        return sampling.make_views(self._tables, self._source, targets, ages, keys, change)

    def _augment(self, batch_size: int) -> Augmentation | None:
        if self.transform is None:
            return None
        # Torch seeds each worker anew for each epoch, but ranks often share one seed.
        seed = int(torch.randint(1 << 62, (), device="cpu")) | _current_rank(self._rank) << 62
        change = Augmentation(self._camera, batch_size, np.random.default_rng(seed))
        self.transform._apply(change)
        return change


def _current_rank(otherwise: int | None = None) -> int:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank()
    if otherwise is not None:
        return otherwise
    rank = os.environ.get("RANK", "")
    return int(rank) if rank.isdigit() else 0
