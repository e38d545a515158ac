import os

import torch
from setuptools import setup
from torch.utils.cpp_extension import CUDA_HOME, BuildExtension, CppExtension, CUDAExtension

# With no GPU to ask, PyTorch must be told which to compile for. Otherwise the module has only its CPU path.
if CUDA_HOME and (torch.cuda.is_available() or "TORCH_CUDA_ARCH_LIST" in os.environ):
    extension = CUDAExtension("scaling", ["module.cpp", "scale.cu"], define_macros=[("WITH_CUDA", None)])
else:
    extension = CppExtension("scaling", ["module.cpp"])

setup(ext_modules=[extension], cmdclass={"build_ext": BuildExtension})
