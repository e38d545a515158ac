"""A stand-in for the CUDA driver, and a module through which a test's program calls it."""

import gzip

import builds
import tools

MODULE = """
import ctypes, os
from ctypes import byref, c_char_p, c_uint64, c_void_p

here = os.path.dirname(os.path.abspath(__file__))
driver = ctypes.CDLL(here + "/libcuda.so.1", use_errno=True)
runtime = ctypes.CDLL(here + "/libdriver_user.so")
runtime.cudaLaunchKernel.argtypes = [c_char_p, ctypes.c_uint, c_uint64]
runtime.cudaMallocManaged.argtypes = runtime.allocate_linked.argtypes = [c_uint64]
launch = runtime.cudaLaunchKernel
synchronize = runtime.cudaDeviceSynchronize
SCALE = b"_Z12scale_kernelPfif"  # As in the GPU core file.
OTHER = b"_Z5otherv"

def look_up(name, version=12000, flags=0):
    function = c_void_p()
    driver.cuGetProcAddress(name, byref(function), version, c_uint64(flags))
    return function.value and ctypes.CFUNCTYPE(ctypes.c_int)(function.value)
"""
GPU_CORE = tools.ROOT / "tests/e2e/data/scale-gpu.core.gz"


def install(project, binding=("-Wl,-Bsymbolic",)):
    compiler = [tools.COMPILER, "-std=c++20", "-shared", "-fPIC", "-pthread", *builds.DEBUG]
    source = builds.PROGRAMS / "driver.cpp"
    driver = builds.cached("libcuda.so.1", [*compiler, "-Wl,-soname,libcuda.so.1", *binding, source])
    user = builds.cached("libdriver_user.so", [*compiler, builds.PROGRAMS / "driver_user.cpp", driver])
    project.add(driver)
    project.add(user)
    project.write("fake.py", MODULE)


def script(project, text):
    """Its first line imports the module."""
    project.write("main.py", "from fake import *\n" + project.write("main.py", text).read_text())
    return "main.py"


def gpu_core(project, name="scale.core"):
    path = project.folder / name
    path.write_bytes(gzip.decompress(GPU_CORE.read_bytes()))
    return path
