"""Data-parallel training with busy data loaders.

usage: train.py run EXTRA       trains until it is stopped, with so many more layers
       train.py crash SECONDS   crashes rank 1 after that long, and notes when that was and when training resumed
"""

import ctypes
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader, Dataset

WARM_UP_STEPS = 20


class Noise(Dataset[torch.Tensor]):
    def __len__(self) -> int:
        return 10**9

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.randn(512)


def train(extra_layers: int = 0) -> Iterator[int]:
    extra = (torch.nn.Linear(512, 512) for _ in range(extra_layers))
    layers = torch.nn.Sequential(*extra, torch.nn.Linear(512, 256), torch.nn.Linear(256, 1))
    model = torch.nn.parallel.DistributedDataParallel(layers)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    for step, batch in enumerate(DataLoader(Noise(), batch_size=64, num_workers=2)):
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        print(f"step {step} loss {loss.item():.6f}")
        yield step


def crash_once(steps: Iterator[int], seconds: float) -> None:
    for step in steps:
        if os.environ["TORCHELASTIC_RESTART_COUNT"] != "0":
            Path("resumed").write_text(str(time.time()))
            return
        if dist.get_rank() == 1 and step == WARM_UP_STEPS:
            time.sleep(seconds)
            Path("crashed").write_text(str(time.time()))
            ctypes.string_at(0)


def main(mode: str, amount: int) -> None:
    dist.init_process_group("gloo")
    if mode == "crash":
        crash_once(train(), amount)
    else:
        for _ in train(amount):
            pass
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
