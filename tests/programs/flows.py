"""Pure Python for the stepping tests to walk through: calls, loops, generators, coroutines and exceptions."""

import asyncio
import contextlib


def factorial(number):
    if number < 2:
        return 1
    return number * factorial(number - 1)


def squares(count):
    for number in range(count):
        square = number * number
        yield square
    return "done"


def relay():
    outcome = yield from squares(2)
    yield outcome


def fail(reason):
    try:
        raise ValueError(reason)
    finally:
        reason = None


@contextlib.contextmanager
def guarded(log):
    log.append("in")
    try:
        yield
    except ValueError:
        log.append("caught")


async def worker(log, name):
    log.append(name)
    await asyncio.sleep(0)
    log.append(name.upper())
    return name


async def crew(log):
    first = await worker(log, "a")
    rest = await asyncio.gather(worker(log, "b"), worker(log, "c"))
    return [first, *rest]


class Counter:
    def __init__(self):
        self.count = 0

    @property
    def next(self):
        self.count += 1
        return self.count


def main():
    log = [factorial(3)]
    for value in relay():
        log.append(value)
    with guarded(log):
        fail("first")
    try:
        fail("second")
    except ValueError as error:
        log.append(str(error))
    counter = Counter()
    while counter.next < 3:
        log.append(counter.count)
    log.append(sorted([3, 1], key=lambda number: -number))
    log.append([factorial(number) for number in (1, 2)])
    log.append(asyncio.run(crew(log)))
    return log


result = main()
print(result)
