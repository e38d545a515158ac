"""Tells the launcher what each of CuPy's modules is compiled from, though CuPy may have it in its cache."""

import inspect
from collections.abc import Callable
from typing import Any

from cupy.cuda import compiler

from .asking import ask
from .patches import around

ADDED_OPTIONS = ("-ftz=true", "--device-as-default-execution-space")  # By CuPy, further on.
SIGNATURE = inspect.signature(compiler._compile_with_cache_cuda)


@around(compiler, "_compile_with_cache_cuda")
def load_module(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    given = SIGNATURE.bind(*arguments, **keywords).arguments
    options = (*given["options"], *ADDED_OPTIONS)
    instances = given.get("name_expressions") or ()
    # The fields are those of core/jit/nvrtc_recipe.hpp.
    ask("nvrtc", f"S{given['source']}", *(f"O{each}" for each in options), *(f"E{each}" for each in instances))
    try:
        return original(*arguments, **keywords)
    finally:
        ask("nvrtc")
