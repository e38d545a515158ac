"""The agent: stops and steps Python from inside the program, and evaluates expressions there.

The program must see no trace of it. So this file loads the other modules apart from `sys.modules`, with built-ins of
their own, and they import only what is built into the interpreter and has been loaded by it.
"""

import builtins
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType
    from typing import Any

# Warnings, coverage.py and torch.compile all pass over code whose file's name starts like these.
FILE = "<frozen importlib pycudadbg>"
JIT_FILE = "<frozen importlib pycudadbg.jit>"
FUTURE_ANNOTATIONS = 0x1000000


def start(sources: "dict[str, str]", native_functions: "dict[str, Any]") -> "Callable[[str], Any]":
    """Gives a function that makes the `Hooks` of a module, which the runtime calls."""
    new_module = type(sys)
    modules = {"native": new_module("native")}
    vars(modules["native"]).update(native_functions, FILE=FILE)

    def load(name: str) -> "ModuleType":
        if name not in modules:
            module = new_module(name)
            vars(module)["__builtins__"] = own_builtins
            file = JIT_FILE if name.startswith("jit.") else FILE
            exec(compile(sources[name], file, "exec", FUTURE_ANNOTATIONS), vars(module))
            modules[name] = module
        return modules[name]

    def import_(name: str, namespace: "Any" = None, _locals: "Any" = None, names: "Any" = (), level: int = 0) -> "Any":
        if level == 0:
            return builtins.__import__(name, namespace, _locals, names)
        return load(".".join([*namespace["__name__"].split(".")[:-level], name]))

    own_builtins = {**vars(builtins), "__import__": import_}
    return lambda name: load(name).Hooks()
