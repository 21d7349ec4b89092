"""Works out what a user's tracks leave unsaid: velocities, yaws and sizes."""

import numpy as np

from bevraster.arrays import Array

# Length, width and height, by class.
USUAL_SIZES_M = np.array([(4.5, 2.0, 1.6), (1.8, 0.7, 1.7), (0.7, 0.7, 1.75), (1.0, 1.0, 1.0)])
_LEAST_SPEED_MPS = 0.2  # below this, the direction of motion is mostly noise


def _last_where(marked: Array) -> Array:
    """TxA: the latest frame up to each that is marked, or -1."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked))[:, None], -1))


def _next_where(marked: Array) -> Array:
    """The same looking ahead, or T."""
    return len(marked) - 1 - _last_where(marked[::-1])[::-1]


def velocities_of(position_m: Array, valid: Array, step_time_s: float) -> Array:
    """From each track's frame before. Only its first frame looks ahead, and so shows the future."""
    frames, agents = np.indices(valid.shape)
    before, after = np.full((2, *valid.shape), -1)
    before[1:], after[:-1] = _last_where(valid)[:-1], _next_where(valid)[1:]
    other = np.where(before >= 0, before, after)
    other = np.where(valid & (other >= 0) & (other < len(valid)), other, frames)
    moved = np.where((other != frames)[..., None], position_m - position_m[other, agents], 0)
    elapsed_s = np.where(other != frames, frames - other, 1) * step_time_s
    return moved / elapsed_s[..., None] + 0.0  # a negative zero would turn a yaw of pi into -pi


def fill_yaws(yaw_rad: Array, velocity_mps: Array, valid: Array) -> Array:
    """Replaces NaN with the direction of motion. A track at rest keeps the yaw that it last had,
    or else takes the first that it will have."""
    is_moving = np.hypot(*np.moveaxis(velocity_mps, 2, 0)) >= _LEAST_SPEED_MPS
    course = np.where(is_moving, np.arctan2(velocity_mps[..., 1], velocity_mps[..., 0]), np.nan)
    yaw_rad = np.where(np.isnan(yaw_rad), course, yaw_rad)
    known = valid & ~np.isnan(yaw_rad)
    last = _last_where(known)
    source = np.where(last >= 0, last, _next_where(known))
    return np.take_along_axis(np.pad(yaw_rad, ((0, 1), (0, 0))), source, axis=0)
