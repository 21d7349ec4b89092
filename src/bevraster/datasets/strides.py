"""How many of a scene's frames make one of the config's steps."""

import numpy as np

from bevraster.arrays import Array

_TOLERANCE = 0.02


def check_step(what: str, step_s: float, config_step_s: float) -> None:
    stride = round(config_step_s / step_s)
    if not 1 <= stride <= 10_000 or abs(stride * step_s / config_step_s - 1) > _TOLERANCE:
        raise ValueError(
            f"{what} has frames {step_s:g} s apart, but the config's step_time is "
            f"{config_step_s:g}; make step_time {step_s:g}, or a whole multiple of it"
        )


def strides_of(scenes: Array, config_step_s: float) -> Array:
    """For these SCENE records, which have passed that check."""
    steps_s = np.where(scenes["step_s"] > 0, scenes["step_s"], config_step_s)
    return np.rint(config_step_s / steps_s).astype(np.int64)
