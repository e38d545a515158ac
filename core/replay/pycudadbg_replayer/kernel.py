"""Loads a module, and launches its kernel as it was launched."""

import ctypes
import itertools
import struct
from typing import Protocol

from .driver import OUT, CudaError, Driver, Plan, RefusalError


class Kernel(Protocol):
    def find_variable(self, symbol: str) -> tuple[int, int] | None: ...
    def launch(self, arguments: bytes) -> None: ...


def check_layout(driver: Driver, function: int, parameters: list[Plan]) -> None:
    """A kernel's name does not tell the size of a structure, nor anything of an `extern "C"` one's parameters."""
    places = (driver.ask_pair("cuFuncGetParamInfo", function, index, OUT, OUT) for index in itertools.count())
    now = [place for place in itertools.takewhile(bool, places) if place]
    then = [(parameter["offset"], parameter["size"]) for parameter in parameters]
    if now != then:
        raise RefusalError(f"their offsets and sizes were {then}, and are now {now}", kind="parameters")


class LoadedKernel:
    def __init__(self, driver: Driver, plan: Plan, image: bytes) -> None:
        self.driver = driver
        self.plan = plan
        self.image = image  # The driver may read it again.
        try:
            self.module = driver.ask("cuModuleLoadData", OUT, image)
            self.function = driver.ask("cuModuleGetFunction", OUT, self.module, plan["kernel"].encode())
        except CudaError as error:
            raise RefusalError(str(error), "use a driver as new as the one that it was captured with") from error
        check_layout(driver, self.function, plan["parameters"])
        for attribute, value in plan["function_attributes"]:
            if ctypes.c_int(driver.ask("cuFuncGetAttribute", OUT, attribute, self.function)).value != value:
                driver.try_call(
                    "cuFuncSetAttribute", self.function, attribute, value
                )  # The launch says if it mattered.

    def find_variable(self, symbol: str) -> tuple[int, int] | None:
        return self.driver.ask_pair("cuModuleGetGlobal_v2", OUT, OUT, self.module, symbol.encode())

    def launch(self, arguments: bytes) -> None:
        plan = self.plan
        values = ctypes.create_string_buffer(arguments)
        pointers = [ctypes.addressof(values) + parameter["offset"] for parameter in plan["parameters"]]
        attributes = ctypes.create_string_buffer(
            b"".join(struct.pack("I4x3I52x", number, *value) for number, value in plan["launch_attributes"])
        )
        configuration = struct.pack(
            "7IQQI4x",
            *plan["grid"],
            *plan["block"],
            plan["shared_memory"],
            0,
            ctypes.addressof(attributes),
            len(plan["launch_attributes"]),
        )
        try:
            self.driver.call(
                "cuLaunchKernelEx", configuration, self.function, (ctypes.c_uint64 * len(pointers))(*pointers), None
            )
        except CudaError as error:
            remedy = "a debug build may need more registers than the block can have: give the kernel __launch_bounds__"
            raise RefusalError(
                str(error), remedy if "RESOURCES" in str(error) else "replay it on the same kind of GPU"
            ) from error
