"""Every back end against OpenCV itself."""

import numpy as np
import torch
from hypothesis import given

import bevraster as br
from benchmarks import opencv_baseline
from bevraster.kernels.launch import Channel
from bevraster.raster.canvas import Canvas
from tests.helpers import batch_of, config, with_opencv
from tests.kernels.contours import CHANNELS, FILL, LINE, draw, make_batch, scenes


def assert_matches_opencv(canvas, samples, device, **options):
    batch = make_batch(canvas, samples)
    expected = np.empty((len(samples), *canvas.shape), np.uint8)
    opencv_baseline.draw(batch, canvas.channels, expected)
    np.testing.assert_array_equal(draw(canvas, batch, device, **options), expected)


@given(scene=scenes())
def test_any_shapes_match_opencv(device, scene):
    assert_matches_opencv(*scene, device)


@given(scene=scenes())
def test_any_shapes_match_opencv_under_sanitizers(sanitized, scene):
    assert_matches_opencv(*scene, "cpu", memory_format=torch.channels_last)


def test_a_known_triangle(device):
    canvas = Canvas(7, 6, (Channel(0, 1),), None)
    batch = make_batch(canvas, [[(0, FILL, 255, [[(600, 500), (3000, 1400), (-700, 2300)]])]])
    assert draw(canvas, batch, device)[0, 0].tolist() == [
        [0, 33, 12, 0, 0, 0, 0],
        [18, 215, 217, 118, 27, 0, 0],
        [199, 255, 255, 255, 234, 156, 44],
        [255, 255, 255, 255, 255, 255, 196],
        [136, 208, 188, 152, 118, 82, 50],
        [12, 14, 6, 0, 0, 0, 0],
    ]


def test_a_tile_takes_any_number_of_contours_and_segments(device):
    random = np.random.default_rng(0)
    boxes = list(random.integers(0, 30 * 512, (700, 4, 2)))
    scribble = random.integers(0, 30 * 512, (1500, 2))
    calls = [(0, FILL, 255, boxes), (1, FILL, 0x102030, [scribble]), (4, LINE, 3, [scribble])]
    assert_matches_opencv(Canvas(33, 20, CHANNELS, None), [calls], device)


def test_an_rgb_plane_may_straddle_two_groups_of_channels(device):
    canvas = Canvas(20, 20, (Channel(1, 1),) * 30 + CHANNELS, None)
    triangle = [[(900, 700), (9000, 2000), (3000, 9900)]]
    calls = [(31, FILL, 0x102030, triangle), (34, LINE, 9, triangle), (2, FILL, 99, triangle)]
    for layout in (torch.contiguous_format, torch.channels_last):
        assert_matches_opencv(canvas, [[], calls], device, memory_format=layout)


def test_town_samples_match_opencv(device, memory_town):
    root, scene = memory_town
    rasterizer = br.GPURasterizer(config(), root)
    batch = batch_of(br.AgentDataset(config(), scene, rasterizer), [0, 200])
    images = rasterizer.draw(batch, device, dtype=torch.uint8).cpu()
    assert torch.equal(images, with_opencv(rasterizer, batch))
    assert images.flatten(2).any(dim=2).all()
