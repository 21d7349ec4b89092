"""What a dataset tells the renderer about a batch; the emit_*.h files read the same records."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, IntFlag

import numpy as np

from bevraster.arrays import Array
from bevraster.raster.atlas import Atlas
from bevraster.raster.augmentation import Augmentation

BOX = np.dtype(
    [
        ("xy", "f8", 2),
        ("extent", "f4", 3),  # length, width, height
        ("yaw", "f4"),
        ("velocity", "i2", 2),  # cm/s, in the world's axes
        ("track", "u2"),  # numbered within the scene
        ("label", "u1"),
        ("flags", "u1"),
    ]
)
EYE = np.dtype(
    [
        ("raster_from_world", "f8", (3, 3)),
        ("agent_from_world", "f8", (2, 2)),
        ("centre", "f8", 2),
        ("radius", "f8"),
        ("dropout", "f8"),
        ("seed", "u8"),
        ("target", "i8"),
    ]
)


class Label(IntEnum):
    VEHICLE = 0
    CYCLIST = 1
    PEDESTRIAN = 2
    OTHER = 3


class BoxFlag(IntFlag):
    AS_OTHER = 1  # drawn in other agents' samples
    AS_TARGET = 2  # drawn in its own
    SURE = 4  # its label is certain, so a layer's `sizes` apply


def to_centimetres_per_second(velocity_mps: Array) -> Array:
    return np.fmin(np.fmax(np.rint(velocity_mps * 100), -32767), 32767)


@dataclass(frozen=True)
class Views:
    """B samples, each with the boxes of the renderer's F frames."""

    source: str  # "lyft", "av2" or "waymo"
    position_m: Array  # Bx3
    yaw_rad: Array  # B. Its dtype is that of the camera's sine and cosine, as in l5kit.
    target: Array  # B tracks
    boxes: Array  # BOX records
    box_ranges: Array  # BxFx2, into `boxes`
    lit: Array  # uint64 signals
    lit_ranges: Array  # Bx2, into `lit`
    atlas: Atlas | None  # None if the scenes bring no map
    keys: Mapping[str, Array]  # the samples' other keys, stacked
    augmentation: Augmentation | None = None
