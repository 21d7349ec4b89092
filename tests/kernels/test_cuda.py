"""What can be shown of the CUDA back end without a GPU, and what needs one."""

import ctypes
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import bevraster as br
from bevraster.cli.doctor import compare_with_cpu
from bevraster.kernels import cpu, nvrtc
from bevraster.kernels.job import Job
from tests.emulator import harness
from tests.helpers import batch_of, config, small, with_opencv

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture
def ready(memory_town):
    root, scene = memory_town
    rasterizer = br.GPURasterizer(small(pixel_size=2.0), root)
    return rasterizer, batch_of(br.EgoDataset(small(), scene, rasterizer), [40])


@linux
@pytest.mark.parametrize("architecture", [75, 80, 86, 89, 90, 100, 120])
def test_nvrtc_compiles_a_cubin_with_no_spills(architecture):
    strict = ["--warn-on-spills", "--warn-on-local-memory-usage", "--warning-as-error"]
    compiled = nvrtc.compile_kernel(architecture, [f"--ptxas-options={flag}" for flag in strict])
    assert compiled.image.startswith(b"\x7fELF") and not compiled.log


@linux
def test_a_gpu_newer_than_nvrtc_gets_ptx_with_our_job_wide_stores_and_no_fused_arithmetic():
    ptx = nvrtc.compile_kernel(999).image.decode()
    assert re.findall(r"draw_param_\d\[(\d+)\]", ptx) == [str(ctypes.sizeof(Job))]
    assert "st.global.cs.v4" in ptx
    assert not re.search(r"\b(fma|mad)\.r[nz]\.f", ptx)


def test_a_missing_binding_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.nvrtc", None)
    with pytest.raises(ImportError, match="`cuda` extra"):
        nvrtc.compile_kernel(90)


def test_the_launch_uses_the_current_stream_and_its_devices_context(emulated_cuda, ready):
    driver = emulated_cuda.driver
    for index, stream in ((1, 0xABC0), (0, 0xDEF0)):
        emulated_cuda.stream.device_index, emulated_cuda.stream.cuda_stream = index, stream
        ready[0].draw(ready[1])
        assert ctypes.c_size_t.in_dll(driver, "last_stream").value == stream
        assert ctypes.c_size_t.in_dll(driver, "last_context").value == index + 1
        assert driver.context_depth() == 0


def test_a_fresh_thread_can_launch(emulated_cuda, ready):
    with ThreadPoolExecutor(1) as pool:
        images = pool.submit(ready[0].draw, ready[1], dtype=torch.uint8).result()
    assert torch.equal(images, with_opencv(*ready))


def test_a_failed_launch_is_reported_and_leaves_no_context(emulated_cuda, ready):
    ctypes.c_int.in_dll(emulated_cuda.driver, "next_launch_status").value = 2
    with pytest.raises(RuntimeError, match="cuLaunchKernel failed with CUDA_ERROR_OUT_OF_MEMORY"):
        ready[0].draw(ready[1])
    assert emulated_cuda.driver.context_depth() == 0


@linux
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_each_element_is_stored_once_in_wide_coalesced_stores(memory_town, monkeypatch, layout):
    root, scene = memory_town
    rasterizer = br.GPURasterizer(config(), root)
    batch = batch_of(br.EgoDataset(config(), scene, rasterizer), [40])
    monkeypatch.setattr(cpu, "run", runner := harness.Runner("cuda"))
    images = rasterizer.draw(batch, memory_format=layout)
    assert torch.equal(images, with_opencv(rasterizer, batch) / 255)
    assert runner.stored_bytes == 16 * runner.stores == 32 * runner.sectors == images.nbytes


@linux
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_threads_do_not_race(ready, monkeypatch, layout):
    monkeypatch.setattr(cpu, "run", harness.Runner("cuda", harness.THREADS))
    images = ready[0].draw(ready[1], dtype=torch.uint8, memory_format=layout)
    assert torch.equal(images, with_opencv(*ready))


@linux
def test_threads_do_not_race_where_hard_lines_meet(monkeypatch):
    monkeypatch.setattr(cpu, "run", harness.Runner("cuda", harness.THREADS))
    lines = torch.tensor([[0, 0, i % 30, 40, 30 - i % 30, 0, i] for i in range(300)])
    target = torch.zeros(1, 1, 31, 41)
    br.kernels.rasterize(target, lines, torch.zeros(0, 9), torch.eye(3)[None])
    assert target[0, 0, 15, 20] == 299


@linux
def test_the_race_check_catches_a_removed_barrier(ready, monkeypatch, tmp_path):
    for file in [harness.KERNELS / "draw.cu", *harness.KERNELS.glob("*.h")]:
        shutil.copy(file, tmp_path)
    source = (tmp_path / "draw.cu").read_text()
    (tmp_path / "draw.cu").write_text(source.replace("__syncthreads();  // the pieces may", "//"))
    monkeypatch.setattr(cpu, "run", harness.Runner("cuda", harness.THREADS, tmp_path))
    with pytest.raises(AssertionError, match="data race"):
        ready[0].draw(ready[1])


def test_doctors_comparison_reports_a_back_end_that_differs(ready, monkeypatch):
    assert compare_with_cpu([ready], torch.device("cpu")) == 8
    draw = ready[0].draw
    monkeypatch.setattr(ready[0], "draw", lambda b, at, **o: draw(b, at, **o) * isinstance(at, str))
    with pytest.raises(RuntimeError, match="differs from the CPU"):
        compare_with_cpu([ready], torch.device("cpu"))


@pytest.mark.gpu
def test_drawing_on_a_side_stream_never_waits_for_the_device(ready):
    rasterizer, batch = ready
    expected = rasterizer.draw(batch, "cuda")
    on_device = {key: value.cuda() for key, value in batch.items()}
    torch.cuda.synchronize()
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.cuda.stream(torch.cuda.Stream()):
            results = [rasterizer.draw(batch, "cuda"), rasterizer.draw(on_device)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.cuda.synchronize()
    assert all(torch.equal(result, expected) for result in results)


@pytest.mark.gpu
def test_every_gpu_draws_the_cpus_bytes_from_a_fresh_thread(ready):
    with ThreadPoolExecutor(1) as pool:
        for index in range(torch.cuda.device_count()):
            assert pool.submit(compare_with_cpu, [ready], torch.device("cuda", index)).result() == 8
