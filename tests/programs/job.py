"""A training job for the tests' launchers. Its arguments say what goes wrong, and in which rank."""

import ctypes
import datetime
import os
import sys

import sample

FATE, ODD_RANK = sys.argv[1], int(sys.argv[2])

if "RANK" in os.environ:
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo", timeout=datetime.timedelta(hours=1))
    RANK = dist.get_rank()

    TENSORS = []  # If gloo's thread frees one as the group is destroyed, PyTorch deadlocks.

    def all_reduce(value):
        TENSORS.append(torch.tensor(value))
        dist.all_reduce(TENSORS[-1])
        return int(TENSORS[-1])

    finish = dist.destroy_process_group
else:
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    mpi.MPI_Init(None, None)
    RANK = int(os.environ["OMPI_COMM_WORLD_RANK"])
    HANDLES = [
        ctypes.byref(ctypes.c_char.in_dll(mpi, name))
        for name in ("ompi_mpi_int", "ompi_mpi_op_sum", "ompi_mpi_comm_world")
    ]

    def all_reduce(value):
        total = ctypes.c_int()
        mpi.MPI_Allreduce(ctypes.byref(ctypes.c_int(value)), ctypes.byref(total), 1, *HANDLES)
        return total.value

    finish = mpi.MPI_Finalize


def step():
    loss = sample.add(RANK, 100)  # @loss
    if RANK == ODD_RANK and FATE == "segfault":
        sample.crash(0)  # @crash
    if RANK == ODD_RANK and FATE == "exception":
        raise ValueError("the loss is NaN")  # @raise
    if RANK == ODD_RANK and FATE == "skip":
        os.read(os.pipe()[0], 1)  # @skip
    return all_reduce(loss)  # @collective


all_reduce(0)
os.write(1, f"total {step()}\n".encode())
finish()
