"""Rank 1 makes a call too many. usage: cleans_up.py raises|branches"""

import os
import sys

import torch
import torch.distributed as dist


def train() -> None:
    try:
        if dist.get_rank() == 0:
            dist.all_reduce(torch.ones(4))
        elif sys.argv[1] == "raises":
            raise KeyError("labels")
    finally:
        dist.barrier()


def main() -> None:
    dist.init_process_group("gloo")
    dist.barrier()
    print("joined")
    train()


try:
    raise ImportError("an optional package")
except ImportError:
    if os.environ["RANK"] == "0":
        main()
main()
