import sys

import torch


@torch.compile
def model(table, indices, weights):
    scaled = weights.sin() @ weights  # @other
    rows = table[indices]  # @gather
    shifted = rows + 1  # @shift
    return shifted, scaled


device = "cuda" if torch.cuda.is_available() else "cpu"
table, weights = torch.zeros(16, device=device), torch.ones(8, 8, device=device)
indices = torch.full((4,), 99 if sys.argv[1:] == ["fault"] else 1, device=device)
shifted, _ = model(table, indices, weights)  # @launch
print(shifted.sum().item() == 4)
