"""Scales a tensor, on the GPU if there is one."""

import torch  # The extension needs its libraries, so it comes first.

# isort: split
import scaling


def train_step(batch: torch.Tensor) -> torch.Tensor:
    scaled: torch.Tensor = scaling.scale(batch, 0.5)
    return scaled


if __name__ == "__main__":
    device = "cuda" if torch.cuda.is_available() else "cpu"
    result = train_step(torch.arange(1024, dtype=torch.float32, device=device))
    print(f"The sum is {result.sum().item()}, from {device}.")
