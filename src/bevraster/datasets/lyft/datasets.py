"""EgoDataset and AgentDataset, with l5kit's arguments, samples and choice of agents."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bevraster.arrays import Array, take
from bevraster.configs.load import ConfigLike
from bevraster.datasets.base import Sample, SceneDataset, check_index
from bevraster.datasets.collate import Samples
from bevraster.datasets.lyft import records, source
from bevraster.datasets.lyft.index import index
from bevraster.datasets.sampling import Targets
from bevraster.datasets.scenes import make_picks, rows_of, select
from bevraster.raster.augmentation import Augmentation, Transform
from bevraster.raster.renderer import Renderer
from bevraster.raster.views import BoxFlag, Views


@dataclass
class _PerturbedTargets(Targets):
    histories: list[Array]  # each sample's frames, newest first


class EgoDataset(SceneDataset):
    """A sample of the ego vehicle for every frame of a Lyft dataset.

    Args:
        cfg: A config, an l5kit dict, or what `load_config` takes.
        zarr_dataset: The path of a .zarr folder, or an l5kit ChunkedDataset.
        rasterizer: What makes `image`. With None the samples have no such key.
        perturbation: An l5kit Perturbation of the ego's path.
        transform: One of `bevraster.transforms`.
    """

    _source = "lyft"
    _is_ego = True

    def __init__(
        self,
        cfg: ConfigLike,
        zarr_dataset: Any,
        rasterizer: Any = None,
        perturbation: Any = None,
        *,
        transform: Transform | None = None,
    ) -> None:
        super().__init__(cfg, rasterizer, transform)
        if perturbation is not None and not hasattr(perturbation, "perturb"):
            raise TypeError(f"perturbation must have l5kit's `perturb`, unlike {perturbation!r}")
        self.perturbation = perturbation
        self.dataset = source.open_source(zarr_dataset)
        self._read()

    def __len__(self) -> int:
        self._refresh()
        return int(self._scene_starts()[-1])

    def __str__(self) -> str:
        return str(self.dataset)

    def get_scene_dataset(self, scene_index: int) -> "EgoDataset":
        """A dataset of one scene, whose `dataset` holds editable copies of the scene's arrays."""
        scene, _ = self._copy_scene(scene_index)
        return EgoDataset(
            self.cfg, scene, self.rasterizer, self.perturbation, transform=self.transform
        )

    def _copy_scene(self, scene_index: int) -> tuple[source.Source, Array]:
        scene = check_index("scene_index", scene_index, len(self.dataset.scenes))
        return source.copy_scene(self.dataset, scene)

    def _read(self) -> None:
        self._snapshot = self._take_snapshot()
        self._tables = index(self.dataset, self._config.raster_params.filter_agents_threshold)

    def _take_snapshot(self) -> list[bytes] | None:
        """l5kit's simulator edits single scenes in memory between samples."""
        if (
            not (self._is_ego and source.is_in_memory(self.dataset))
            or len(self.dataset.scenes) != 1
        ):
            return None
        return [getattr(self.dataset, name).tobytes() for name in source.ARRAYS]

    def _refresh(self) -> None:
        if self._snapshot is not None and self._take_snapshot() != self._snapshot:
            self._read()

    def _scene_starts(self) -> Array:
        return self._tables["starts"]["frames"]

    def _picks(self, indices: Array) -> Array:
        starts = self._scene_starts()
        scenes = starts.searchsorted(indices, "right") - 1
        return make_picks(
            scenes, indices - starts[scenes], np.full(len(indices), records.EGO_TRACK)
        )

    def _read_targets(self, picks: Array, is_ego: bool) -> Targets:
        targets = super()._read_targets(picks, is_ego)
        if is_ego:
            targets.yaw_rad = self._tables["frames"]["ego_yaw"][
                targets.starts["frames"] + picks["frame"]
            ]
            targets.extent_m[:] = records.EGO_EXTENT_M
        if self.perturbation is None:
            return targets
        histories = []
        for i, pick in enumerate(picks):
            history, future = self._read_frames(pick)
            histories.append(history)
            if is_ego:
                path = np.concatenate([history[::-1], future])
                first = targets.now + 1 - len(history)
                _move(targets.boxes[i], first + np.arange(len(path)), path)
                targets.yaw_rad[i] = records.ego_yaws(history[:1])[0]
        return _PerturbedTargets(**vars(targets), histories=histories)

    def _read_frames(self, pick: Array) -> tuple[Array, Array]:
        """A sample's history, newest first, and its future, both after any perturbation."""
        params, now = self._config.model_params, int(pick["frame"])
        frames = source.read_scene_frames(self.dataset, int(pick["scene"]))
        history = frames[now::-1][: params.history_num_frames + 1].copy()
        future = frames[now + 1 :][: params.future_num_frames].copy()
        if self.perturbation is not None and len(future) == params.future_num_frames:
            return self.perturbation.perturb(history_frames=history, future_frames=future)
        return history, future

    def _make_views(
        self, targets: Targets, keys: dict[str, Array], change: Augmentation | None
    ) -> Views:
        views = super()._make_views(targets, keys, change)
        views.lit_ranges[:] *= not self._config.raster_params.disable_traffic_light_faces
        if isinstance(targets, _PerturbedTargets):
            ages = self.rasterizer._style.frames
            for ranges, history in zip(views.box_ranges, targets.histories, strict=True):
                drawn = ages < len(history)
                _move(views.boxes, ranges[drawn, 1] - 1, history[ages[drawn]])  # the ego is last
        return views

    def _build(self, picks: Array, is_ego: bool) -> Sequence[Sample]:
        if self.rasterizer is None or isinstance(self.rasterizer, Renderer):
            return super()._build(picks, is_ego)
        targets = self._read_targets(picks, is_ego)
        samples = Samples(self._make_keys(targets, None), None)
        for i, sample in enumerate(samples):
            perturbed = isinstance(targets, _PerturbedTargets) and targets.histories
            history = perturbed[i] if perturbed else self._read_frames(picks[i])[0]
            sample["image"] = self._call_rasterizer(history, None if is_ego else sample["track_id"])
        return samples

    def _call_rasterizer(self, history: Array, track_id: int | None) -> Any:
        """Gives a rasterizer that is not ours what l5kit would."""
        agents = [self.dataset.agents[a:b] for a, b in history["agent_index_interval"]]
        intervals = history["traffic_light_faces_index_interval"]
        intervals = intervals * (not self._config.raster_params.disable_traffic_light_faces)
        faces = [self.dataset.tl_faces[a:b] for a, b in intervals]
        agent = None if track_id is None else agents[0][agents[0]["track_id"] == track_id][0]
        return self.rasterizer.rasterize(history, agents, faces, agent).transpose(2, 0, 1)


def _move(boxes: Array, rows: Array, frames: Array) -> None:
    boxes["xy"][rows] = frames["ego_translation"][:, :2]
    boxes["yaw"][rows] = records.ego_yaws(frames)


class AgentDataset(EgoDataset):
    """A sample for every agent and frame that l5kit would choose. See also `EgoDataset`.

    Args:
        agents_mask: One bool for each row of the zarr's agents, in place of that choice.
        min_frame_history, min_frame_future: The frames of steady tracking that an agent needs.
    """

    _is_ego = False

    def __init__(
        self,
        cfg: ConfigLike,
        zarr_dataset: Any,
        rasterizer: Any = None,
        perturbation: None = None,
        agents_mask: Array | None = None,
        min_frame_history: int = 10,
        min_frame_future: int = 1,
        *,
        transform: Transform | None = None,
    ) -> None:
        if perturbation is not None:
            raise ValueError("perturbation moves the ego vehicle, so only EgoDataset takes one")
        least = {"min_frame_history": min_frame_history, "min_frame_future": min_frame_future}
        for name, frames in least.items():
            if not isinstance(frames, int | np.integer) or frames < 0:
                raise ValueError(f"{name} must be a whole number, 0 or more, not {frames!r}")
        super().__init__(cfg, zarr_dataset, rasterizer, transform=transform)
        if agents_mask is None:
            self._select_steady(int(min_frame_history), int(min_frame_future))
        else:
            self._select_masked(np.asarray(agents_mask))

    @property
    def agents_indices(self) -> Array:
        """Each sample's row in the zarr's agents."""
        return self._selection["picks"]["row"]

    @property
    def agents_mask(self) -> Array:
        mask = np.zeros(len(self.dataset.agents), bool)
        mask[self.agents_indices] = True
        return mask

    def get_scene_dataset(self, scene_index: int) -> "AgentDataset":
        scene, rows = self._copy_scene(scene_index)
        mask = np.isin(rows, self.agents_indices[self.get_scene_indices(scene_index)])
        return AgentDataset(self.cfg, scene, self.rasterizer, None, mask, transform=self.transform)

    _scene_starts = SceneDataset._scene_starts
    _picks = SceneDataset._picks

    def _choose(self, scene: int, is_wanted: Callable[[Array, Array], Array]) -> Array:
        """The picks among a scene's rows that pass the label filter, by their CHOICE and row."""
        boxes, frames, choices = (
            rows_of(self._tables, name, scene) for name in ("boxes", "frames", "choices")
        )
        numbers = choices["row"] + self._tables["scenes"]["first_row"][scene]
        rows = np.flatnonzero(boxes["track"] != records.EGO_TRACK)
        rows = rows[is_wanted(take(choices, rows), numbers[rows])]
        rows = rows[boxes["flags"][rows] & int(BoxFlag.AS_TARGET) > 0]
        frame = frames["boxes"][:, 1].searchsorted(rows.astype(np.uint32), "right")
        picks = make_picks(scene, frame, boxes["track"][rows])
        picks["row"] = numbers[rows]
        return picks

    def _select_steady(self, past: int, future: int) -> None:
        def is_steady(choices: Array, _: Array) -> Array:
            return (choices["past"] >= past) & (choices["future"] >= future)

        self._selection = select(self._tables, (past, future), lambda i: self._choose(i, is_steady))

    def _select_masked(self, mask: Array) -> None:
        if mask.shape != (len(self.dataset.agents),):
            raise ValueError(
                f"agents_mask must have one entry for each of the {len(self.dataset.agents)} "
                f"agent rows, not shape {mask.shape}"
            )
        mask = mask.astype(bool, copy=False)

        def choose(scene: int) -> Array:
            return self._choose(scene, lambda _, rows: mask[rows])

        self._selection = select(
            self._tables, hashlib.sha256(np.packbits(mask).data).hexdigest(), choose
        )
        if len(self) < np.count_nonzero(mask):
            row = np.flatnonzero(mask & ~self.agents_mask)[0]
            raise ValueError(
                f"agents_mask chooses row {row}, which fails filter_agents_threshold "
                f"({self._config.raster_params.filter_agents_threshold}) and so has no sample"
            )
