"""Gives the GPU the captured memory, at the addresses that it had."""

import ctypes
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .driver import OUT, Driver, Plan, RefusalError

PAGE = 2 << 20
RESERVATION = 32 << 20  # The driver heeds a wish for an address only at multiples of this.
GUARD = 1 << 30
PIECE = 8 << 20
NOT_CAPTURED = 0xFF  # It reads as NaN or -1, so that it is not taken for data.
WORD = struct.Struct("Q")
ON_DEVICE, PINNED, READ_AND_WRITE = 1, 1, 3

VariableFinder = Callable[[str], tuple[int, int] | None]  # Its address and size.


class AddressesTakenError(RefusalError):
    pass


def spans_of(regions: Iterable[Plan], step: int) -> list[range]:
    """The fewest that cover them, with both ends at multiples of the step."""
    spans: list[range] = []
    for start, size in sorted((region["start"], region["size"]) for region in regions):
        span = range(start // step * step, -(-(start + size) // step) * step)
        if spans and span.start <= spans[-1].stop:
            span = range(spans[-1].start, max(span.stop, spans.pop().stop))
        spans.append(span)
    return spans


def pieces_of(address: int, size: int) -> Iterator[tuple[int, int]]:
    return ((address + offset, min(PIECE, size - offset)) for offset in range(0, size, PIECE))


class Memory:
    def __init__(self, driver: Driver, plan: Plan) -> None:
        """It reserves the addresses."""
        self.driver = driver
        self.plan = plan
        self.variables: list[tuple[range, int | None, str]] = []  # Where each was and is, and its symbol.
        self.places: list[tuple[int, Plan]] = []  # Of the buffers that were restored.
        self.staging = 0
        spans = spans_of(plan["regions"], RESERVATION)
        for span in spans:
            if not self.reserve(span):
                raise AddressesTakenError(f"the driver does not give the addresses from {span.start:#x} to {span.stop:#x}",
                                          "debug it in the program, with `pycudadbg run`")
        self.guard(spans)

    def reserve(self, span: range) -> bool:
        given = (ctypes.c_uint64 * 1)()
        result = self.driver.try_call("cuMemAddressReserve", given, len(span), 0, span.start, 0)
        if result == 0 and given[0] != span.start:
            self.driver.call("cuMemAddressFree", given[0], len(span))
        return result == 0 and given[0] == span.start

    def guard(self, spans: list[range]) -> None:
        """As far as it can, so that an overrun faults, and does not land in what the driver allocates for itself."""
        guarded = spans_of(({"start": span.start - GUARD, "size": len(span) + 2 * GUARD} for span in spans), RESERVATION)
        edges = sorted(edge for span in spans + guarded for edge in (span.start, span.stop))
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            self.reserve(range(max(start, RESERVATION), stop))

    def map_regions(self) -> None:
        driver = self.driver
        properties = struct.pack("iiii16x", PINNED, 0, ON_DEVICE, driver.device)
        for span in spans_of(self.plan["regions"], PAGE):
            driver.call("cuMemMap", span.start, len(span), 0, driver.ask("cuMemCreate", OUT, len(span), properties, 0), 0)
            driver.call("cuMemSetAccess", span.start, len(span), struct.pack("iii", ON_DEVICE, driver.device, READ_AND_WRITE), 1)
            driver.call("cuMemsetD8_v2", span.start, NOT_CAPTURED, len(span))
        self.staging = driver.ask("cuMemAllocHost_v2", OUT, PIECE)

    def staged(self, size: int) -> memoryview:
        return memoryview((ctypes.c_char * size).from_address(self.staging))

    def restore(self, file: Path, find_variable: VariableFinder) -> None:
        with file.open("rb") as saved:
            for buffer in self.plan["buffers"]:
                address = self.place_variable(buffer, find_variable) if buffer["kind"] == "variable" else buffer["start"]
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
            raise RefusalError(f"the variable {buffer['symbol']} had {buffer['size']} bytes, and now has {size}",
                               "capture the launch again")
        self.variables.append((range(buffer["start"], buffer["start"] + buffer["size"]), address, buffer["symbol"]))
        return address

    def moved(self, pointer: int) -> int:
        """The driver puts a module's variables where it likes."""
        for then, now, symbol in self.variables:
            if pointer not in then:
                continue
            if now is None:
                raise RefusalError(f"the launch was given a pointer to {symbol}, which is gone", "capture the launch again")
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
