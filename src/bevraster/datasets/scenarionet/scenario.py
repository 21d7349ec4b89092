"""Turns one of ScenarioNet's dicts into scene and map tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bevraster.arrays import Array
from bevraster.datasets import road_graph
from bevraster.datasets.converted import BY_DEFAULT, OF_INTEREST, TO_PREDICT, to_rows
from bevraster.datasets.scenarionet.features import read_road_graph, read_signals
from bevraster.scenes.columns import MAX_CELLS
from bevraster.scenes.motion import USUAL_SIZES_M
from bevraster.scenes.scene import Scene
from bevraster.scenes.tables import Label, spans_of

STEP_S = 0.1
_NUSCENES_FUTURE = 60  # steps
_LABELS = {"VEHICLE": Label.VEHICLE, "CYCLIST": Label.CYCLIST, "PEDESTRIAN": Label.PEDESTRIAN}


@np.errstate(all="ignore")
def read_scenario(scenario: Mapping[str, Any]) -> dict[str, Array]:
    about, steps = scenario["metadata"], int(scenario["length"])
    tracks = {str(name): track for name, track in scenario["tracks"].items()}
    if not 0 < steps * max(len(tracks), 1) <= MAX_CELLS:
        raise ValueError(f"its length is {steps}")
    source, times_s = str(about.get("dataset", "")).lower(), _read_times(about, steps)
    scene = _to_scene(scenario, tracks, times_s, source)
    to_predict, of_interest = (
        np.isin(list(tracks), _names(about.get(key)))
        for key in ("tracks_to_predict", "objects_of_interest")
    )
    by_default = to_predict if to_predict.any() else scene.classes != Label.OTHER
    roles = to_predict * TO_PREDICT + of_interest * OF_INTEREST + by_default * BY_DEFAULT
    current = int(about.get("current_time_index", -1))
    if current < 0 and source == "nuscenes" and to_predict.any():
        current = max(steps - 1 - _NUSCENES_FUTURE, 0)  # where a file is short, its history is
    if current >= steps:
        raise ValueError(f"current_time_index {current} is not in {steps} steps")
    # Waymo's own reader shows its few others. Elsewhere they are cones, barriers and clutter.
    unknown = (scene.classes == Label.OTHER) & (source != "waymo")
    rows = to_rows(scene, np.rint(times_s * 1e9), roles, current, unknown)
    features = {str(name): one for name, one in (scenario.get("map_features") or {}).items()}
    signals, frames = read_signals(scenario.get("dynamic_map_states") or {}, list(features), steps)
    rows["signals"], rows["frames"]["signals"] = signals, spans_of(frames, steps)
    return rows | road_graph.to_tables(read_road_graph(features), signals)


def _names(given: Any) -> list[str]:
    names = list(given) if isinstance(given, dict) else np.ravel(() if given is None else given)
    return [str(name) for name in names]


def _read_times(about: Mapping[str, Any], steps: int) -> Array:
    """Some converters write no times, or the step's length for each."""
    times_s = np.asarray(about.get("ts", ()), np.float64).ravel()[:steps]
    is_sound = len(times_s) == steps and (np.diff(times_s) > 0).all() and abs(times_s[-1]) < 9e9
    return times_s if is_sound else STEP_S * np.arange(steps)


def _to_scene(
    scenario: Mapping[str, Any], tracks: Mapping[str, Any], times_s: Array, source: str
) -> Scene:
    names, steps = list(tracks), len(times_s)
    classes = np.array([_LABELS.get(one["type"], Label.OTHER) for one in tracks.values()], np.int64)

    def stack(key: str, width: int, otherwise: Array | None = None) -> Array:
        """T x A x width."""
        values = np.zeros((steps, len(names), width))
        for i, (name, track) in enumerate(tracks.items()):
            if otherwise is not None and key not in track["state"]:
                values[:, i] = otherwise[i]
                continue
            given = np.asarray(track["state"][key], np.float64)
            if given.shape[:1] != (steps,) or given.size < steps * width:
                raise ValueError(
                    f"track {name!r}: {key} has shape {given.shape}, for {steps} steps"
                )
            values[:, i] = given.reshape(steps, -1)[:, :width]
        return values

    usual = USUAL_SIZES_M[classes].T
    sizes = (stack(key, 1, usual[i]) for i, key in enumerate(("length", "width", "height")))
    size, yaw = np.abs(np.dstack(list(sizes))), stack("heading", 1)[..., 0]
    ego_name = str(scenario["metadata"].get("sdc_id"))
    ego = names.index(ego_name) if ego_name in tracks else None
    if ego is not None and source == "nuscenes":  # its converter swaps these two
        size[:, ego, :2] = np.sort(size[:, ego, :2], axis=1)[:, ::-1]
    has_velocities = all("velocity" in track["state"] for track in tracks.values())
    return Scene(
        stack("position", 2),
        np.where(np.abs(yaw) > np.pi, (yaw + np.pi) % (2 * np.pi) - np.pi, yaw),
        size,
        stack("valid", 1)[..., 0] > 0,
        classes,
        np.nan_to_num(stack("velocity", 2), posinf=0, neginf=0) if has_velocities else None,
        np.array(names, str),
        ego,
        step_time_s=float(f"{np.median(np.diff(times_s)):.2g}") if steps > 1 else STEP_S,
        name=str(scenario.get("id", "")),
    )
