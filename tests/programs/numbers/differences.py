"""Planted differences: CASE VERSION. Some come of the order of threads, and the rest of the version, 1 or 2."""

import sys

import torch
from kit import CASES, DEVICE, case, in_graph, launcher, randn, raw
from torch import nn
from torch.nn import functional

VERSION = int(sys.argv[2])
MANY = 1 << 22


def reseed():
    torch.manual_seed(VERSION)


@case
def none():
    model = nn.Sequential(nn.Linear(64, 64), nn.Dropout(), nn.LayerNorm(64)).to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(3):
        partly = torch.empty(16, 64, device=DEVICE)
        partly[torch.arange(8)] = randn(8, 64)
        model(partly[:8]).square().mean().backward()
        optimizer.step()
    return model[0].weight


@case
def detour():
    x = randn(8, 64)
    for step in range(6):
        if VERSION == 2 and step == 3:
            (x + 2).norm()  # @detour
        x = (x + 1).tanh()
    return x


@case
def moved():
    for step in range(12):
        batch = torch.rand(8, 64, device=DEVICE)
        if step == 3 + VERSION:
            batch[5] = 0  # @moved
        result = batch.exp().sin().cos()
    return result


@case
def repeated():
    for step in range(12):
        if step == 2:
            outside()
        if step == 3 and VERSION == 2:
            for _ in range(3):
                torch.ones(8, 64, device=DEVICE).exp().sin().cos()
        result = torch.rand(8, 64, device=DEVICE).exp().sin().cos()
    return result


@case
def parting():
    x = randn(8, 64)
    for _ in range(6):
        x = x.sin() if VERSION == 1 else x.sum(0, keepdim=True).cos()  # @parting
    return x


@case
def outside():
    data = torch.tensor([float(VERSION)] * 8)
    return data.exp()  # @outside


@case
def seed():
    x = randn(8, 64).exp()
    reseed()
    return functional.dropout(x)  # @seed


@case
def after_detour():
    x = detour()
    reseed()
    return torch.rand_like(x)  # @after_detour


@case
def rewritten():
    x = randn(8, 64)
    y = functional.gelu(x) if VERSION == 1 else x * (1.702 * x).sigmoid()  # @rewritten
    return (y + 1).tanh().square()


@case
def custom_operator():
    @torch.library.custom_op("planted::scale", mutates_args=())
    def scale(values: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(values.numpy() * (1.001 if VERSION == 2 else 1))

    return scale(randn(64, 64).cpu())  # @custom_operator


@case
def optimizer():
    class Noisy(torch.optim.Optimizer):
        def step(self):
            for weights in self.param_groups[0]["params"]:
                weights.data.normal_()  # @optimizer

    weights = nn.Parameter(randn(64))
    reseed()
    Noisy([weights], {}).step()
    return weights


@case
def precision():
    x = randn(256, 256)
    torch.backends.cuda.matmul.allow_tf32 = VERSION == 2
    return x @ x  # @precision


@case
def precision_backward():
    weights, x = randn(256, 256, requires_grad=True), randn(256, 256)
    product = x @ weights  # @precision_backward
    torch.backends.cuda.matmul.allow_tf32 = VERSION == 2
    product.square().sum().backward()
    return weights.grad


@case
def attention():
    x = randn(2, 4, 256, 64, dtype=torch.bfloat16)
    backend = nn.attention.SDPBackend.MATH if VERSION == 2 else nn.attention.SDPBackend.FLASH_ATTENTION
    with nn.attention.sdpa_kernel(backend):
        return functional.scaled_dot_product_attention(x, x, x)  # @attention


@case
def atomics():
    places = torch.randint(4, (MANY,), device=DEVICE)
    return torch.zeros(4, device=DEVICE).index_add_(0, places, randn(MANY))  # @atomics


@case
def atomics_backward():
    weights = randn(4, requires_grad=True)
    chosen = weights.gather(0, torch.randint(4, (MANY,), device=DEVICE))  # @atomics_backward
    (chosen * randn(MANY)).sum().backward()
    return weights.grad


@case
def extension_atomics():
    sums, values = torch.zeros(4, device=DEVICE), randn(MANY)
    launcher("sum")(*raw(values, sums, MANY))  # @extension_atomics
    return sums


@case
def race():
    sums, values = torch.zeros(64, device=DEVICE), randn(MANY)
    launcher("racy_sum")(*raw(values, sums, MANY))  # @race
    return sums


@case
def one_element():
    values = randn(MANY)
    scaled = torch.empty_like(values)
    launcher("scale")(*raw(values, scaled, MANY, VERSION))  # @one_element
    return scaled


@case
def another_kernel():
    values = randn(4096)
    thirds = torch.empty_like(values)
    launcher("third")(*raw(values, thirds, 4096, VERSION))  # @another_kernel
    return thirds


@case
def triton_atomics():
    from triton_kernels import total_kernel

    total = torch.zeros(1, device=DEVICE)
    total_kernel[(MANY // 64,)](randn(MANY), total, width=64)  # @triton_atomics
    return total


@case
def triton_version():
    from triton_kernels import softmax_kernel

    x = randn(64, 128)
    result = torch.empty_like(x)
    softmax_kernel[(64,)](x, result, width=128, version=VERSION)  # @triton_version
    return result


@case
def compiled_atomics():
    @torch.compile
    def work(sums, places, values):
        return sums.index_add(0, places, values * 2)  # @compiled_atomics

    return work(randn(4), torch.randint(4, (MANY,), device=DEVICE), randn(MANY))


@case
def compiled_version():
    factor = 1.5 + VERSION / 64

    def work(values):
        return values.sin() * factor  # @compiled_version

    return torch.compile(work)(randn(64, 64))


@case
def graph_atomics():
    places, values, sums = torch.arange(MANY, device=DEVICE), randn(MANY), torch.zeros(MANY, device=DEVICE)
    replay = in_graph(lambda: sums.zero_().index_add_(0, places, values))  # @graph_atomics
    for step in range(1, 6):
        if step == 4:
            places.remainder_(4)
        replay()
    return sums


@case
def graph_race():
    racy_sum, sums, values = launcher("racy_sum"), torch.zeros(64, device=DEVICE), torch.zeros(MANY, device=DEVICE)
    replay = in_graph(lambda: racy_sum(*raw(values, sums, MANY)))  # @graph_race
    values.normal_()
    replay()
    return sums


torch.manual_seed(0)
randn(8, 64).tanh()
result = CASES[sys.argv[1]]()
print(((result.float() * 2).sin() + 1).sum().item())
