"""Programs that have NaNs or infinities about, and make none that matters: CASE..."""

import sys

import torch
from kit import CASES, DEVICE, case, in_graph, launcher, randn, raw, run_each_in_a_fork
from torch import nn
from torch.nn import functional


def dirty(*shape):
    """New memory in which NaNs were left."""
    for _ in range(8):
        torch.full(shape, torch.nan, device=DEVICE)
    return torch.empty(shape, device=DEVICE)


@case
def unwritten():
    buffer = dirty(16, 64)
    buffer[:8] = randn(8, 64)
    buffer[torch.tensor([9])] = 1.0
    torch.add(buffer[:8], 1, out=dirty(8, 64))
    return (buffer @ randn(64, 64)).softmax(1)[:8].sum() + buffer.resize_(32, 64)[0, 0]


@case
def padding():
    rows = functional.pad(randn(6, 64), (0, 0, 0, 2), value=torch.nan)
    return nn.LayerNorm(64, device=DEVICE)(rows * 2 + torch.tensor([torch.nan] + [0] * 63).to(DEVICE).nan_to_num())[
        :6
    ].sum()


@case
def masks():
    scores = randn(4, 16, 16, requires_grad=True)
    mask = torch.full((16, 16), -torch.inf, device=DEVICE).triu(1)
    nothing = torch.zeros(16, 16, dtype=torch.bool, device=DEVICE)
    loss = (scores + mask).softmax(-1).sum() + functional.scaled_dot_product_attention(
        scores, scores, scores, nothing
    ).sum()
    loss.backward()
    return loss + scores.grad.sum()


@case
def masked_gradients():
    x = torch.zeros(4, 4, device=DEVICE, requires_grad=True)
    exponent = torch.ones(4, 4, device=DEVICE, requires_grad=True)
    (x.norm() + x.norm(p=3, dim=0).sum() + x.pow(exponent).sum() + x.std() + x.xlogy(exponent).sum()).backward()
    return x.grad.sum() + exponent.grad.sum()


@case
def scaler():
    model = nn.Sequential(nn.Linear(64, 64), nn.LayerNorm(64), nn.Linear(64, 8)).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    scaler = torch.amp.GradScaler(DEVICE, init_scale=2.0**40)
    for _ in range(30):
        optimizer.zero_grad()
        with torch.autocast(DEVICE, torch.float16):
            loss = model(randn(16, 64)).square().mean()
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        scaler.step(optimizer)
        scaler.update()
    assert 1 < scaler.get_scale() < 2.0**30
    return loss


@case
def other_tensors():
    sparse = torch.eye(4, device=DEVICE).to_sparse()
    with torch._subclasses.FakeTensorMode():
        torch.empty(4, device=DEVICE).log()
    freed = randn(4)
    freed.untyped_storage().resize_(0)
    freed.view(2, 2)
    torch.empty(4, device="meta").log()
    scripted = torch.jit.CompilationUnit("def twice(x):\n    return (x + x).exp() * (x + x)\n").twice
    return (sparse @ randn(4, 4)).sum() + torch.vmap(torch.exp)(randn(2, 3)).sum() + scripted(randn(1 << 18)).mean()


@case
def partly_written():
    copy, values = launcher("copy"), randn(8, 64)
    copies, more = dirty(16, 64), dirty(16, 64)
    copy(*raw(values, copies, values.numel()))
    copy(*raw(dirty(16, 64), torch.zeros_like(more), more.numel()))
    return copies[:8].sum()


@case
def padded_graph():
    rows, weights = dirty(16, 64), randn(64, 64)
    replay = in_graph(lambda: (rows @ weights).softmax(1))
    for _ in range(3):
        rows[:8] = randn(8, 64)
        replay()
    return rows[:8].sum()


def run(name):
    torch.manual_seed(0)
    return float(CASES[name]().detach()).hex()


run_each_in_a_fork(sys.argv[1:], run)
