"""Trains a small model, whose batch at step 500 has a bad token. With an argument, it is that step's graph replay."""

import sys

import lookup
import torch


def look_up(table, tokens):
    out = torch.empty(tokens.shape, device="cuda")
    pointers = [each.data_ptr() for each in (table, tokens, out)]
    lookup.launch(*pointers, len(table), tokens.numel(), torch.cuda.current_stream().cuda_stream)  # @look-up
    return out


torch.manual_seed(0)
table = torch.rand(1000, device="cuda")
tokens = torch.zeros(64, 64, device="cuda", dtype=torch.long)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.GELU(), torch.nn.Linear(256, 1)).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
if sys.argv[1:]:
    look_up(table, tokens)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        features = look_up(table, tokens + 0)

for step in range(1, 601):
    tokens.random_(len(table))
    if step == 500:
        tokens[12, 9] = 1 << 40
    if sys.argv[1:]:
        graph.replay()
    else:
        features = look_up(table, tokens)
    optimizer.zero_grad()
    loss = (model(features) - 1).square().mean()
    loss.backward()
    optimizer.step()
    loss.item()
print("trained")
