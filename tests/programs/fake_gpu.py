"""Uses replay_driver.cpp as a program uses PyTorch and an extension."""

import ctypes
import struct
from ctypes import byref, c_uint64
from pathlib import Path

ADD_ROWS = b"_Z8add_rows4RowsPKfPfi"
SAMPLE = b"_Z6sampleyPf"
LIBRARY = Path("libcaptured.so").resolve()
STREAM = c_uint64(0x10)

driver = ctypes.CDLL("libcuda.so.1")
report_block = getattr(ctypes.CDLL(None), "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE", lambda *_: None)


def ask(name, *arguments):
    answer = c_uint64()
    assert getattr(driver, name)(byref(answer), *arguments) == 0
    return answer


def load_module():
    ctypes.CDLL(LIBRARY)
    content = LIBRARY.read_bytes()
    image = content.rfind(struct.pack("I", 0xBA55ED50), 0, content.rfind(b".text." + ADD_ROWS))
    maps = Path("/proc/self/maps").read_text().splitlines()
    start = next(int(line.split("-")[0], 16) for line in maps if line.endswith(str(LIBRARY)))
    return ask("cuModuleLoadData", c_uint64(start + image))


module = load_module()
pool = ask("cuMemAlloc_v2", c_uint64(1 << 30)).value
pool_used = 0


def tensor(values, spare=0, code="f"):
    """A block of the pool, with so many bytes after its values."""
    global pool_used
    content = struct.pack(f"{len(values)}{code}", *values)
    start, size = pool + pool_used, -(-(len(content) + spare) // 512) * 512
    pool_used += size
    report_block(c_uint64(start), c_uint64(size), 0, 0, 1)
    ctypes.memmove(start, content, len(content))
    return start


def values_of(address, count):
    return list(struct.unpack(f"{count}f", ctypes.string_at(address, 4 * count)))


def variable(name):
    return ask("cuModuleGetGlobal_v2", byref(c_uint64()), module, name).value


def launch(kernel, *arguments):
    buffers = [ctypes.create_string_buffer(each) for each in arguments]
    pointers = (c_uint64 * len(buffers))(*map(ctypes.addressof, buffers))
    return driver.cuLaunchKernel(
        ask("cuModuleGetFunction", module, kernel), 1, 1, 1, 1, 1, 1, 0, STREAM, pointers, None
    )


def add_rows(rows, out, n, count=None):
    """Twice the sum of the rows and of the module's second offset."""
    table = struct.pack("iQ", len(rows) if count is None else count, tensor(rows, code="Q"))
    return launch(
        ADD_ROWS, table, struct.pack("Q", variable(b"offsets") + 4), struct.pack("Q", out), struct.pack("i", n)
    )


def graph_of(work):
    driver.cuStreamBeginCapture_v2(STREAM, 0)
    work()
    driver.cuStreamEndCapture(STREAM, byref(graph := c_uint64()))
    return ask("cuGraphInstantiateWithFlags", graph, c_uint64(0))


ctypes.memmove(variable(b"offsets"), struct.pack("2f", 0, 1), 8)
