"""Turns a table with a row for each track and frame into the arrays of a Scene."""

import difflib
import warnings
from typing import Any, NamedTuple

import numpy as np

from bevraster.arrays import Array
from bevraster.scenes import motion
from bevraster.scenes.arguments import CLASS_NAMES, FARTHEST_M, read_codes, to_array
from bevraster.scenes.tables import Label

MAX_CELLS = 50_000_000  # frames times tracks
_EMPTY = ["", "None", "<NA>", "nan"]  # what an empty cell becomes as text


class IfPresent(str):
    """A column's default name. Unlike a name that the user gives, the table need not have it."""


class Names(NamedTuple):
    frame: str
    track: str
    x: str
    y: str
    yaw: str | None
    length: str | None
    width: str | None
    height: str | None
    label: str | None
    vx: str | None
    vy: str | None


@np.errstate(all="ignore")
def to_arguments(
    table: Any, names: Names, ego: int | str | None, step_time_s: float
) -> dict[str, Any]:
    columns = _read_columns(table, names)
    first, frame = _read_frames(names.frame, columns["frame"])
    ids, track = _read_tracks(names.track, columns["track"])
    shape = int(frame.max()) + 1, len(ids)
    if shape[0] * shape[1] > MAX_CELLS:
        raise ValueError(
            f"column {names.frame!r} spans {shape[0]:,} frames, of {shape[1]:,} tracks; the limit "
            f"for the two multiplied is {MAX_CELLS:,}. It must count steps, not hold times"
        )
    valid = np.zeros(shape, bool)
    valid[frame, track] = True
    if np.count_nonzero(valid) < len(frame):
        cells, counts = np.unique(frame * shape[1] + track, return_counts=True)
        at, which = divmod(int(cells[counts.argmax()]), shape[1])
        raise ValueError(
            f"columns {names.frame!r} and {names.track!r} repeat a row: track {ids[which]} is in "
            f"frame {first + at} {counts.max()} times"
        )

    def spread(*arguments: str) -> Array:
        """TxAxN, with NaN for what is missing."""
        array = np.full((*shape, len(arguments)), np.nan)
        for axis, argument in enumerate(arguments):
            if argument in columns:
                name, may_lack = getattr(names, argument), argument not in ("x", "y")
                array[frame, track, axis] = _read_numbers(name, columns[argument], may_lack)
        return array

    classes = np.zeros(len(ids), np.int64)
    if "label" in columns:
        classes = _read_classes(f"column {names.label!r}", columns["label"], track, len(ids))
    position, velocity = spread("x", "y"), spread("vx", "vy")
    measured = motion.velocities_of(position, valid, step_time_s)
    velocity = np.where(np.isnan(velocity), measured, velocity)
    size = spread("length", "width", "height")
    for axis, name_of_size in enumerate((names.length, names.width, names.height)):
        if (size[..., axis] < 0).any():
            raise ValueError(f"column {name_of_size!r} has a negative size")
    return {
        "position_m": position,
        "yaw_rad": motion.fill_yaws(spread("yaw")[..., 0], velocity, valid),
        "size_m": np.where(np.isnan(size), motion.USUAL_SIZES_M[classes], size),
        "valid": valid,
        "classes": classes,
        "velocity_mps": velocity,
        "track_ids": ids,
        "ego": None if ego is None else _find_ego(ego, ids, names.track),
    }


def _read_columns(table: Any, names: Names) -> dict[str, Array]:
    """By the argument that names them."""
    listed = getattr(table, "column_names", None) or getattr(table, "columns", None)
    if listed is None and not hasattr(table, "keys"):
        raise TypeError(
            f"table must be a dataframe or a dict of columns, not {type(table).__name__}"
        )
    present, columns = list(table.keys() if listed is None else listed), {}
    for argument, name in names._asdict().items():
        if name is None or (isinstance(name, IfPresent) and name not in present):
            continue
        if name not in present:
            close = difflib.get_close_matches(str(name), list(map(str, present)), 1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {present}"
            raise ValueError(f"{argument}={name!r}: the table has no such column; {hint}")
        key = str.__str__(name) if isinstance(name, IfPresent) else name
        column = columns[argument] = to_array(f"column {name!r}", table[key])
        if column.ndim != 1 or len(column) != len(columns["frame"]):
            raise ValueError(
                f"column {name!r} has shape {column.shape}, but there are "
                f"{np.size(columns['frame'])} rows"
            )
    if not len(columns["frame"]):
        raise ValueError("table has no rows")
    return columns


def _read_numbers(name: str, column: Array, may_lack: bool) -> Array:
    if column.dtype.kind in "OU":
        texts = np.char.strip(column.astype(str))
        column = np.where(np.isin(texts, _EMPTY), "nan", texts)
    numbers = to_array(f"column {name!r}", column, np.float64)
    wrong = ~(np.abs(numbers) < FARTHEST_M) & ~(np.isnan(numbers) & may_lack)
    if wrong.any():
        row = int(wrong.argmax())
        raise ValueError(f"column {name!r} is {numbers[row]} in row {row}; it must be finite")
    return numbers


def _read_classes(name: str, column: Array, track: Array, tracks: int) -> Array:
    """Each track's commonest, or "other" if all its cells are empty."""
    is_given = ~np.isin(np.char.strip(column.astype(str)), _EMPTY)
    labels = read_codes(name, column[is_given], (int(is_given.sum()),), len(Label), CLASS_NAMES)
    votes = np.zeros((tracks, len(Label)), np.int64)
    np.add.at(votes, (track[is_given], labels), 1)
    return np.where(votes.any(axis=1), votes.argmax(axis=1), int(Label.OTHER))


def _read_frames(name: str, column: Array) -> tuple[int, Array]:
    """The first frame's number, and each row's frame counted from that."""
    numbers = column if column.dtype.kind in "iu" else _read_numbers(name, column, False)
    if (numbers % 1).any():
        raise ValueError(
            f"column {name!r} must count frames, but has {numbers[numbers % 1 > 0][0]}"
        )
    frames = (numbers - numbers.min()).astype(np.int64)
    if (stride := np.gcd.reduce(frames)) > 1:
        warnings.warn(
            f"column {name!r} goes up in steps of {stride}, so the frames between are gaps; "
            f"if it was not meant so, divide it by {stride}",
            stacklevel=5,
        )
    return int(numbers.min()), frames


def _read_tracks(name: str, column: Array) -> tuple[Array, Array]:
    """The ids, and each row's place among them."""
    if column.dtype.kind not in "iuf":
        column = np.char.strip(column.astype(str))
    is_empty = column != column
    if column.dtype.kind == "U":
        is_empty = np.isin(column, _EMPTY)
    if is_empty.any():
        raise ValueError(f"column {name!r} is empty in row {is_empty.argmax()}")
    if column.dtype.kind == "f" and (column % 1 != 0).any():
        raise ValueError(f"column {name!r} must hold whole numbers or names")
    return np.unique(column.astype(np.int64) if column.dtype.kind == "f" else column, False, True)


def _find_ego(ego: int | str, ids: Array, name: str) -> int:
    matches = np.flatnonzero(ids.astype(str) == str(ego))
    if not len(matches):
        raise ValueError(f"ego={ego!r} is not a value of column {name!r}")
    return int(matches[0])
