from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension

setup(name="lookup", ext_modules=[CUDAExtension("lookup", ["lookup.cu"])], cmdclass={"build_ext": BuildExtension})
