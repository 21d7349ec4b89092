"""Turns one Waymo Scenario record into scene and map tables."""

from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from bevraster.arrays import Array
from bevraster.datasets.waymo import road_graph
from bevraster.datasets.waymo.schema import MESSAGES
from bevraster.datasets.waymo.tfrecord import Record, read_record
from bevraster.scenes.tables import (
    ABSENT,
    BOX,
    BoxFlag,
    Label,
    make_scene,
    to_centimetres_per_second,
)

TO_PREDICT, OF_INTEREST = 1, 2  # a track's roles
STEP_S = 0.1
_LABELS = {1: Label.VEHICLE, 2: Label.PEDESTRIAN, 3: Label.CYCLIST}


def read_scene(record: Record) -> dict[str, Array]:
    data = read_record(record)
    if _is_example(data):
        raise ValueError(
            f"{record.path} is in Waymo's tf.Example format; download the "
            "Scenario format, from the motion dataset's `scenario` folder, not `tf_example`"
        )
    try:
        return _to_tables(MESSAGES["Scenario"].FromString(data))
    except (DecodeError, ValueError) as error:
        raise ValueError(f"{record} is not a sound Waymo Scenario: {error}") from error


def _is_example(data: bytes) -> bool:
    if not data.startswith(b"\n"):  # field 1, with a length
        return False
    try:
        return any(entry.key for entry in MESSAGES["Example"].FromString(data).features.entries)
    except DecodeError:
        return False


def _read_times(scenario: Any) -> Array:
    """Some records have more states than times. Their times go on in the usual steps."""
    times_s = np.array(scenario.timestamps_seconds)
    lacking = max((len(track.states) for track in scenario.tracks), default=0) - len(times_s)
    last_s = times_s[-1] if len(times_s) else -STEP_S
    return np.append(times_s, last_s + STEP_S * np.arange(1, lacking + 1))


@np.errstate(all="ignore")
def _to_tables(scenario: Any) -> dict[str, Array]:
    tracks, times_s = scenario.tracks, _read_times(scenario)
    steps = len(times_s)
    if not 0 <= scenario.current_time_index < steps:
        raise ValueError(
            f"current_time_index {scenario.current_time_index} is not in {steps} steps"
        )
    wanted = [prediction.track_index for prediction in scenario.tracks_to_predict]
    if not all(0 <= index < len(tracks) for index in wanted):
        raise ValueError("tracks_to_predict points outside the tracks")

    rows = np.array(
        [
            (
                *(frame, number, state.center_x, state.center_y, state.heading),
                *(state.length, state.width, state.height, state.velocity_x, state.velocity_y),
            )
            for number, track in enumerate(tracks)
            for frame, state in enumerate(track.states)
            if state.valid
        ]
    ).reshape(-1, 10)
    rows = rows[rows[:, 0].argsort(kind="stable")]
    frames, numbers = rows[:, :2].astype(np.int64).T
    boxes = np.zeros(len(rows), BOX)
    boxes["xy"], boxes["yaw"], boxes["extent"] = rows[:, 2:4], rows[:, 4], np.abs(rows[:, 5:8])
    boxes["velocity"], boxes["track"] = to_centimetres_per_second(rows[:, 8:]), numbers
    boxes["label"] = np.array([_LABELS.get(t.object_type, Label.OTHER) for t in tracks])[numbers]
    boxes["flags"] = BoxFlag.AS_OTHER | BoxFlag.AS_TARGET | BoxFlag.CLASS_KNOWN

    signals, signal_frames = road_graph.read_signals(scenario, steps)
    tables = make_scene(
        scenario.scenario_id.decode(errors="replace"),
        np.rint(times_s * 1e9).astype(np.int64),
        np.array([track.id for track in tracks], np.int64),
        boxes,
        frames,
        signals,
        signal_frames,
    )
    has_ego = 0 <= scenario.sdc_track_index < len(tracks)
    tables["scenes"]["ego"] = scenario.sdc_track_index if has_ego else ABSENT
    tables["scenes"]["current"] = scenario.current_time_index
    tables["tracks"]["roles"][wanted] = TO_PREDICT
    is_of_interest = np.isin(tables["tracks"]["id"], scenario.objects_of_interest[:])
    tables["tracks"]["roles"][is_of_interest] |= OF_INTEREST
    return tables | road_graph.read_map(scenario, signals)
