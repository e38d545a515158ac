import ctypes

import torch

library = ctypes.CDLL("./libdelay.so")
signal = torch.ones(4096, device="cuda")
for step in range(100):
    echo = torch.empty_like(signal)
    library.delay(ctypes.c_void_p(signal.data_ptr()), ctypes.c_void_p(echo.data_ptr()), len(signal), step // 50)
    print(step, echo.sum().item())
