import ctypes

import torch

library = ctypes.CDLL("./librows.so")
for step, rows in enumerate([1] * 50 + [4096]):
    batch = torch.ones(rows, 256, device="cuda")
    library.scale(ctypes.c_void_p(batch.data_ptr()), *batch.shape)
    print(step, batch.sum().item())
