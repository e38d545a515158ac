"""A job in which rank 1 makes `nan` or `inf`, or with a number draws its own, and the others receive it."""

import sys

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
torch.manual_seed(0)
is_odd_one = dist.get_rank() == 1
x = torch.ones(4)
if is_odd_one and sys.argv[1] == "nan":
    x = (-x).log()  # @nan
elif is_odd_one and sys.argv[1] == "inf":
    x = (x * 1000).exp()  # @inf
elif is_odd_one:
    torch.manual_seed(int(sys.argv[1]))
    x = torch.rand(4)  # @drawn
dist.all_reduce(x)
x.mul(2).div(x)  # @ratio
dist.barrier()
dist.destroy_process_group()
