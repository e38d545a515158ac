"""A stand-in for the CUDA driver, and a module through which a test's program calls it."""

import gzip
import struct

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
runtime.launch_scale.argtypes = [c_uint64, ctypes.c_int, ctypes.c_float, c_uint64]
runtime.report_block.argtypes = driver.cuMemMap.argtypes = driver.cuMemUnmap.argtypes = [c_uint64, ctypes.c_long]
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
    sources = [builds.PROGRAMS / name for name in ("driver.cpp", "driver_work.cpp")]
    driver = builds.cached("libcuda.so.1", [*compiler, "-Wl,-soname,libcuda.so.1", *binding, *sources])
    user = builds.cached("libdriver_user.so", [*compiler, builds.PROGRAMS / "driver_user.cpp", driver])
    project.add(driver)
    project.add(user)
    project.write("fake.py", MODULE)


def script(project, text):
    """Its first line imports the module."""
    project.write("main.py", "from fake import *\n" + project.write("main.py", text).read_text())
    return "main.py"


def gpu_core(project, name="scale.core", source=GPU_CORE):
    path = project.folder / name
    path.write_bytes(gzip.decompress(source.read_bytes()))
    return path


def tables_in(image, kinds):
    """Of a GPU core file: where the header of each such table is, and the range of its entries."""
    (table,), (count,) = struct.unpack_from("Q", image, 40), struct.unpack_from("H", image, 60)
    for header in range(table, table + 64 * count, 64):
        _, kind, _, _, start, size, _, _, _, step = struct.unpack_from("IIQQQQIIQQ", image, header)
        if kind - 0x80000000 in kinds:
            yield header, range(start, start + size, step or 1)


def end_threads(core):
    """Makes it as the driver writes one after the kernel has run to its end: with no grid, block, warp or lane."""
    image = bytearray(core.read_bytes())
    for header, _ in tables_in(image, (12, 13, 14, 15)):
        struct.pack_into("Q", image, header + 32, 0)
    core.write_bytes(image)


def set_exception(core, number):
    image = bytearray(core.read_bytes())
    for _, lanes in tables_in(image, [15]):
        for lane in lanes:
            if struct.unpack_from("I", image, lane + 32) != (0,):
                struct.pack_into("I", image, lane + 32, number)
    core.write_bytes(image)
