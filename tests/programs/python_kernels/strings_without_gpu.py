"""CuPy and NVRTC with their real compilers, on module_driver.cpp."""

import ctypes
import sys
import textwrap

FACTOR = 3
SOURCE = textwrap.dedent(f"""
    #define LAST 99
    /* It's "a comment,
       with a brace {{ */
    extern "C" __global__ void scale(float* values) {{
        int i = threadIdx.x;  // @first
        values[i] *= {FACTOR};  // @changed
        if (i == LAST)
            values[0] = 0;  // @lone
    }}
""")  # @end
driver = ctypes.CDLL("./libcuda.so.1")
driver.cuInit(0)


class Module(ctypes.c_void_p):
    def load(self, cubin):
        assert driver.cuModuleLoadData(ctypes.byref(self), cubin) == 0

    def _set_mapping(self, _mapping):
        pass

    def launch(self):
        function = ctypes.c_void_p()
        driver.cuModuleGetFunction(ctypes.byref(function), self, b"scale")
        assert driver.cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, None, None, None) == 0


if sys.argv[1] == "cupy":
    from types import SimpleNamespace

    from cupy.cuda import compiler

    compiler.function = SimpleNamespace(Module=Module)
    compiler._get_arch_for_options_for_nvrtc = lambda _arch: ("-arch=sm_90", "cubin")
    module = compiler._compile_module_with_cache(SOURCE, arch="90")
else:
    from cuda.bindings import nvrtc

    program = nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"scale.cu", 0, [], [])[1]
    nvrtc.nvrtcCompileProgram(program, 1, [b"-arch=sm_90"])
    cubin = b" " * nvrtc.nvrtcGetCUBINSize(program)[1]
    nvrtc.nvrtcGetCUBIN(program, cubin)
    module = Module()
    module.load(cubin)
module.launch()  # @launch
module.launch()  # @again
print(True)
