"""The files of a Lyft data root that the rasters lie on: meta.json, the map and the image."""

import functools
import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from bevraster.arrays import Array
from bevraster.configs.config import RasterParams
from bevraster.datasets.lyft.semantic_map import load_map
from bevraster.raster.imagery import Imagery
from bevraster.raster.renderer import Backdrops

ROOT_VARIABLE = "L5KIT_DATA_FOLDER"


def load_backdrops(root: Any, params: RasterParams, with_map: bool, with_image: bool) -> Backdrops:
    """`root` is a path, an l5kit DataManager, or None for the environment's."""
    if not (with_map or with_image):
        return Backdrops()
    meta = _locate(root, params, "dataset_meta_key")
    world_to_ecef = _read_matrix(meta, "world_to_ecef", rank=4)
    tables = imagery = None
    if with_map:
        tables = load_map(_locate(root, params, "semantic_map_key"), world_to_ecef)
    if with_image:
        load = functools.partial(_read_rgbx, _locate(root, params, "satellite_map_key"))
        imagery = Imagery(load, _read_matrix(meta, "ecef_to_aerial", rank=2) @ world_to_ecef)
    return Backdrops(tables, imagery)


def _locate(root: Any, params: RasterParams, key: str) -> Path:
    if hasattr(root, "require"):
        return Path(root.require(params[key])).absolute()
    if root is None and not (root := os.environ.get(ROOT_VARIABLE)):
        raise ValueError(
            f"Lyft's scenes bring no map: give the rasterizer a data root, or set {ROOT_VARIABLE}"
        )
    if not isinstance(root, str | os.PathLike):
        raise TypeError(f"root must be a path or an l5kit DataManager, not {type(root).__name__}")
    path = (Path(root).expanduser() / Path(params[key]).expanduser()).absolute()
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing (it is the data root's {key})")
    return path


def _read_matrix(path: Path, key: str, rank: int) -> Array:
    """A 4x4 matrix whose first `rank` rows are independent."""
    try:
        meta = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(meta, dict) or key not in meta:
        raise ValueError(f"{path} has no {key}")
    try:
        matrix = np.array(meta[key], np.float64)
    except (TypeError, ValueError, OverflowError):
        matrix = np.empty(0)
    if matrix.shape != (4, 4) or not (np.abs(matrix) < 1e30).all():
        raise ValueError(f"{path}: {key} must be a 4x4 matrix of finite numbers")
    block = matrix if rank == 4 else matrix[:rank, :3]
    if not np.linalg.det(block if rank == 4 else block @ block.T):
        raise ValueError(f"{path}: {key} is singular")
    return matrix


def _read_rgbx(path: Path) -> Array:
    import cv2

    data = np.fromfile(path, np.uint8)  # imread cannot open every path
    problem = f"{path} is cut short, corrupt or not an image"
    # libpng would print a line of its own about a cut file.
    if data[:4].tobytes() == b"\x89PNG" and b"IEND" not in data[-1024:].tobytes():
        raise ValueError(problem)
    try:
        image = cv2.imdecode(data, cv2.IMREAD_COLOR)
    except cv2.error as error:
        raise ValueError(f"{problem}: {error.err}") from error
    if image is None:
        raise ValueError(problem)
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGBA)
