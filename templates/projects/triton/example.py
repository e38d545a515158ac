"""Scales a tensor with a Triton kernel: on the GPU if there is one, and otherwise in Triton's interpreter."""

import os

import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu":
    os.environ["TRITON_INTERPRET"] = "1"

from kernels import scale  # noqa: E402  Triton reads that variable as it is imported.


def train_step(batch: torch.Tensor) -> torch.Tensor:
    return scale(batch, 0.5)


if __name__ == "__main__":
    result = train_step(torch.arange(1024, dtype=torch.float32, device=DEVICE))
    print(f"The sum is {result.sum().item()}, from {DEVICE}.")
