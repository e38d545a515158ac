import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def scale_kernel(
    values: tl.tensor, scaled: tl.tensor, count: tl.tensor, factor: tl.tensor, BLOCK: tl.constexpr
) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    mask = offsets < count
    block = tl.load(values + offsets, mask=mask)
    tl.store(scaled + offsets, block * factor, mask=mask)


def scale(values: torch.Tensor, factor: float) -> torch.Tensor:
    scaled = torch.empty_like(values)
    scale_kernel[(triton.cdiv(values.numel(), 256),)](values, scaled, values.numel(), factor, BLOCK=256)
    return scaled
