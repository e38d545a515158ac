"""Tells the interposer of the tensors of torch.compile's Triton kernels, which allocates them past the dispatcher."""

from collections.abc import Callable
from typing import Any

from torch._inductor.runtime.triton_heuristics import CachingAutotuner

from .patches import around
from .torch_checks import CHANGED, FILLED, READ, run_checked

USES = "_pycudadbg_uses"


def uses_of(kernel: Any) -> bytes:
    """A kernel of the user's own has names that say nothing."""

    def use_of(name: str) -> int:
        if name in kernel.mutated_arg_names:
            return CHANGED
        return READ if name.startswith("in_ptr") else FILLED if name.startswith(("out_ptr", "ws_ptr")) else CHANGED

    return bytes(use_of(name) for name, type_ in kernel.triton_meta["signature"].items() if type_ != "constexpr")


@around(CachingAutotuner, "run")
def run(original: Callable[..., Any], kernel: Any, *arguments: Any, **keywords: Any) -> Any:
    if USES not in vars(kernel):
        vars(kernel)[USES] = uses_of(kernel)
    name = kernel.inductor_meta.get("kernel_name") or kernel.fn.__name__
    return run_checked(name, arguments, vars(kernel)[USES], lambda: original(kernel, *arguments, **keywords))
