"""Numba with its real compiler. Each kernel's PTX goes to a file where its code would be loaded and launched."""

from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np

np.row_stack = np.vstack  # Numba-CUDA still uses it.
from numba import cuda  # noqa: E402
from numba.cuda import codegen, dispatcher, types  # noqa: E402

BIAS = 1234567


@cuda.jit(device=True)
def twice(value):
    return value * 2  # @doubled


@cuda.jit
def scale(values, factor):
    total = 0  # @first
    total += twice(values[cuda.grid(1)]) / factor
    values[0] = total + BIAS  # @store


class LaunchedError(Exception):
    pass


def load(library, launches=count(1)):  # noqa: B008
    number = next(launches)
    Path(f"{number}.ptx").write_text(library.get_asm_str())
    Path(f"{number}.cubin").write_bytes(library.get_cubin().code)
    raise LaunchedError


def launch(kernel):
    try:
        kernel.launch((), (1, 1, 1), (1, 1, 1))
    except LaunchedError:
        return kernel


dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=(9, 0))
dispatcher._Kernel.bind = lambda _kernel: None
codegen.CUDACodeLibrary._ensure_cc = lambda _library, _capability: (9, 0)
codegen.CUDACodeLibrary.get_cufunc = load
kernel = launch(scale.compile((types.float32[::1], types.float64)))  # @launch
BIAS = 7654321
launch(kernel)  # @again
print(True)
