from setuptools import Extension, setup

setup(name="signals", py_modules=[], ext_modules=[Extension("signals", ["signals.cpp"], extra_compile_args=["-O3"])])
