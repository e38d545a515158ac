"""Tells the interposer of the C++ kernels of torch.compile, and of their tensors."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import LambdaFuture

from .patches import around
from .torch_checks import CHANGED, FILLED, READ, run_checked

Kernel = Callable[..., Any]
POINTER = re.compile(r"\b(in_out|in|out)_ptr\d+")
USES = {"in": READ, "in_out": CHANGED, "out": FILLED}


def checked(kernel: Kernel, source: str) -> Kernel:
    parameters = re.search(r"\bkernel\(([^)]*)\)", source)
    uses = bytes(USES[kind] for kind in POINTER.findall(parameters[1] if parameters else ""))
    return lambda *arguments: run_checked("a C++ kernel of torch.compile", arguments, uses, lambda: kernel(*arguments))


@around(AsyncCompile, "cpp_pybinding")
def load(original: Callable[..., Any], compiler: Any, types: Sequence[str], source: str) -> Any:
    loaded = original(compiler, types, source)
    if isinstance(loaded, LambdaFuture):
        return LambdaFuture(lambda: checked(loaded.result(), source))
    return checked(loaded, source)
