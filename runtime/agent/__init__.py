"""The agent: stops and steps Python from inside the program, and evaluates expressions there.

The program must see no trace of it. So this file loads the other modules apart from `sys.modules`, with built-ins of
their own, and they import only what is built into the interpreter and has been loaded by it.
"""

import builtins
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

# Warnings, coverage.py and torch.compile all pass over code whose file's name starts like this.
FILE = "<frozen importlib pycudadbg>"
FUTURE_ANNOTATIONS = 0x1000000


def start(sources: "dict[str, str]", native_functions: "dict[str, Any]") -> "Any":
    """Gives the `Hooks`, which the runtime calls."""
    new_module = type(sys)
    modules = {"native": new_module("native")}
    vars(modules["native"]).update(native_functions, FILE=FILE)

    def load(name: str, _globals: "Any", _locals: "Any", names: "Any", level: int) -> "ModuleType":
        if level == 0:
            return builtins.__import__(name, _globals, _locals, names)
        if name not in modules:
            module = new_module(name)
            vars(module)["__builtins__"] = own_builtins
            exec(compile(sources[name], FILE, "exec", FUTURE_ANNOTATIONS), vars(module))
            modules[name] = module
        return modules[name]

    own_builtins = {**vars(builtins), "__import__": load}
    return load("hooks", None, None, None, 1).Hooks()
