"""Has the interposer observe PyTorch's operations. runtime/checks/torch_observer.cpp has the functions called here."""

import atexit
import ctypes
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .torch_operators import describe

interposer = ctypes.PyDLL(None)
interposer.pycudadbg_observe_torch.restype = interposer.pycudadbg_begin_kernel.restype = ctypes.c_bool

PLAIN_KEYS = "CPU CUDA AutogradCPU AutogradCUDA ADInplaceOrView AutocastCPU AutocastCUDA Conjugate"
READ, CHANGED, FILLED = 1, 2, 4  # Of TorchArgument::Use.
Operation = ctypes.CFUNCTYPE(None)


class Samples(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("library", "written", "indices", "data", "bytes", "keys", "plain_keys")),
        ("run_operation", Operation),
    )


def describe_operators() -> None:
    for schema in torch._C._jit_get_all_schemas():
        if description := describe(schema):
            interposer.pycudadbg_describe_operator(schema.name.encode(), schema.overload_name.encode(), *description)


def observe() -> None:
    written, indices, values = torch.zeros(37), torch.zeros(1, dtype=torch.int64), torch.zeros(1)
    plain_keys = 0
    for name in PLAIN_KEYS.split():
        plain_keys |= torch._C.DispatchKeySet(torch._C._dispatch_key_parse(name)).raw_repr()

    def run_operation() -> None:
        written.index_put_((indices,), values)

    samples = Samples(
        ctypes.CDLL(torch._C.__file__)._handle,
        written._cdata,
        indices._cdata,
        written.data_ptr(),
        written.nbytes,
        torch._C._dispatch_keys(written).raw_repr(),
        plain_keys,
        Operation(run_operation),
    )
    if not interposer.pycudadbg_observe_torch(ctypes.byref(samples)):
        raise NotImplementedError("its objects are not laid out as in any version that is known")


def run_checked(name: str, arguments: Sequence[object], uses: bytes, run: Callable[[], Any]) -> Any:
    """For a compiled kernel. There is a use for each of its first arguments."""
    tensors = [each._cdata if isinstance(each, torch.Tensor) else None for each in arguments[: len(uses)]]
    count = ctypes.c_size_t(len(tensors))
    if not interposer.pycudadbg_begin_kernel(name.encode(), (ctypes.c_void_p * len(tensors))(*tensors), uses, count):
        return run()
    has_run = False
    try:
        result = run()
        has_run = True
        return result
    finally:
        interposer.pycudadbg_end_kernel(has_run)


describe_operators()
observe()
atexit.register(ctypes.CDLL(None).pycudadbg_finish_checks)
