import triton
import triton.language as tl


@triton.jit
def normalize_kernel(source, target, width: tl.constexpr):
    offsets = tl.program_id(0) * width + tl.arange(0, width)
    row = tl.load(source + offsets).to(tl.float32)
    tl.store(target + offsets, row / tl.sum(row))  # @normalize


@triton.jit
def total_kernel(source, total, width: tl.constexpr):
    tl.atomic_add(total, tl.sum(tl.load(source + tl.program_id(0) * width + tl.arange(0, width))))


@triton.jit
def softmax_kernel(source, target, width: tl.constexpr, version: tl.constexpr):
    offsets = tl.program_id(0) * width + tl.arange(0, width)
    powers = tl.exp(tl.load(source + offsets))
    if version == 2:
        powers = powers.to(tl.bfloat16).to(tl.float32)
    tl.store(target + offsets, powers / tl.sum(powers))
