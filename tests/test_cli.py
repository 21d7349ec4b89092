import os
import re
import shutil
import sys

import cv2
import numpy as np
import pytest
import torch

import bevraster as br
from bevraster.cli import main
from bevraster.cli.checkup import Checkup
from tests.helpers import CHECKOUT, batch_of, python


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bevraster", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code or 0, *capfd.readouterr()

    return run


def test_demo_trains_and_writes_a_picture(run):
    status, out, err = run("demo", "--steps=12", "--batch-size=8")
    first, last = map(float, re.search(r"from ([\d.]+) m to ([\d.]+) m", out).groups())
    assert status == 0 and "samples per second" in out and "12/12" in err and first != last
    assert cv2.imread("bevraster-demo.png").shape == (452, 908, 3)


def test_doctor_reports_versions_and_back_ends():
    out = python("-m", "bevraster", "doctor").stdout
    assert re.search(r"^torch +\d", out, re.M) and "drew semantic" in out
    assert re.search(r"^cuda.*(not compared|equal the CPU's)", out, re.M)


@pytest.mark.parametrize("place", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_full_doctor_prints_a_markdown_table(place):
    hidden = {"CUDA_VISIBLE_DEVICES": ""} if place == "cpu" else {}
    out = python("-m", "bevraster", "doctor", "--full", env=os.environ | hidden).stdout
    assert all(re.fullmatch(r"\|[^|]+\|[^|]+\|", line) for line in out.splitlines())
    if place == "cpu":
        assert "| cuda | not available, so not compared" in out and "fill_" not in out
    else:
        assert out.count("equal the CPU's") >= 7 and out.count("x `fill_`") >= 3


def test_doctor_reports_a_back_end_that_differs(monkeypatch):
    checkup, device = Checkup(), torch.device("cpu")
    assert checkup.compare_bytes("outline", device)[1:] == ("16 of 16 equal the CPU's", True)
    draw = br.GPURasterizer.draw
    monkeypatch.setattr(
        br.GPURasterizer, "draw", lambda s, b, at, **o: draw(s, b, at, **o) * isinstance(at, str)
    )
    _, result, passed = checkup.compare_bytes("outline", device)
    assert not passed and "contiguous float32 at scale 1 differs from the CPU" in result


def test_render_finds_the_root_and_draws_the_chosen_samples(run, town, zarr_path):
    assert (
        run("render", zarr_path, "--tracks=agents", "--index=7", "--index=-1", "-o", "a.png")[0]
        == 0
    )
    rasterizer = br.GPURasterizer("semantic", town)
    batch = batch_of(br.AgentDataset("semantic", zarr_path, rasterizer), [7, -1])
    assert np.array_equal(cv2.imread("a.png")[..., ::-1], br.show_batch(batch, rasterizer))


@pytest.mark.parametrize(
    ("name", "scenes", "frames"), [("zarr_path", 3, 90), ("av2", 2, 110), ("waymo", 3, 90)]
)
def test_prepare_and_render_recognise_every_format(run, request, cache, name, scenes, frames):
    path = request.getfixturevalue(name)
    status, out, _ = run("prepare", path, "--workers=2")
    assert status == 0 and out.startswith(f"{scenes} scenes") and str(cache) in out
    assert run("render", path, "--config=outline", "-o", "a.jpg")[0] == 0
    assert cv2.imread("a.jpg").any()
    assert run("render", path, "-o", "a.mp4")[0] == 0
    video = cv2.VideoCapture("a.mp4")
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == frames and video.get(cv2.CAP_PROP_FPS) == 10
    picture = video.read()[1]
    assert picture.shape == (224, 224, 3) and picture[110:115, 54:59, 1].mean() > 120


def test_generate_writes_a_town_but_not_over_anything(run, tmp_path):
    assert run("generate", "my town", "--scenes=1")[0] == 0
    assert len(br.EgoDataset("semantic", tmp_path / "my town/scenes/validate.zarr")) == 248
    status, _, err = run("generate", "my town")
    assert status == 1 and "not an empty folder" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("render nowhere -o out/a.png", "nowhere: no such file"),
        ("render out -o out/a.png", "out is not a Lyft .zarr"),
        ("render town/scenes/sample.zarr --index 270 -o out/a.png", "sample 270 is out of range"),
        (
            "render town/scenes/sample.zarr --config town/meta.json -o out/a.png",
            "meta.json: expected",
        ),
        ("render town/scenes/sample.zarr --config satellite -o out/a.png", "aerial_map.png is cut"),
        ("render town/scenes/sample.zarr --tracks focal -o out/a.png", "--tracks"),
        ("render town/scenes/sample.zarr -o out/a.txt", "a.txt"),
        ("render town/scenes/sample.zarr -o out/no/a.png", "does not exist"),
        ("render town/scenes/sample.zarr", "--output"),
        ("render town/scenes/validate.zarr -o out/a.mp4", "agents/0: the chunk is missing"),
        ("render lone.zarr -o out/a.png", "give --root"),
        ("prepare town/scenes/validate.zarr", "agents/0: the chunk is missing"),
        ("demo --device tpu", "device"),
        ("demo -o out/a.txt", "a.txt"),
    ],
)
def test_an_error_is_one_line_and_leaves_no_output(run, town_copy, tmp_path, arguments, message):
    (tmp_path / "out").mkdir()
    shutil.copytree(town_copy / "scenes/sample.zarr", tmp_path / "lone.zarr")
    (town_copy / "scenes/validate.zarr/agents/0").unlink()
    image = town_copy / "aerial_map/aerial_map.png"
    image.write_bytes(image.read_bytes()[:5000])
    status, out, err = run(*arguments.split())
    assert status != 0 and not out and err.count("\n") == 1 and message in err
    assert not list((tmp_path / "out").iterdir())


def test_a_video_that_fails_midway_leaves_the_old_file(run, zarr_path, tmp_path, monkeypatch):
    def fail(*_):
        yield np.zeros((224, 224, 3), np.uint8)
        raise OSError("the disk went away")

    monkeypatch.setattr("bevraster.cli.scenes._follow", fail)
    (tmp_path / "a.mp4").write_text("old")
    assert run("render", zarr_path, "-o", "a.mp4")[0] == 1
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_benchmark_runs_and_fills_its_table(av2, waymo):
    options = ["--quick", "--scale", "--av2", av2, "--waymo", waymo]
    out = python("-m", "benchmarks", *options, cwd=CHECKOUT).stdout
    assert len(re.findall(r"\| [\d.]+x l5kit \|", out)) == 12 and "registers" in out
