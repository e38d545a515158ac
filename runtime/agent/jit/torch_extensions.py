"""Has `load` and `load_inline` make a debug build, in a folder of ours, of an extension that is to be debugged."""

import inspect
import os
from collections.abc import Callable
from typing import Any

from torch.utils import cpp_extension

from .asking import ask
from .patches import around

SIGNATURE = inspect.signature(cpp_extension._jit_compile)


@around(cpp_extension, "_jit_compile")
def build(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    call = SIGNATURE.bind(*arguments, **keywords)
    given = call.arguments
    answer = ask("extension", given["name"], given["build_directory"], *given["sources"])
    if not answer:
        return original(*arguments, **keywords)
    count = len(given["sources"])
    given["build_directory"], given["sources"] = answer[0], answer[1 : 1 + count]
    variables = dict(setting.split("=", 1) for setting in answer[1 + count :])
    before = {name: os.environ.pop(name) for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        return original(*call.args, **call.kwargs)
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
