"""Planted NaNs: CASE... Each is healthy until step 5, when element [3, 9] of its data becomes the value it names."""

import sys
import threading

import torch
from kit import CASES, DEVICE, case, in_graph, launcher, randn, raw, run_each_in_a_fork
from torch import nn


class Root(nn.Module):
    def forward(self, x):
        return x.sqrt()  # @module


class Ratio(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return x * 2

    @staticmethod
    def backward(context, gradient):
        (x,) = context.saved_tensors
        return gradient * (x / x)  # @own_backward


@case
def forward(x):
    return -1, lambda: (x.log() + 1).sum()  # @forward


@case
def module(x):
    model = nn.Sequential(nn.Identity(), nn.Sequential(nn.Tanh(), Root()))
    return -1, lambda: model(x)


@case
def in_place(x):
    return -1, lambda: x.t().clone().sqrt_()  # @in_place


@case
def out_argument(x):
    result = torch.empty(0, device=DEVICE, dtype=torch.float64)
    return 2, lambda: torch.acos(x.double(), out=result)  # @out_argument


@case
def overflow(x):
    def step():
        powers = x.half().exp()  # @overflow_source
        return powers[:, 1:] / (powers * 2).sum(1, keepdim=True)  # @overflow

    return 12, step


@case
def masked_row(x):
    def step():
        scores = x.bfloat16().masked_fill(x.amin(1, keepdim=True) < 0, -torch.inf)  # @masked_row_source
        return scores.softmax(1)  # @masked_row

    return -1, step


@case
def float8(x):
    return 1000, lambda: x.to(torch.float8_e4m3fn)  # @float8


@case
def complex_numbers(x):
    return 0, lambda: torch.complex(x, x) / torch.complex(x, x)  # @complex_numbers


@case
def beside_padding(x):
    padded = torch.full((2, 64), torch.nan, device=DEVICE)
    return -1, lambda: torch.cat([x, padded]).log()  # @beside_padding


@case
def backward(x):
    def step():
        weights = x.clone().requires_grad_()
        roots = weights.sqrt()  # @backward
        (roots * 0).sum().backward()

    return 0, step


@case
def own_backward(x):
    return 0, lambda: Ratio.apply(x.clone().requires_grad_()).sum().backward()


@case
def optimizer(x):
    def step():
        weights = nn.Parameter(torch.ones_like(x))
        weights.grad = x
        torch.optim.Adam([weights], eps=0).step()  # @optimizer

    return 0, step


@case
def fused_optimizer(x):
    def step():
        weights = nn.Parameter(torch.ones_like(x))
        weights.grad = x
        torch.optim.AdamW([weights], eps=0, fused=True).step()  # @fused_optimizer

    return 0, step


@case
def thread(x):
    def step():
        worker = threading.Thread(target=lambda: x.rsqrt())  # @thread
        worker.start()
        worker.join()

    return -1, step


@case
def custom_operator(x):
    import numpy

    numpy.seterr(all="ignore")

    @torch.library.custom_op("planted::log", mutates_args=())
    def log(values: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(numpy.log(values.numpy()))

    return -1, lambda: log(x.cpu())  # @custom_operator


@case
def compiled(x):
    @torch.compile
    def work(values):
        return (values * 2).log() + 1  # @compiled

    return -1, lambda: work(x)


@case
def compiled_backward(x):
    @torch.compile
    def work(values):
        return (values.sqrt() * values.detach()).sum()  # @compiled_backward

    return 0, lambda: work(x.clone().requires_grad_()).backward()


@case
def extension(x):
    root = launcher("root")

    def step():
        roots = torch.empty_like(x)
        root(*raw(x, roots, x.numel()))  # @extension

    return -1, step


@case
def extension_in_place(x):
    halve_ratio = launcher("halve_ratio")

    def step():
        values = x.half()
        halve_ratio(*raw(values[2:], 4 * 64))  # @extension_in_place

    return 0, step


@case
def structure(x):
    logarithm = launcher("logarithm")

    def step():
        values = x.double()
        randn(1 << 16)  # What is left of it has NaNs, as bfloat16.
        results = torch.empty(1 << 17, device=DEVICE, dtype=torch.bfloat16)
        logarithm(*raw(values, results, x.numel()))  # @structure

    return -1, step


@case
def own_memory(x):
    root_in_own_memory = launcher("root_in_own_memory")
    return -1, lambda: root_in_own_memory(*raw(x, x.numel()))  # @own_memory


@case
def triton(x):
    from triton_kernels import normalize_kernel

    def step():
        rows = x * (x.amin(1, keepdim=True) > 0)
        normalize_kernel[(8,)](rows, torch.empty_like(x, dtype=torch.bfloat16), width=64)  # @triton

    return 0, step


@case
def side_stream(x):
    stream = torch.cuda.Stream()

    def step():
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            x.log10()  # @side_stream
        torch.cuda.current_stream().wait_stream(stream)

    return -1, step


@case
def graph(x):
    def work():
        return (x * 2).sqrt(), x.log()  # @graph

    return -1, in_graph(work)


@case
def graph_extension(x):
    root = launcher("root")

    def work():
        roots = torch.empty_like(x)
        root(*raw(x, roots, x.numel()))  # @graph_extension
        return roots * 2

    return -1, in_graph(work)


@case
def graph_backward(x):
    def work():
        weights = x.clone().requires_grad_()
        roots = weights.sqrt()  # @graph_backward
        return torch.autograd.grad((roots * 0).sum(), weights)

    return 0, in_graph(work)


@case
def compiled_graph(x):
    @torch.compile(mode="reduce-overhead")
    def work(values):
        return (values * 2).log() + 1  # @compiled_graph

    return -1, lambda: work(x)


def run(name):
    torch.manual_seed(0)
    x = torch.rand(8, 64, device=DEVICE) * 0.5 + 0.25
    poison, step = CASES[name](x)
    for number in range(1, 8):
        if number == 5:
            x[3, 9] = poison
        step()
    return x.sum().isfinite().item()


if len(sys.argv) == 2:
    print(run(sys.argv[1]))
else:
    run_each_in_a_fork(sys.argv[1:], run)
