"""What the programs here share. A case is a function that prepares itself, and gives its step."""

import ctypes
import functools
import os
import sys
import traceback

import torch

DEVICE = os.environ.get("DEVICE", "cpu")
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def launcher(name):
    """Calling it is the launch, so the line is its caller's."""
    return getattr(ctypes.CDLL("./libnumbers.so"), name)


def raw(*arguments):
    words = [each.data_ptr() if isinstance(each, torch.Tensor) else each for each in arguments]
    return [ctypes.c_void_p(word) for word in [*words, torch.cuda.current_stream().cuda_stream]]


def randn(*shape, **options):
    return torch.randn(*shape, device=DEVICE, **options)


def in_graph(work):
    """Gives the replay."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kept = work()
    return functools.partial(lambda _kept: graph.replay(), kept)


def run_each_in_a_fork(names, run, at_once=4):
    """Only the first NaN of a process is reported, and this saves an import for each."""
    running = 0
    for name in names:
        if running == at_once:
            os.wait()
            running -= 1
        running += 1
        if os.fork() == 0:
            try:
                result = run(name)
            except Exception:
                traceback.print_exc()
                result = "failed"
            sys.stdout.write(f"{name} {os.getpid()} {result}\n")
            sys.exit()
    for _ in range(running):
        os.wait()
