"""Saves a checkpoint when it is told to stop. A second signal, or the death of a loader, breaks that off."""

import signal
import time
from pathlib import Path

from torch.utils.data import DataLoader

batches = iter(DataLoader(range(10**9), num_workers=2))
for _ in range(2):  # one from each loader
    next(batches)
signal.signal(signal.SIGTERM, signal.default_int_handler)
try:
    Path("up").touch()
    while True:
        time.sleep(0.02)
except KeyboardInterrupt:
    for _ in range(100):
        time.sleep(0.02)
    Path("saved").touch()
