"""Does the work that its argument names five times, on other numbers each time. Prints whether it was right."""

import ctypes
import sys

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

SIZE = 256


@triton.jit
def doubled(x):
    return x * 2  # @doubled


@triton.jit
def scale_kernel(source, target, n, bias, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    x = tl.load(source + offsets, mask=offsets < n)
    tl.store(target + offsets, doubled(x) + bias, mask=offsets < n)  # @store


@triton.jit
def tile_kernel(source, target):
    target.store([tl.program_id(0) * 32, 0], source.load([tl.program_id(0) * 32, 0]) + 1)


def launch(name, *arguments):
    words = [each if isinstance(each, int) else each.data_ptr() for each in arguments]
    function = getattr(ctypes.CDLL("./libcaptured.so"), "launch_" + name)
    function(*map(ctypes.c_void_p, [*words, torch.cuda.current_stream().cuda_stream]))  # @launch


def rows(x):
    parts = [x.flatten().clone(), x.flatten() + 1, x.flatten().cpu().pin_memory()]
    table = torch.tensor([part.data_ptr() for part in parts], device="cuda")
    launch("add_rows", table, 3, out := torch.empty_like(parts[0]), x.numel())
    return out, 2 * (3 * x.flatten() + 4) + torch.arange(x.numel(), device="cuda") % 3


def cluster(x):
    launch("read_neighbour", x, out := torch.empty_like(x[0]), SIZE)
    return out, x[0].view(-1, 4).roll(-1, 1).flatten()


def triton_scale(x):
    scale_kernel[(x.numel() // 128,)](x, out := torch.empty_like(x), x.numel(), 0.5, block=128)  # @scale
    return out, x * 2 + 0.5


def large(x):
    return triton_scale(x.repeat(300, 1))


def tensor_map(x):
    out = torch.empty_like(x)
    tile_kernel[(SIZE // 32,)](*(TensorDescriptor.from_tensor(each, [32, SIZE]) for each in (x, out)))
    return out, x + 1


def softmax(x):
    return x.softmax(1), x.exp() / x.exp().sum(1, keepdim=True)


def compiled(x):
    return torch.compile(torch.sin)(x), x.sin()


def cupy_raw(x):
    import cupy

    source = 'extern "C" __global__ void negate(const float* in, float* out) { out[threadIdx.x] = -in[threadIdx.x]; }'
    out = torch.empty_like(x[0])
    cupy.RawKernel(source, "negate")((1,), (SIZE,), (cupy.asarray(x), cupy.asarray(out)))
    return out, -x[0]


def attention(x):
    heads = x.view(1, 4, SIZE, -1).bfloat16()
    out = torch.nn.functional.scaled_dot_product_attention(heads * 0, heads, heads)  # @attention
    return out.float(), heads.float().mean(2, keepdim=True).expand_as(out)


def matmul(x, dtype=torch.bfloat16):
    a, b = x.to(dtype), torch.eye(SIZE, device="cuda", dtype=dtype) * 2
    out = a @ b  # @matmul
    return out.float(), x * 2


def matmul32(x):
    return matmul(x, torch.float32)


def overrun(x):
    small, neighbour = x[0, :128].clone(), x[1, :128].clone()
    launch("shift", small, out := torch.empty(1024, device="cuda"), 1)
    return out[:128], torch.cat([small[1:], neighbour[:1]]) if neighbour.data_ptr() == small.data_ptr() + 512 else out[
        :128
    ]


def race(x):
    launch("race", out := torch.empty_like(x))
    return out[0, :128] < 128, torch.ones(128, device="cuda", dtype=torch.bool)


def texture(x):
    launch("sample", x, out := torch.empty(1, device="cuda"))
    return out, x[0, :1]


def in_graph(work, x):
    work(x)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        out, expected = work(x + 0)
        out = out + 0

    def replay(_):
        graph.replay()  # @replay
        return out, expected

    return replay


def main(name, *flags):
    unreached = torch.ones(1 << 28, device="cuda")
    x = torch.zeros(SIZE, SIZE, device="cuda")
    work = in_graph(globals()[name], x) if "graph" in flags else globals()[name]
    verdicts = []
    for step in range(1, 6):
        x.copy_((torch.arange(SIZE * SIZE, device="cuda").view(SIZE, SIZE) + step) % 7)
        verdicts.append(torch.allclose(*work(x), rtol=0.02))  # @work
    print(all(verdicts) and bool(unreached.all()))


main(*sys.argv[1:])
