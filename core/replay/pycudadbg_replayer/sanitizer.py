"""Tells compute-sanitizer where each buffer ends. It would otherwise know only the mappings that they are in.

That is done by NVTX's memory extension, which is only C headers. So this does what those do to find the tool's functions.
"""

import ctypes
import os
import struct

from .driver import Plan, RefusalError
from .memory import PAGE, spans_of

NVTX_VERSION, MEMORY_MODULE, MEMORY_COMPATIBILITY = 3, 1, 0x102
REGISTER_HEAP, REGISTER_REGIONS, SLOTS = 0, 3, 63
SUBALLOCATOR, VIRTUAL_ADDRESS = 1, 1
RANGE_SIZE = 16
Word = ctypes.c_uint64


def find_tools_functions() -> ctypes.Array[Word]:
    slots = (Word * SLOTS)()
    segment = (Word * 3)(1, SLOTS, ctypes.addressof(slots))
    module = struct.pack("4H4Q", NVTX_VERSION, 40, MEMORY_MODULE, MEMORY_COMPATIBILITY, 1, ctypes.addressof(segment), 0, 0)
    tool = ctypes.CDLL(os.environ.get("NVTX_INJECTION64_PATH"))
    if hasattr(tool, "InitializeInjectionNvtxExtension"):
        tool.InitializeInjectionNvtxExtension(module)
    if not slots[REGISTER_HEAP] or not slots[REGISTER_REGIONS]:
        raise RefusalError("this compute-sanitizer cannot be told the bounds of the buffers", "use that of CUDA 12.5 or later")
    return slots


def tell_bounds(plan: Plan) -> None:
    slots = find_tools_functions()
    register_heap = ctypes.CFUNCTYPE(Word, Word, ctypes.c_char_p)(slots[REGISTER_HEAP])
    register_regions = ctypes.CFUNCTYPE(None, Word, ctypes.c_char_p)(slots[REGISTER_REGIONS])
    for span in spans_of(plan["regions"], PAGE):
        extent = (Word * 2)(len(span), span.start)
        heap = register_heap(0, struct.pack("HH4xIIQQ16x", MEMORY_COMPATIBILITY, 48, SUBALLOCATOR, VIRTUAL_ADDRESS, RANGE_SIZE,
                                            ctypes.addressof(extent)))
        for buffer in plan["buffers"]:
            if buffer["kind"] == "reached" and buffer["start"] in span:
                extent = (Word * 2)(buffer["size"], buffer["start"])
                register_regions(0, struct.pack("HHI5Q", MEMORY_COMPATIBILITY, 48, VIRTUAL_ADDRESS, heap, 1, RANGE_SIZE,
                                                ctypes.addressof(extent), 0))
