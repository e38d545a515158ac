import sys

import torch
import triton
import triton.language as tl


@triton.jit
def times(values, factor: tl.constexpr):
    product = values * factor  # @product
    return product  # noqa: RET504


@triton.jit
def add(x_ptr, y_ptr, out_ptr, n, scale, far, BLOCK: tl.constexpr, MODE: tl.constexpr):
    """Its docstring has no code."""
    pid = tl.program_id(0)  # @first
    offsets = pid * BLOCK + tl.arange(0, BLOCK)  # @second
    mask = offsets < n
    x = tl.load(x_ptr + offsets, mask=mask)
    y = tl.load(y_ptr + offsets, mask=mask)
    for k in range(n // n + 1):  # @loop
        x += times(y, 2) + k  # @call
    if MODE == "never":
        x = -x  # @dead
    result = x * scale  # @result
    tl.store(  # @store
        out_ptr + offsets + tl.where(pid == 3, far, 0),  # @continued
        result,
        mask=mask,
    )


mode = sys.argv[1] if sys.argv[1:] else ""
programs = 16384 if mode == "many" else 4
n = 512 * programs - 48
x = torch.arange(n, device="cuda").float()
y = (x % 1000 / 4).half()
out = torch.zeros_like(x)
grid = (programs,)
arguments = (x, y, out, n, 0.5, 1 << 40 if mode == "fault" else 0)
if mode == "tuned":
    configurations = [triton.Config({"BLOCK": 512}, num_warps=warps) for warps in (2, 4)]
    triton.autotune(configurations, key=[])(add)[grid](*arguments, MODE="plain")
elif mode == "graph":
    add[grid](*arguments, BLOCK=512, MODE="plain")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        add[grid](*arguments, BLOCK=512, MODE="plain")
    graph.replay()  # @replay
else:
    add[grid](*arguments, BLOCK=512, MODE="plain")  # @launch
    add[grid](*arguments, BLOCK=512, MODE="plain")  # @again
print(torch.equal(out, (x + 2 * y + (2 * y + 1)) * 0.5))  # @done
