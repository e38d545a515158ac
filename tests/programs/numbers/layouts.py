"""Writes seeded tensors of every type and many layouts, and prints what each holds, as a line of JSON."""

import json
import math
import random

import torch
from kit import DEVICE

FLOATS = "float16 bfloat16 float32 float64 float8_e5m2 float8_e4m3fn float8_e5m2fnuz float8_e4m3fnuz float8_e8m0fnu"
OTHERS = "complex64 complex128 bool uint8 int8 int16 int32 int64"
VIEWS = [
    lambda x: x,
    lambda x: x.permute(2, 0, 1),
    lambda x: x[:, :, : x.shape[2] // 2 + 1],
    lambda x: x[:, 1:, 1:],
    lambda x: x[::2, :, ::3].transpose(0, 1),
    lambda x: x.flatten()[1:],
    lambda x: x[1, 1, 1],
]
random.seed(0)
torch.manual_seed(0)
for name in f"{FLOATS} {OTHERS}".split():
    for shape in [(3, 5, 7), (4, 6, 30), (8, 16, 64), (33, 64, 256)]:
        for view in VIEWS:
            dtype = getattr(torch, name)
            source = torch.randn(shape, dtype=torch.complex128 if dtype.is_complex else torch.float64) * 20
            source = source.abs() + 1 if name in ("uint8", "float8_e8m0fnu") else source
            for _ in range(random.choice([0, 0, 5, 300]) if dtype.is_floating_point or dtype.is_complex else 0):
                source.view(-1)[random.randrange(source.numel())] = random.choice([math.nan, math.inf, -math.inf])
            source = source.to(dtype).to(DEVICE)
            target = view(torch.empty_like(source))
            target.copy_(view(source))  # @checked
            values = view(source.cpu()).to(torch.complex128 if dtype.is_complex else torch.float64)
            nans, infinities = int(values.isnan().sum()), int(values.isinf().sum())
            values = torch.view_as_real(values) if dtype.is_complex else values
            finite = values[values.isfinite()]
            least, greatest = (float(finite.min()), float(finite.max())) if len(finite) else (None, None)
            print(json.dumps([name, nans, infinities, least, greatest, float(finite.norm())]))
