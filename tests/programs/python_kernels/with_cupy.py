import sys

import cupy
import numpy as np

FACTOR = 3
SOURCE = f"""
// It is a format, as these often are.
__device__ int calls;
extern "C" __global__ void scale(const float* in, float* out, long far) {{
    int i = blockIdx.x * blockDim.x + threadIdx.x;  // @first
    float value = in[i];  // @second
    value *= {FACTOR};
    if (i == 0)
        atomicAdd(&calls, 1);  // @counted
    out[i + (i == 70 ? far : 0)] = value;  // @store
}}
"""

mode = sys.argv[1] if sys.argv[1:] else ""
blocks = 65536 if mode == "many" else 4
x = cupy.arange(blocks * 32, dtype=cupy.float32)
out = cupy.zeros_like(x)
arguments = (x, out, np.int64(1 << 40 if "fault" in mode else 0))
if mode == "nvrtc":
    from cuda.bindings import nvrtc

    program = nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"scale.cu", 0, [], [])[1]
    nvrtc.nvrtcCompileProgram(program, 1, [f"-arch=sm_{cupy.cuda.Device().compute_capability}".encode()])
    cubin = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
    nvrtc.nvrtcGetCUBIN(program, cubin)
    module = cupy.cuda.function.Module()
    module.load(cubin)
    address = module.get_global_var("calls")
else:
    module = cupy.RawModule(code=SOURCE, options=("-lineinfo",) if "lines" in mode else ())
    address = module.get_global("calls").ptr
scale = module.get_function("scale")
scale((blocks,), (32,), arguments)  # @launch
scale((blocks,), (32,), arguments)  # @again
calls = np.zeros(1, np.int32)  # @after
cupy.cuda.runtime.memcpy(calls.ctypes.data, address, 4, cupy.cuda.runtime.memcpyDeviceToHost)
print(bool((out == x * FACTOR).all()) and calls[0] == 2)  # @done
