"""Fills the GPU's memory from the capture, and reads it back."""

import ctypes
import struct
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from .addresses import range_of
from .driver import OUT, Driver, Plan, RefusalError

PIECE = 8 << 20
WORD = struct.Struct("Q")

VariableFinder = Callable[[str], tuple[int, int] | None]  # Its address and size.


def pieces_of(address: int, size: int) -> Iterator[tuple[int, int]]:
    """They end at multiples of their size, so that none lies across two kinds of memory."""
    edges = [address, *range(address - address % PIECE + PIECE, address + size, PIECE), address + size]
    return ((start, stop - start) for start, stop in pairwise(edges))


class Memory:
    def __init__(self, driver: Driver, plan: Plan) -> None:
        self.driver = driver
        self.plan = plan
        self.variables: list[tuple[range, int | None, str]] = []  # Where each was and is, and its symbol.
        self.places: list[tuple[int, Plan]] = []  # Of the buffers that were restored.
        self.staging = driver.ask("cuMemAllocHost_v2", OUT, PIECE)

    def staged(self, size: int) -> memoryview:
        return memoryview((ctypes.c_char * size).from_address(self.staging))

    def restore(self, file: Path, find_variable: VariableFinder) -> None:
        with file.open("rb") as saved:
            for buffer in self.plan["buffers"]:
                address = (
                    self.place_variable(buffer, find_variable) if buffer["kind"] == "variable" else buffer["start"]
                )
                if address is None or not buffer["is_restored"]:
                    saved.seek(buffer["size"], 1)
                    continue
                self.places.append((address, buffer))
                for start, size in pieces_of(address, buffer["size"]):
                    if saved.readinto(self.staged(size)) != size:
                        raise RefusalError(f"{file.resolve()} has been cut short", "capture the launch again")
                    self.driver.call("cuMemcpyHtoD_v2", start, self.staging, size)
        self.rewrite_pointers(self.moved)
        self.driver.call("cuCtxSynchronize")

    def place_variable(self, buffer: Plan, find_variable: VariableFinder) -> int | None:
        symbol = buffer.get("todays_symbol", buffer["symbol"])
        address, size = (symbol and find_variable(symbol)) or (None, 0)
        if buffer["is_restored"] and size != buffer["size"]:
            raise RefusalError(
                f"the variable {buffer['symbol']} had {buffer['size']} bytes, and now has {size}",
                "capture the launch again",
            )
        self.variables.append((range_of(buffer), address, buffer["symbol"]))
        return address

    def moved(self, pointer: int) -> int:
        """The driver puts a module's variables where it likes."""
        for then, now, symbol in self.variables:
            if pointer not in then:
                continue
            if now is None:
                raise RefusalError(
                    f"the launch was given a pointer to {symbol}, which is gone", "capture the launch again"
                )
            return now + pointer - then.start
        return pointer

    def moved_back(self, pointer: int) -> int:
        for then, now, _ in self.variables:
            if now is not None and 0 <= pointer - now < len(then):
                return then[pointer - now]
        return pointer

    def rewrite_pointers(self, rewrite: Callable[[int], int]) -> None:
        word = (ctypes.c_uint64 * 1)()
        for address, buffer in self.places:
            for offset in buffer["variable_pointers"]:
                self.driver.call("cuMemcpyDtoH_v2", word, address + offset, WORD.size)
                self.driver.call("cuMemcpyHtoD_v2", address + offset, WORD.pack(rewrite(word[0])), WORD.size)

    def moved_arguments(self) -> bytes:
        arguments = bytearray.fromhex(self.plan["arguments"])
        for offset in self.plan["variable_pointers"]:
            WORD.pack_into(arguments, offset, self.moved(*WORD.unpack_from(arguments, offset)))
        return bytes(arguments)

    def write_out(self, descriptor: int) -> None:
        self.rewrite_pointers(self.moved_back)
        with open(descriptor, "wb") as output:
            for address, buffer in self.places:
                for start, size in pieces_of(address, buffer["size"]):
                    self.driver.call("cuMemcpyDtoH_v2", self.staging, start, size)
                    output.write(self.staged(size))
