"""A 32-layer model in which a wild index is planted: KERNEL LAYER STEP THREAD and `eager` or `graph`."""

import ctypes
import sys

import torch
from torch import nn

TOKENS, WIDTH, LAYERS, STEPS = 32, 128, 32, 40
WILD = 1 << 40
library = ctypes.CDLL("./liblayers.so")


def launcher(function):
    function.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_int, ctypes.c_void_p]
    return function


def operands(values, places, result):
    pointers = [tensor.data_ptr() for tensor in (values, places, result)]
    return *pointers, values.numel(), torch.cuda.current_stream().cuda_stream


gather, scatter = launcher(library.gather), launcher(library.scatter)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH)
        self.places = torch.randperm(TOKENS * WIDTH, device="cuda")

    def forward(self, x):
        query, key, value = self.qkv(x).chunk(3, dim=-1)
        mixed = (query @ key.T).softmax(dim=-1) @ value  # @gather_values
        result = torch.empty_like(mixed)
        gather(*operands(mixed, self.places, result))  # @gather
        return result


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH)
        self.places = torch.randperm(TOKENS * WIDTH, device="cuda")

    def forward(self, x):
        hidden = nn.functional.gelu(self.linear(x))
        result = hidden.clone()  # @scatter_values
        scatter(*operands(hidden, self.places, result))  # @scatter
        return result


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.attn, self.mlp = nn.LayerNorm(WIDTH), Attention(), Mlp()

    def forward(self, x):
        x = x + self.attn(self.norm(x))
        return x + self.mlp(self.norm(x))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x


@torch.no_grad()
def main(kernel, layer, bad_step, thread, mode):
    model, x = Model().cuda(), torch.randn(TOKENS, WIDTH, device="cuda")
    places = getattr(model.layers[layer], "attn" if kernel == "gather" else "mlp").places
    places[:1].add_(0).fill_(places[0].item())  # The first launch of a kernel can wait for the GPU.
    graph = torch.cuda.CUDAGraph()
    if mode == "graph":
        model(x)
        with torch.cuda.graph(graph):
            model(x)
    for step in range(1, STEPS + 1):  # It never waits, so it is far ahead of the GPU.
        if step == bad_step:
            places[thread : thread + 1].fill_(WILD)
        graph.replay() if mode == "graph" else model(x)  # @step
    torch.cuda.synchronize()


main(sys.argv[1], *map(int, sys.argv[2:5]), sys.argv[5])
