"""Calls the extension from every kind of Python frame, and prints what Python says each stack is."""

import asyncio
import contextlib
import json
import threading
import traceback

import sample


def probe(_=None):
    # All on one line, so that both stacks have this frame at the same place.
    return sample.add(report(traceback.extract_stack()), 1)


def report(stack):
    print(json.dumps([[frame.name, frame.filename, frame.lineno] for frame in reversed(stack)]))
    return 0


def generator():
    yield probe()


def delegating(inner):
    yield from inner


def catching():
    try:
        yield
    except KeyError:
        yield probe()


async def coroutine():
    await asyncio.sleep(0)
    probe()


async def awaiting():
    await coroutine()


def recurse(depth):
    return recurse(depth - 1) if depth else probe()


def recurse_through_cpp(depth):
    return sample.call(lambda _: recurse_through_cpp(depth - 1)) if depth else probe()


class Made:
    def __init__(self, should_probe):
        if should_probe:
            probe()

    @property
    def größe(self):
        return probe()


@contextlib.contextmanager
def managed():
    yield
    probe()


def 函数𠀀():
    return sorted(
        [1],
        key=probe,
    )


def main():
    probe()
    sample.call(probe)
    next(delegating(generator()))
    thrown_into = delegating(delegating(catching()))
    next(thrown_into)
    thrown_into.throw(KeyError())
    asyncio.run(awaiting())
    thread = threading.Thread(target=recurse, args=(2,))
    thread.start()
    thread.join()
    recurse(900)
    recurse_through_cpp(50)
    for turn in range(200):  # Enough for the interpreter to specialise the call.
        Made(turn == 199)
    assert Made(False).größe
    with managed():
        pass
    函数𠀀()
    [probe() for _ in range(1)]
    exec(compile("\n" * 300 + "probe()", "<made up>", "exec"))


main()
