"""Compiles a Triton kernel from today's source, as the captured one was specialised.

It is launched by Triton itself, so under the debugger its debug form takes its place as it would in the program.
"""

import json
import struct
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .driver import OUT, Driver, Plan, RefusalError
from .kernel_source import define_kernel

FLOAT_FORMATS = {"fp16": "e", "fp32": "f", "f32": "f", "fp64": "d"}


def as_tuples(value: Any) -> Any:
    """It has been through JSON."""
    return tuple(map(as_tuples, value)) if isinstance(value, list) else value


def argument_of(spelling: Any, values: Iterator[bytes]) -> object:
    if isinstance(spelling, tuple):
        return tuple(argument_of(part, values) for part in spelling)
    if spelling == "constexpr":
        return None  # The launcher passes over it.
    if spelling.startswith("tensordesc"):
        raise RefusalError(
            "it is given a TensorDescriptor, which only the program can make",
            "replay it without --build, or use `pycudadbg run --build`",
            "build",
        )
    value = next(values)
    if spelling == "bf16":
        spelling, value = "fp32", b"\0\0" + value
    if spelling in FLOAT_FORMATS:
        return struct.unpack(FLOAT_FORMATS[spelling], value)[0]
    return int.from_bytes(value, "little", signed=spelling.startswith("i"))


class TritonKernel:
    def __init__(self, plan: Plan, compiled: Any, blocks_in_program: int) -> None:
        self.plan = plan
        self.compiled = compiled
        self.grid = plan["grid"][0] // blocks_in_program, *plan["grid"][1:]

    def find_variable(self, _symbol: str) -> None:
        return None

    def launch(self, arguments: bytes) -> None:
        values = (arguments[each["offset"] :][: each["size"]] for each in self.plan["parameters"])
        self.compiled[self.grid](
            *(argument_of(each, values) for each in self.compiled.src.signature.values()), stream=0
        )


def use_driver_without_torch(driver: Driver, architecture: int) -> None:
    import triton
    from triton.backends.nvidia import driver as nvidia

    active = object.__new__(nvidia.CudaDriver)
    vars(active).update(
        utils=nvidia.CudaUtils(),
        launcher_cls=nvidia.CudaLauncher,
        get_current_device=lambda: driver.device,
        get_device_capability=lambda _device: divmod(architecture, 10),
    )
    triton.runtime.driver.set_active(active)

    def allocate_scratch(size: int, _alignment: int, _stream: int) -> object:
        address = driver.ask("cuMemAlloc_v2", OUT, size)
        return SimpleNamespace(data_ptr=lambda: address)

    triton.set_allocator(allocate_scratch)


def compile_from(file: Path, specialization: Plan) -> Any:
    """`specialization_of` in runtime/agent/jit/triton_launches.py has written that."""
    import triton

    constants = {tuple(path): compile(text, "<constant>", "eval") for path, text in specialization["constants"]}
    names = {name for code in constants.values() for name in code.co_names}
    module = vars(define_kernel(file, specialization["module"], specialization["name"], names))
    function = module[specialization["name"]]
    if function.arg_names != specialization["parameters"]:
        then, now = ", ".join(specialization["parameters"]), ", ".join(function.arg_names)
        raise RefusalError(f"they were ({then}), and are now ({now})", kind="parameters")
    scope = {"triton": triton, **module}
    source = triton.compiler.ASTSource(
        function,
        {name: as_tuples(spelling) for name, spelling in specialization["signature"].items()},
        {path: eval(code, scope) for path, code in constants.items()},
        {tuple(path): attributes for path, attributes in specialization["attributes"]},
    )
    return triton.compile(source, options={name: as_tuples(value) for name, value in specialization["options"].items()})


def compile_todays_kernel(driver: Driver, plan: Plan) -> TritonKernel:
    try:
        specialization = json.loads(plan["triton_specialization"])
        use_driver_without_torch(driver, plan["architecture"])
        compiled = compile_from(Path(specialization["file"]), specialization)
    except RefusalError:
        raise
    except Exception as error:  # The user's source can raise anything.
        cause = error.__cause__ or error
        raise RefusalError(
            f"{type(cause).__name__}: {cause}", "mend that, or use `pycudadbg run --build`", "build"
        ) from error
    return TritonKernel(plan, compiled, specialization["options"]["num_ctas"])
