"""Lays the buffers out so that compute-sanitizer knows where each ends.

It is told by NVTX's memory extension, which it does not heed for memory that is mapped at a chosen address. It does for
the host's memory, so the ends of the buffers are put there. That extension is only C headers, and this does what those
do to find the tool's functions.
"""

import ctypes
import mmap
import os
import struct

from .addresses import RESERVATION, AddressesTakenError, map_on_gpu, range_of, reserve, rest_of, spans_of
from .driver import Driver, Plan, RefusalError

SEEN_BY_GPU = 2
NVTX_VERSION, MEMORY_MODULE, MEMORY_COMPATIBILITY = 3, 1, 0x102
REGISTER_HEAP, REGISTER_REGIONS, SLOTS = 0, 3, 63
SUBALLOCATOR, VIRTUAL_ADDRESS = 1, 1
RANGE_SIZE = 16
Word = ctypes.c_uint64


def find_tools_functions() -> list[int]:
    slots = (Word * SLOTS)()
    segment = (Word * 3)(1, SLOTS, ctypes.addressof(slots))
    module = struct.pack(
        "4H4Q", NVTX_VERSION, 40, MEMORY_MODULE, MEMORY_COMPATIBILITY, 1, ctypes.addressof(segment), 0, 0
    )
    tool = ctypes.CDLL(os.environ.get("NVTX_INJECTION64_PATH"))
    if hasattr(tool, "InitializeInjectionNvtxExtension"):
        tool.InitializeInjectionNvtxExtension(module)
    if not slots[REGISTER_HEAP] or not slots[REGISTER_REGIONS]:
        raise RefusalError(
            "this compute-sanitizer cannot be told the bounds of the buffers", "use that of CUDA 12.5 or later"
        )
    return list(slots)


def take_on_host(span: range) -> None:
    libc = ctypes.CDLL(None)
    libc.mmap.restype = Word
    access, kind = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    if libc.mmap(Word(span.start), Word(len(span)), access, kind, -1, Word(0)) != span.start:
        raise AddressesTakenError(span)


def tell_bounds(spans: list[range], buffers: list[range]) -> None:
    functions = find_tools_functions()
    register_heap = ctypes.CFUNCTYPE(Word, Word, ctypes.c_char_p)(functions[REGISTER_HEAP])
    register_regions = ctypes.CFUNCTYPE(None, Word, ctypes.c_char_p)(functions[REGISTER_REGIONS])
    extent = (Word * 2)()
    described = RANGE_SIZE, ctypes.addressof(extent)
    for span in spans:
        extent[:] = [len(span), span.start]
        heap = register_heap(
            0, struct.pack("HH4xII2Q16x", MEMORY_COMPATIBILITY, 48, SUBALLOCATOR, VIRTUAL_ADDRESS, *described)
        )
        for part in filter(None, (range(max(each.start, span.start), min(each.stop, span.stop)) for each in buffers)):
            extent[:] = [len(part), part.start]
            register_regions(0, struct.pack("HHI4Q8x", MEMORY_COMPATIBILITY, 48, VIRTUAL_ADDRESS, heap, 1, *described))


class BoundedLayout:
    def __init__(self, driver: Driver, plan: Plan) -> None:
        self.driver = driver
        self.buffers = [range_of(buffer) for buffer in plan["buffers"] if buffer["kind"] == "reached"]
        middles = (
            range(each.start + -each.start % RESERVATION, each.stop - each.stop % RESERVATION) for each in self.buffers
        )
        self.on_gpu = list(filter(None, middles))
        self.on_host = rest_of(spans_of(self.buffers, mmap.PAGESIZE), self.on_gpu)
        reserve(driver, self.on_gpu)
        for span in self.on_host:
            take_on_host(span)

    def map(self) -> None:
        map_on_gpu(self.driver, self.on_gpu)
        for span in self.on_host:
            self.driver.call("cuMemHostRegister_v2", span.start, len(span), SEEN_BY_GPU)
        tell_bounds(self.on_host, self.buffers)
