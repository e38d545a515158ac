"""For `--nan` and `--checksums`: meets PyTorch and its compiler as the program imports them."""

import sys

from ..native import watch_modules
from .asking import ask
from .hooks import after_import

ADAPTERS = {
    "torch": "torch_checks",
    "torch._inductor.runtime.triton_heuristics": "inductor_gpu_checks",
    "torch._inductor.async_compile": "inductor_cpu_checks",
}


class Hooks:
    def __init__(self) -> None:
        self.awaited = list(ADAPTERS)
        watch_modules(self.awaited, self.meet_modules)

    def meet_modules(self) -> None:
        for name in ADAPTERS:
            if name in self.awaited and (module := sys.modules.get(name)) is not None:
                self.awaited.remove(name)
                after_import(module, Adapter(name).load)


class Adapter:
    def __init__(self, module: str) -> None:
        self.module = module

    def load(self) -> None:
        try:
            __import__(ADAPTERS[self.module], globals(), None, ("",), 1)
        except Exception as error:
            version = getattr(sys.modules.get("torch"), "__version__", "")
            ask("not-checked", self.module, version, f"{type(error).__name__}: {error}")
