"""The kernels' own guards, which are all there is when the tables are already on a GPU."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bevraster.kernels import launch, output
from bevraster.kernels.launch import Backdrop, Channel, Window
from bevraster.kernels.tables import Tables, find_starts
from bevraster.raster.canvas import Canvas
from tests.kernels.contours import CHANNELS, FILL, make_batch

EXTREMES = [-(2**31), -(2**31) + 1, -(2**30), -1, 0, 1, 2**23, 2**30, 2**31 - 1]
WITH_IMAGE = (*CHANNELS, Channel(0, 3, 1), Channel(0, 0, 2), Channel(0, 0, 3))


@given(seed=st.integers(0, 2**32))
def test_no_values_in_any_table_make_a_back_end_misbehave(sanitized, monkeypatch, seed):
    random = np.random.default_rng(seed)

    def spoil(values, share=0.1):
        extreme = random.choice(EXTREMES, values.shape)
        return torch.from_numpy(
            np.where(random.random(values.shape) < share, extreme, values)
        ).int()

    def heads(count):
        rows = random.integers([3, 8, 5, 1 << 24, 2], size=(count, 5))
        rows[:, 0].sort()
        return rows

    ranges = random.integers([50, 12], size=(40, 2))
    everywhere = np.tile([-(2**31), -(2**31), 2**31 - 1, 2**31 - 1], (40, 1))
    tables = Tables(
        spoil(np.hstack([heads(40), ranges, everywhere]), 0.04),
        spoil(np.hstack([heads(30), random.integers(-2000, 25000, (30, 8))])),
        spoil(random.integers(-2000, 25000, (50, 2))),
    )
    monkeypatch.setattr(launch, "find_starts", lambda *a: spoil(find_starts(*a).numpy(), 0.2))
    odd = random.choice([np.nan, np.inf, 0, 1e300, -1e9], (3, 3, 3))
    matrices = np.where(
        random.random(odd.shape) < 0.15, odd, np.eye(3) + random.normal(0, 0.2, odd.shape)
    )
    image = torch.full((9, 7, 4), 255, dtype=torch.uint8)
    width, height = random.integers(1, 50, 2).tolist()
    window = Window(width, height, *random.choice([1, 0.01, 8000], 2), *random.choice([0, 8000], 2))

    # Even levels are all that a drawn element can hold, so none may keep its first value.
    levels = output.make_levels(8, torch.uint8, None, None) & ~1
    out = torch.ones(3, 8, height, width, dtype=torch.uint8)
    launch.fill(
        out, tables, WITH_IMAGE, levels, window, Backdrop(image, torch.from_numpy(matrices))
    )
    assert not (out & 1).any()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_drawing_over_two_to_the_31_elements_reaches_the_last_sample(device):
    canvas = Canvas(1024, 1024, (Channel(3, 1),), None)
    square = [[(0, 0), (5120, 0), (5120, 5120), (0, 5120)]]
    batch = make_batch(canvas, [[(0, FILL, 9, square)]] + [[]] * 2098 + [[(0, FILL, 9, square)]])
    images = canvas.draw(batch, canvas.window(1), device, dtype=torch.uint8)
    assert images.numel() > 2**31
    assert torch.equal(images[-1], images[0]) and images[-1, 0, 5, 5] == 9
    assert images[-2].eq(3).all()
    del images
    output._spare_blocks.clear()
