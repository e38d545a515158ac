import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def square(source, target, rounds, SIZE: tl.constexpr):
    tile = source.load([0, 0])  # @load
    product = tl.dot(tile, tile) * rounds  # @dot
    target.store([0, 0], product)  # @store


matrix = torch.arange(64 * 64).reshape(64, 64) % 5
source, target = matrix.half().cuda(), torch.zeros(64, 64, device="cuda")
square[(1,)](*(TensorDescriptor.from_tensor(each, [64, 64]) for each in (source, target)), 3, 64)
print(torch.equal(target.cpu().long(), matrix @ matrix * 3))
