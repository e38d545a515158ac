"""Launches a Triton kernel's debug form in its place. The objects that the program holds stay as they are."""

import json
import re
import threading
from collections.abc import Callable
from typing import Any

from triton import JITFunction
from triton.compiler import ASTSource, CompiledKernel
from triton.language import constexpr
from triton.runtime import Autotuner

from .asking import ask
from .launcher import FORMS, Condition, DebugForms, failure_told_as
from .patches import around
from .triton_sources import constant_of, functions_in, is_followed, launch_parameters, options_of


class Autotuning(threading.local):
    launches: int | None = None  # Of the configuration that is being timed.


autotuning = Autotuning()


@around(Autotuner, "_bench")
def time_configuration(original: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    autotuning.launches = 0
    ask("timing", 1)
    try:
        return original(*arguments, **keywords)
    finally:
        autotuning.launches = None
        ask("timing", 0)


def launcher_of(kernel: Any, usual: Any = CompiledKernel.run.fget) -> Any:
    launch = usual(kernel)
    forms = vars(kernel)[FORMS] if FORMS in vars(kernel) else meet(kernel)
    if forms is None or (orders := forms.orders()) is None:
        return launch
    # Timings must be those of the real code, or another configuration might win. The first launch is not timed.
    if autotuning.launches is not None:
        autotuning.launches += 1
        if autotuning.launches > 1 or not orders.is_for_all_kernels:
            return launch
    form = forms.form_for(kernel, orders)
    if form is None:
        return launch

    def launch_debug_form(x: int, y: int, z: int, stream: int, _function: int, _metadata: Any, *rest: Any) -> Any:
        return usual(form)(x, y, z, stream, form.function, form.packed_metadata, *rest)

    return launch_debug_form


CompiledKernel.run = property(launcher_of)


def meet(kernel: Any) -> DebugForms[Any] | None:
    forms = vars(kernel)[FORMS] = None
    with failure_told_as("failed", kernel.name):
        is_python = isinstance(kernel.src, ASTSource) and is_followed(kernel.src.fn)
        if is_python and kernel.metadata.target.backend == "cuda":
            forms = vars(kernel)[FORMS] = DebugForms(functions_in(kernel.src), load_debug_form)
            describe(kernel, forms.functions[0].file)
    return forms


def load_debug_form(kernel: Any, conditions: list[Condition]) -> Any:
    from .triton_compiler import compile_for_debugging

    return compile_for_debugging(kernel, conditions)


def describe(kernel: Any, file: str) -> None:
    """For a stop in the optimised code. If that came from the cache, its lines may name a copy of the file."""
    source = kernel.src
    parameters = launch_parameters(source)
    fields: list[object] = []
    for position, name in enumerate(source.fn.arg_names):
        if parameter := parameters.get(name):
            fields += name, parameter.element.name + "*" * parameter.element.is_pointer, parameter.position
        elif (position,) in source.constants:
            fields += name, "", constant_of(source.constants[position,]).value
    recorded = re.search(r'\.file\s+1 "(.*)"', kernel.asm.get("ptx", ""))
    cubin = next(path for name, path in kernel.metadata_group.items() if name.endswith(".cubin"))
    ask("kernel", kernel.name, cubin, recorded[1] if recorded else file, file, kernel.metadata.num_ctas, *fields)
    ask("specialization", cubin, json.dumps(specialization_of(kernel, file), default=str))


def specialization_of(kernel: Any, file: str) -> dict[str, object]:
    """What a replay needs in order to compile it again, from source that may have changed."""
    source = kernel.src
    return {
        "file": file,
        "module": source.fn.__module__,
        "name": source.fn.__name__,
        "parameters": source.fn.arg_names,
        "signature": source.signature,
        "constants": [(path, spelling_of(value)) for path, value in source.constants.items()],
        "attributes": list(source.attrs.items()),
        "options": options_of(kernel),
    }


def spelling_of(constant: Any) -> str:
    """As an expression in the kernel's module."""
    if isinstance(constant, constexpr):
        return spelling_of(constant.value)
    if isinstance(constant, JITFunction):
        return str(constant.__name__)
    return f"float('{constant}')" if isinstance(constant, float) else repr(constant)
