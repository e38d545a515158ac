"""Puts memory of the GPU's at the addresses that the captured launch had."""

import ctypes
import struct
from collections.abc import Iterable
from typing import Protocol

from .driver import OUT, Driver, Plan, RefusalError

PAGE = 2 << 20
RESERVATION = 32 << 20  # The driver heeds a wish for an address only at multiples of this.
GUARD = 1 << 30
NOT_CAPTURED = 0xFF  # It reads as NaN or -1, so that it is not taken for data.
ON_DEVICE, PINNED, READ_AND_WRITE = 1, 1, 3


class AddressesTakenError(RefusalError):
    def __init__(self, span: range) -> None:
        super().__init__(
            f"the driver does not give the addresses from {span.start:#x} to {span.stop:#x}",
            "debug it in the program, with `pycudadbg run`",
        )


class Layout(Protocol):
    """It takes its addresses when it is made, which is before the context takes some of its own."""

    def map(self) -> None: ...


def range_of(item: Plan) -> range:
    return range(item["start"], item["start"] + item["size"])


def spans_of(ranges: Iterable[range], step: int) -> list[range]:
    """The fewest that cover them, with both ends at multiples of the step."""
    spans: list[range] = []
    for each in sorted(ranges, key=lambda each: each.start):
        span = range(each.start // step * step, -(-each.stop // step) * step)
        if spans and span.start <= spans[-1].stop:
            span = range(spans[-1].start, max(span.stop, spans.pop().stop))
        spans.append(span)
    return spans


def rest_of(spans: list[range], parts: list[range]) -> list[range]:
    """Each part lies within one of the spans."""
    edges = sorted(edge for span in spans + parts for edge in (span.start, span.stop))
    return list(filter(None, map(range, edges[::2], edges[1::2])))


def try_to_reserve(driver: Driver, span: range) -> bool:
    given = (ctypes.c_uint64 * 1)()
    result = driver.try_call("cuMemAddressReserve", given, len(span), 0, span.start, 0)
    if result == 0 and given[0] != span.start:
        driver.call("cuMemAddressFree", given[0], len(span))
    return result == 0 and given[0] == span.start


def reserve(driver: Driver, spans: list[range]) -> None:
    for span in spans:
        if not try_to_reserve(driver, span):
            raise AddressesTakenError(span)


def map_on_gpu(driver: Driver, spans: list[range]) -> None:
    properties = struct.pack("iiii16x", PINNED, 0, ON_DEVICE, driver.device)
    access = struct.pack("iii", ON_DEVICE, driver.device, READ_AND_WRITE)
    for span in spans:
        driver.call("cuMemMap", span.start, len(span), 0, driver.ask("cuMemCreate", OUT, len(span), properties, 0), 0)
        driver.call("cuMemSetAccess", span.start, len(span), access, 1)
        driver.call("cuMemsetD8_v2", span.start, NOT_CAPTURED, len(span))


class CapturedLayout:
    """All of each allocation of the driver's, so that an overrun faults where it did."""

    def __init__(self, driver: Driver, plan: Plan) -> None:
        self.driver = driver
        self.regions = [range_of(region) for region in plan["regions"]]
        spans = spans_of(self.regions, RESERVATION)
        reserve(driver, spans)
        # As far as it can, or an overrun might land in what the driver allocates for itself.
        guarded = spans_of((range(max(span.start - GUARD, 0), span.stop + GUARD) for span in spans), RESERVATION)
        for guard in rest_of(guarded, spans):
            try_to_reserve(driver, guard)

    def map(self) -> None:
        map_on_gpu(self.driver, spans_of(self.regions, PAGE))
