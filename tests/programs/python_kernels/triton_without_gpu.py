"""Triton with its real compiler and no GPU."""

import triton
import triton.language as tl
from triton_driver import Driver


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
def other(pair, out_ptr):
    tl.store(out_ptr, pair[0])  # @tuple


triton.runtime.driver.set_active(Driver())
tensor = triton.MockTensor(tl.float32)
add[(4,)](tensor, tensor, 100, BLOCK=512)  # @launch
add[(4,)](tensor, tensor, 100, BLOCK=512)  # @again
other[(1,)]((5, 6), tensor)
print(True)
