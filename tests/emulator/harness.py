"""Builds the emulators, and lets them stand in for the CPU back end under the public API."""

import ctypes
import functools
import hashlib
import os
import platform
import shutil
import struct
import subprocess
from pathlib import Path

from bevraster import kernels
from bevraster.kernels.cuda.variants import Variant
from bevraster.kernels.job import Job

HERE = Path(__file__).parent
KERNELS = Path(kernels.__file__).parent
BUILD = HERE.parents[1] / "build" / "emulator"
POINTERS = [name for name, kind in Job._fields_ if kind is ctypes.c_void_p]

ADDRESS = ("-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all")
THREADS = ("-O1", "-fsanitize=thread")
DRIVER = ("-O2", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1")
MODULE = ("-O1", "-shared", "-fPIC", "-fvisibility=hidden")


def build(source, flags, kernels_folder=KERNELS):
    """Compiles once for each state of the sources."""
    files = [f for folder in (HERE, kernels_folder) for f in sorted(folder.rglob("*"))]
    texts = [f.read_bytes() for f in files if f.suffix in (".h", ".cu", ".cpp")]
    target = BUILD / hashlib.sha256(repr((source, flags, texts)).encode()).hexdigest()[:16]
    if not target.exists():
        BUILD.mkdir(parents=True, exist_ok=True)
        partial = target.with_suffix(f".{os.getpid()}")
        common = ["-std=c++17", "-g1", "-ffp-contract=off", "-fno-strict-aliasing", "-pthread"]
        command = [os.environ.get("CXX", "c++"), *common, f"-I{kernels_folder}", *flags]
        subprocess.run([*command, HERE / source, "-o", partial], check=True)
        partial.replace(target)
    return target


def defines(variant, architecture=90):
    given = [option for option in variant.options() if option.startswith("-D")]
    return (*given, f"-D__CUDA_ARCH__={architecture}0")


class Runner:
    """Has the signature of `cpu.run`. `mode` is cpu or cuda."""

    def __init__(self, mode, flags=ADDRESS, kernels_folder=KERNELS, architecture=90):
        self.mode, self.architecture = mode, architecture
        self.build = functools.cache(lambda more: build("runner.cpp", flags + more, kernels_folder))
        # Older sanitizers cannot lay out their shadow memory under wide address randomisation.
        self.command = ["setarch", platform.machine(), "-R"]
        if not shutil.which("setarch") or subprocess.run([*self.command, "true"]).returncode:
            self.command = []

    def __call__(self, job, inputs, device):
        more = defines(Variant.of(job), self.architecture) if self.mode == "cuda" else ()
        if self.mode == "cuda" and job.line_count % 2 == 0:  # so that both ways get tried
            job.late_tiles = job.batch * -(-job.width // 32) * -(-job.height // 32) * 3 // 4
        size = job.batch * job.channels * job.height * job.width * job.element_bytes
        arrays = {name: tensor.numpy().tobytes() for name, tensor in inputs.items()}
        arrays["out"] = ctypes.string_at(job.out, size)
        parts = [arrays.get(name, b"") for name in POINTERS]
        done = subprocess.run(
            [*self.command, self.build(more)],
            input=bytes(job) + b"".join(struct.pack("Q", len(part)) + part for part in parts),
            capture_output=True,
            timeout=600,
            env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": "halt_on_error=1"},
        )
        assert done.returncode == 0, done.stderr.decode()
        self.stores, self.stored_bytes, self.sectors = struct.unpack_from("3Q", done.stdout)
        ctypes.memmove(job.out, done.stdout[24:], size)
