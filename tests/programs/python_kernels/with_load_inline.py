import sys

import torch
from torch.utils.cpp_extension import load_inline

mode = sys.argv[1] if sys.argv[1:] else ""  # @before
KERNEL = """
__global__ void scale(const float* in, float* out, long far) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;  // @first
    float value = in[i];  // @second
    value *= 3;
    out[i + (i == 70 ? far : 0)] = value;  // @store
}

void run(long in, long out, long far) {
    cudaLaunchConfig_t configuration{dim3(4), dim3(32)};  // @host
    cudaLaunchKernelEx(&configuration, scale, (const float*)in, (float*)out, far);  // @ex
}
"""
module = load_inline(
    "inline_scale",
    "#include <pybind11/pybind11.h>\nvoid run(long, long, long);",
    KERNEL,
    functions=["run"],
    with_pytorch_error_handling=False,
    no_implicit_headers=True,
)
x = torch.arange(128, device="cuda").float()
out = torch.zeros_like(x)
module.run(x.data_ptr(), out.data_ptr(), 1 << 40 if mode == "fault" else 0)  # @launch
print(torch.equal(out, x * 3))  # @done
