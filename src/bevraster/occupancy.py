"""The grids of Waymo's occupancy and flow challenge, made on the batch's device."""

from collections.abc import Mapping
from typing import Any

import torch

from bevraster.datasets.extra_keys import OCCUPANCY_COLUMNS, OCCUPANCY_KEY
from bevraster.kernels.checks import check_tensor

CLASSES, WAYPOINTS, SIDE = 3, 8, 256
CELLS_A_METRE, EGO_ROW, EGO_COLUMN = 3.2, 192, 128
POINTS_ALONG, POINTS_ACROSS = 48, 16
# A CPU's points should stay in its cache. A GPU's only have to fit.
_BOXES_AT_ONCE = {"cpu": 64, "cuda": 16_384}


def occupancy_flow(batch: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """The challenge's ground truth, for a batch of a dataset with `extra_keys="occupancy_flow"`.

    Returns `observed_occupancy`, `occluded_occupancy` and `flow_origin_occupancy`, each
    Bx3x8x256x256 float32 (vehicles, pedestrians and cyclists; 1 to 8 s ahead), and `flow`, which
    has a last axis of columns and rows. On CUDA this does not wait for the device.
    """
    if not isinstance(batch, Mapping) or OCCUPANCY_KEY not in batch:
        raise ValueError(
            f'batch has no {OCCUPANCY_KEY!r}; build the dataset with extra_keys="occupancy_flow"'
        )
    boxes = check_tensor(OCCUPANCY_KEY, batch[OCCUPANCY_KEY], ("B", "N", OCCUPANCY_COLUMNS))
    if boxes.dtype != torch.float32:
        raise TypeError(f"{OCCUPANCY_KEY} must stay float32, but is {boxes.dtype}")
    shape = (len(boxes), CLASSES, WAYPOINTS, SIDE, SIDE)
    seen, flow = boxes.new_zeros(2, *shape), boxes.new_zeros(*shape, 2)
    origin, movers = boxes.new_zeros(shape), boxes.new_zeros(shape)
    samples = torch.arange(len(boxes), device=boxes.device)[:, None].expand(boxes.shape[:2])
    rows, samples = boxes.detach().flatten(0, 1), samples.flatten()
    if boxes.is_cpu:  # where looking at the values costs no wait
        rows, samples = rows[rows[:, -1] > 0], samples[rows[:, -1] > 0]
    at_once = _BOXES_AT_ONCE[boxes.device.type]
    for some, owners in zip(rows.split(at_once), samples.split(at_once), strict=True):
        _scatter(some, owners[:, None], seen, origin, flow, movers)
    seen.clamp_(max=1)
    return {
        "observed_occupancy": seen[0],
        "occluded_occupancy": seen[1],
        "flow_origin_occupancy": origin.clamp_(max=1),
        "flow": flow.div_(movers.clamp_(min=1)[..., None]),
    }


def _scatter(rows: torch.Tensor, samples: torch.Tensor, *grids: torch.Tensor) -> None:
    """Adds each box's points to the grids. One that does not count adds 0 somewhere."""
    seen, origin, flow, movers = (grid.view(-1) for grid in grids)
    step, label, was_there, role = rows[:, 12:, None].long().unbind(1)
    row, column = _to_cells(rows[:, :6])
    near_row, near_column = (one.nan_to_num().clamp_(0, SIDE - 1) for one in (row, column))
    counts = ((near_row == row) & (near_column == column)).float() * (role > 0)
    # Ours are vehicles, cyclists and pedestrians.
    cells = (near_row * SIDE + near_column).long() + (
        (samples * CLASSES + -label % CLASSES) * WAYPOINTS * SIDE**2
    )

    def add(grid: torch.Tensor, places: torch.Tensor, values: torch.Tensor) -> None:
        grid.scatter_add_(0, places.flatten(), values.flatten())

    add(origin, cells + step.clamp(0, WAYPOINTS - 1) * SIDE**2, counts * (step < WAYPOINTS))
    cells += (step - 1).clamp(0, WAYPOINTS - 1) * SIDE**2
    add(seen, cells + (role == 2) * len(origin), counts * (step > 0))
    counts *= was_there
    add(movers, cells, counts)
    row_before, column_before = _to_cells(rows[:, 6:12])
    cells *= 2
    add(flow, cells, ((column_before - column) * counts).nan_to_num_())
    add(flow[1:], cells, ((row_before - row) * counts).nan_to_num_())


def _to_cells(sides: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The row and column of each point of boxes with this centre, length and width."""
    along, across = (
        (torch.arange(n, dtype=torch.float64, device=sides.device) * (1 / (n - 1)) - 0.5).float()
        for n in (POINTS_ALONG, POINTS_ACROSS)
    )
    centre, ahead, left = sides.view(-1, 3, 2, 1, 1).unbind(1)
    points = (ahead * along + left * across[:, None]).add_(centre).flatten(2)
    x, y = points.mul_(-CELLS_A_METRE).round_().unbind(1)
    return x + EGO_ROW, y + EGO_COLUMN
