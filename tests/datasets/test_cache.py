import errno
import json
import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
import zarr

import bevraster as br
from bevraster.datasets import cache as cache_module
from bevraster.datasets.town.generate import generate_town
from tests.helpers import batch_of, python, small


def state(folder):
    return {f: (f.stat().st_size, f.stat().st_mtime_ns) for f in folder.rglob("*")}


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def positions(path, cfg=None):
    dataset = br.AgentDataset(cfg or small(), path)
    return batch_of(dataset, range(len(dataset)))["centroid"].numpy()


def entry(cache):
    return next(path for path in cache.rglob("lyft-*") if path.is_dir())


def test_the_index_is_built_once_outside_the_dataset_and_is_smaller(town, zarr_path, cache):
    before = state(town)
    br.AgentDataset(small(), zarr_path)
    built = state(cache)
    assert sum(map(len, contents(cache).values())) < sum(map(len, contents(zarr_path).values()))
    br.AgentDataset(small(history_num_frames=3, raster_size=9), zarr_path)
    assert state(cache) == built
    br.GPURasterizer(small(), town)
    assert state(town) == before


def test_a_dataset_on_a_read_only_file_system_is_only_read(zarr_path, town, cache):
    """Permissions do not bind root, so every open is watched."""
    script = """
import os, sys, bevraster as br
def watch(event, arguments):
    if event in ("open", "os.mkdir") and str(arguments[0]).startswith(sys.argv[1]):
        assert event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR), arguments
sys.addaudithook(watch)
rasterizer = br.GPURasterizer("semantic", sys.argv[1])
print(br.AgentDataset("semantic", sys.argv[2], rasterizer)[0]["image"].shape)
"""
    assert "(25, 224, 224)" in python("-c", script, town, zarr_path).stdout


def test_the_index_follows_its_source_and_settings(town_copy, cache):
    path = town_copy / "scenes/sample.zarr"
    before = positions(path)
    assert len(positions(path, small(filter_agents_threshold=0.99))) < len(before)
    group = zarr.open_group(str(path), "r+")
    agents, frames = group["agents"][:], group["frames"][:]
    agents["centroid"] += 64
    frames["ego_translation"] += 64
    group["agents"][:], group["frames"][:] = agents, frames
    assert np.array_equal(positions(path), before + 64)


def flip_a_bit(file):
    data, status = bytearray(file.read_bytes()), file.stat()
    data[len(data) // 2] ^= 64
    file.write_bytes(data)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("name", ["boxes", "starts", "manifest.json"])
@pytest.mark.parametrize("damage", [flip_a_bit, os.unlink, lambda file: os.truncate(file, 8)])
def test_a_damaged_index_is_rebuilt(zarr_path, cache, name, damage):
    expected = positions(zarr_path)
    tables = {file: (entry(cache) / file).read_bytes() for file in ("boxes", "starts")}
    damage(entry(cache) / name)
    assert np.array_equal(positions(zarr_path), expected)
    assert all((entry(cache) / file).read_bytes() == data for file, data in tables.items())
    assert json.loads((entry(cache) / "manifest.json").read_bytes())["identity"]


def test_a_large_table_is_checked_once_it_has_been_written_to(zarr_path, cache, monkeypatch):
    monkeypatch.setattr(cache_module, "ALWAYS_VERIFIED_BYTES", 0)
    expected = positions(zarr_path)
    boxes = entry(cache) / "boxes"
    boxes.write_bytes(bytes(boxes.stat().st_size))
    assert np.array_equal(positions(zarr_path), expected)


def test_another_version_has_an_index_of_its_own(zarr_path, cache, monkeypatch):
    positions(zarr_path)
    monkeypatch.setattr(cache_module, "VERSION", 99)
    positions(zarr_path)
    assert len([path for path in cache.rglob("lyft-*") if path.is_dir()]) == 2


def test_a_killed_prepare_leaves_nothing_that_is_trusted(zarr_path, cache):
    script = """
import os, signal
from bevraster.cli import main
from bevraster.datasets.lyft import reader as index
read = index._scene
index._scene = lambda s, i, *a: os.kill(os.getpid(), signal.SIGKILL) if i == 2 else read(s, i, *a)
main()
"""
    assert python("-c", script, "prepare", zarr_path, check=False).returncode == -signal.SIGKILL
    assert not list(cache.rglob("manifest.json")) and list(cache.rglob("*.partial"))
    assert len(br.EgoDataset(small(), zarr_path)) == 270
    assert not list(cache.rglob("*.partial"))


def test_a_full_disk_is_one_line_and_leaves_nothing(zarr_path, cache):
    script = """
import resource
from bevraster.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
main()
"""
    done = python("-c", script, "prepare", zarr_path, check=False)
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    assert str(cache) in done.stderr and os.strerror(errno.EFBIG) in done.stderr
    assert not any(contents(cache).values())
    assert len(br.EgoDataset(small(), zarr_path)) == 270


def test_a_cache_folder_that_cannot_be_made_names_the_setting(zarr_path, cache):
    cache.write_text("a file")
    with pytest.raises(OSError, match="BEVRASTER_CACHE_DIR"):
        br.EgoDataset(small(), zarr_path)


def test_processes_that_start_together_build_it_once(zarr_path, cache):
    script = """
import sys, time, bevraster as br
from bevraster.datasets.lyft import reader as index
read = index._scene
index._scene = lambda *a: (print("read"), time.sleep(0.5), read(*a))[2]
print(len(br.EgoDataset("semantic", sys.argv[1])))
"""
    command = [sys.executable, "-c", script, zarr_path]
    ranks = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    words = [word for rank in ranks for word in rank.communicate(timeout=300)[0].split()]
    assert sorted(words) == ["270"] * 3 + ["read"] * 3  # there are three scenes


def test_pickling_copies_no_large_array(town, zarr_path, av2, waymo, l5kit):
    rasterizer = br.GPURasterizer(small(), town)
    scenes = l5kit.data.ChunkedDataset(str(zarr_path)).open()
    scenes.agents[:]  # fills l5kit's cache
    mask = br.AgentDataset(small(), scenes).agents_mask
    for dataset in (
        br.AgentDataset(small(), scenes, rasterizer, agents_mask=mask),
        br.EgoDataset(small(), zarr_path, rasterizer),
        br.Argoverse2Dataset(small(), av2, rasterizer),
        br.WaymoDataset(small(), waymo, rasterizer),
    ):
        pickled = pickle.dumps(dataset)
        assert len(pickled) < 20_000
        assert np.array_equal(pickle.loads(pickled)[1]["image"], dataset[1]["image"])


def test_a_worker_refuses_an_index_that_was_rebuilt_under_it(town_copy, cache):
    path = town_copy / "scenes/sample.zarr"
    pickled = pickle.dumps(br.EgoDataset(small(), path))
    os.utime(path / "agents/0", (0, 0))
    br.EgoDataset(small(), path)
    with pytest.raises(RuntimeError, match="rebuilt while"):
        pickle.loads(pickled)


def test_the_town_is_the_same_for_a_seed(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        generate_town(tmp_path / name, {"train": 1}, frames=12, seed=seed)
    a, b, c = (contents(tmp_path / name) for name in "abc")
    assert a == b != c
