import sys

import numpy as np

np.row_stack = np.vstack  # Numba-CUDA still uses it.
from numba import cuda, float32  # noqa: E402

BIAS = 1


@cuda.jit(device=True)
def twice(value):
    doubled = value * 2  # @doubled
    return doubled  # noqa: RET504


@cuda.jit(cache=True)
def scale(matrix, out, factor, far):
    row, column = cuda.blockIdx.x, cuda.threadIdx.x  # @first
    tile = cuda.shared.array(32, float32)  # @second
    tile[column] = column * 10
    cuda.syncthreads()
    value = matrix[row, column]
    is_large = value > 3
    total = 0
    for k in range(3):
        total += k * 0.5
    later = twice(value) * factor + total + BIAS  # @result
    out[row + (far if row == 3 else 0), column] = min(later, is_large / (factor - factor) + 1e30)  # @store


mode = sys.argv[1] if sys.argv[1:] else ""
rows = 16384 if mode == "many" else 4
host = np.arange(rows * 32, dtype=np.float32).reshape(rows, 32) + 4
matrix, out = cuda.to_device(host), cuda.device_array_like(host)
launch, far = scale[rows, 32], 1 << 34 if mode == "fault" else 0
launch(matrix, out, 2.5, far)  # @launch
BIAS = 1000
launch(matrix, out, 2.5, far)  # @again
print(np.array_equal(out.copy_to_host(), host * 5 + 2.5))  # @done
