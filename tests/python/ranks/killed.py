"""Rank 1 dies in a training step. Rank 0 waits for it in C++, and rank 2 in Python."""

import atexit
import os
import signal
from datetime import timedelta

import torch
import torch.distributed as dist

atexit.register(os.write, 1, b"a survivor has left\n")  # runs after Tutti's handler

import tutti_ccl.torch  # noqa: E402, F401

signal.signal(signal.SIGTERM, signal.SIG_IGN)  # torchrun would end the survivors before they report
atexit.register(lambda: dist.barrier(survivors))  # runs before Tutti's handler
dist.init_process_group("tutti", timeout=timedelta(seconds=60))
rank = dist.get_rank()
survivors = dist.new_group([0, 2])
if rank != 1:
    dist.barrier(survivors)
    dist.irecv(torch.zeros(1), 2 - rank, survivors).get_future()  # must not hold up the exit
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1, bias=False))
loss = model(torch.ones(4)).sum()
if rank == 1:
    for peer in (0, 2):
        dist.recv(torch.zeros(1), peer)
    os.kill(os.getpid(), signal.SIGKILL)
try:
    dist.send(torch.zeros(1), 1)
    if rank == 0:
        loss.backward()
    else:
        dist.all_reduce(torch.ones(4))
except RuntimeError as error:
    os.write(1, f"rank {rank} raised: {' '.join(str(error).split())}\n".encode())
