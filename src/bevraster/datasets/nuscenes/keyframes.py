"""Turns a scene's keyframes into its tables."""

import numpy as np

from bevraster.arrays import Array
from bevraster.datasets.converted import TO_PREDICT, to_rows
from bevraster.datasets.nuscenes.tables import Annotation, Keyframe
from bevraster.scenes.scene import Scene
from bevraster.scenes.tables import BoxFlag, Label

STEP_S = 0.5
EGO_SIZE_M = (4.084, 1.730, 1.562)  # a Renault Zoe
_LABELS = {
    "vehicle.bicycle": Label.CYCLIST,
    "vehicle.motorcycle": Label.CYCLIST,
    "vehicle": Label.VEHICLE,
    "human": Label.PEDESTRIAN,
}


def to_scene(name: str, keyframes: list[Keyframe], challenge: set[str]) -> dict[str, Array]:
    """`challenge` holds INSTANCE_SAMPLE for each of the prediction challenge's samples."""
    rows = [
        (frame, box)
        for frame, one in enumerate(keyframes)
        for box in (Annotation("ego", "vehicle", one.ego, EGO_SIZE_M), *one.annotations)
    ]
    categories = {box.instance: box.category for _, box in rows}
    places = {instance: place for place, instance in enumerate(categories)}
    states = np.zeros((len(keyframes), len(places), 11))
    for frame, box in rows:
        is_listed = f"{box.instance}_{keyframes[frame].token}" in challenge
        states[frame, places[box.instance]] = (
            *box.pose[:2],
            *box.pose.rotation,
            *box.size,
            1,
            is_listed,
        )
    w, x, y, z = np.moveaxis(states[..., 2:6], 2, 0)
    yaw_rad = np.arctan2(2 * (x * y + w * z), w * w + x * x - y * y - z * z)
    classes = np.array([_label_of(category) for category in categories.values()])
    valid, listed = states[..., 9] > 0, states[..., 10] > 0
    scene = Scene(
        *(states[..., :2], yaw_rad, states[..., 6:9], valid, classes),
        track_ids=list(places),
        ego=0,
        step_time_s=STEP_S,
        name=name,
    )
    times_ns = np.array([one.time_us for one in keyframes]) * 1000
    tables = to_rows(
        scene, times_ns, np.where(listed.any(axis=0), TO_PREDICT, 0), unknown=classes == Label.OTHER
    )
    boxes, frames = tables["boxes"], np.nonzero(valid)[0]
    boxes["flags"][~listed[frames, boxes["track"]]] |= int(BoxFlag.UNLISTED)
    return tables


def _label_of(category: str) -> Label:
    return next((_LABELS[one] for one in _LABELS if category.startswith(one)), Label.OTHER)
