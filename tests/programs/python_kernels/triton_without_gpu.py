"""Triton with its real compiler, and a driver that writes each kernel that it is to launch to a file."""

from pathlib import Path
from types import SimpleNamespace

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def times(values, factor: tl.constexpr):
    return values * factor  # @product


@triton.jit
def larger(one, other):
    return tl.maximum(one, other)  # @combine


@triton.jit
def add(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)  # @first
    x = tl.load(x_ptr + offsets, mask=offsets < n)  # @load
    for k in range(n):  # @loop
        x += times(x, 2) + k  # @call
    top = tl.reduce(x, 0, larger)  # @reduce
    tl.store(  # @store
        out_ptr + offsets,  # @continued
        x - top,
    )


@triton.jit
def other(out_ptr):
    tl.store(out_ptr, 1)


class Driver:
    def __init__(self):
        self.utils = self
        self.launches = 0

    def get_current_target(self):
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self):
        return 0

    def get_current_stream(self, _device):
        return 0

    def get_device_properties(self, _device):
        return {"max_shared_mem": 48 << 10}

    def load_binary(self, _name, cubin, _shared, _device):
        return SimpleNamespace(), cubin, 32, 0, 1024

    def unload_module(self, _module):
        pass

    def launcher_cls(self, _source, _metadata):
        def launch(_x, _y, _z, _stream, cubin, *_rest):
            self.launches += 1
            Path(f"{self.launches}.cubin").write_bytes(cubin)

        return launch


triton.runtime.driver.set_active(Driver())
tensor = triton.MockTensor(tl.float32)
add[(4,)](tensor, tensor, 100, BLOCK=512)  # @launch
add[(4,)](tensor, tensor, 100, BLOCK=512)  # @again
other[(1,)](tensor)
print(True)
