"""What Triton's objects say of a kernel's source and arguments."""

import dataclasses
from typing import Any

import triton
import triton.language as tl
from triton.backends.nvidia.compiler import CUDAOptions

from .launcher import Function, file_of
from .reach import functions_reached
from .triton_scopes import Constant, Element, Parameter

# Those that NumPy and PyTorch have another name for.
TYPE_NAMES = {
    "int1": "bool",
    "fp8e4nv": "float8_e4m3fn",
    "fp8e4b8": "float8_e4m3fnuz",
    "fp8e5": "float8_e5m2",
    "fp8e5b16": "float8_e5m2fnuz",
    "fp16": "float16",
    "bf16": "bfloat16",
    "fp32": "float32",
    "fp64": "float64",
}


def is_followed(function: object) -> bool:
    """Triton's own functions are stepped over, as its built-ins are. Those from Inductor's workers have no Python."""
    has_python = isinstance(function, triton.JITFunction) and function.fn is not None
    return has_python and not str(function.__module__).startswith("triton.")


def source_of(function: Any) -> Function:
    decorators = next(number for number, text in enumerate(function.raw_src) if text.lstrip().startswith("def "))
    start = function.starting_line_number
    file = file_of(function.fn.__code__)
    return Function(function.__name__, file, start + decorators, start + len(function.raw_src) - 1)


def functions_called_by(*roots: Any) -> list[Function]:
    """They come first themselves, without their autotuners and heuristics."""

    def bare(function: Any) -> Any:
        is_wrapper = isinstance(function, triton.KernelInterface) and not isinstance(function, triton.JITFunction)
        return bare(function.fn) if is_wrapper else function

    reached = functions_reached(map(bare, roots), lambda each: each.fn if is_followed(each) else None)
    return [source_of(each) for each in reached]


def functions_in(source: Any) -> list[Function]:
    return functions_called_by(source.fn, *(getattr(each, "value", each) for each in source.constants.values()))


def element_of(dtype: Any) -> Element | None:
    is_pointer = dtype.is_ptr()
    scalar = dtype.element_ty if is_pointer else dtype
    if type(scalar) is not tl.dtype or not (scalar.name in TYPE_NAMES or scalar.is_int()):
        return None
    return Element(TYPE_NAMES.get(scalar.name, scalar.name), max(scalar.primitive_bitwidth // 8, 1), is_pointer)


def constant_of(value: Any) -> Constant:
    if isinstance(value, tl.constexpr):
        return constant_of(value.value)
    if isinstance(value, float) or (isinstance(value, int) and -(1 << 63) <= value < 1 << 63):
        return Constant(value)
    if isinstance(value, triton.JITFunction):
        return Constant(f"<function {value.__name__}>")
    if isinstance(value, tl.dtype):
        return Constant(TYPE_NAMES.get(value.name, str(value)))
    if value is None or isinstance(value, (str, int)):
        return Constant(repr(value))
    return Constant(f"<unavailable: a {type(value).__name__} is not kept>")


def launch_parameters(source: Any) -> dict[str, Parameter]:
    """As far as the first tuple or tensor descriptor, which the launcher passes in a way of its own."""
    parameters: dict[str, Parameter] = {}
    for position, name in enumerate(source.fn.arg_names):
        spelling = source.signature.get(name, "constexpr")
        if (position,) in source.constants or spelling == "constexpr":
            continue
        is_plain = isinstance(spelling, str) and "<" not in spelling
        element = element_of(tl.str_to_ty(spelling, None)) if is_plain else None
        if element is None:
            break
        parameters[name] = Parameter(len(parameters), element)
    return parameters


def options_of(kernel: Any) -> dict[str, object]:
    """For compiling its source again."""
    names = {field.name for field in dataclasses.fields(CUDAOptions)}
    options = {name: as_tuples(value) for name, value in kernel.metadata._asdict().items() if name in names}
    return options | {"num_warps": warps_asked_for(kernel), "ir_override": None}


def as_tuples(value: object) -> object:
    """The options have been through JSON."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def warps_asked_for(kernel: Any) -> int:
    """Warp specialization adds to them."""
    _, is_known, rest = kernel.asm.get("ttgir", "").partition('"ttg.num-warps" = ')
    return int(rest.split()[0] if is_known else kernel.metadata.num_warps)
