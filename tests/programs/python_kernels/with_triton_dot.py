import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def sum_rows(source, target, factor):
    tile = source.load([0, 0])  # @load
    sums = tl.dot(tile, tl.full((16, 16), factor, tl.float16))  # @dot
    target.store([0, 0], sums)  # @store


matrix = torch.arange(64 * 16).reshape(64, 16)
source, target = matrix.half().cuda(), torch.zeros(64, 16, device="cuda")
sum_rows[(1,)](*(TensorDescriptor.from_tensor(each, [64, 16]) for each in (source, target)), 3)
print(torch.equal(target.cpu().long(), 3 * matrix.sum(1, keepdim=True).expand(64, 16)))
