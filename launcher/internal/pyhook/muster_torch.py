"""Loads the parts of the hook that follow PyTorch, when the job imports it."""

import os
import sys

from muster_channel import send
from muster_watch import after_import, load


def _tell_versions() -> None:
    """NCCL's is a constant of PyTorch's build, so asking for it starts nothing."""
    packed = getattr(sys.modules["torch._C"], "_nccl_version", int)()
    nccl = f"{packed >> 32}.{packed >> 16 & 0xFFFF}.{packed & 0xFFFF}" if packed else ""
    send("versions", pytorch=sys.modules["torch.version"].__version__, nccl=nccl)


def install() -> None:
    after_import("torch.optim.optimizer", lambda _: _tell_versions())  # importing torch loads it, after the two above
    if setting := os.environ.get("MUSTER_HANDOVER"):
        store = ("muster_uncompiled", "muster_store")
        after_import("torch.distributed.rendezvous", lambda module: load(*store).watch_rendezvous(module, setting))
        if setting.startswith("auto "):
            after_import("torch.distributed.distributed_c10d", lambda module: load(*store).watch_groups(module))
    if not os.environ.get("MUSTER_PAGES"):
        return
    steps = ("muster_page", "muster_uncompiled", "muster_steps")
    after_import("torch.optim.optimizer", lambda module: load(*steps).watch_optimizers(module))
    after_import("torch.utils.data.dataloader", lambda module: load(*steps).watch_loaders(module))
    groups = (*steps, "muster_calls", "muster_dump", "muster_handled", "muster_recorder", "muster_groups")
    after_import("torch.distributed.distributed_c10d", lambda module: load(*groups).watch(module))
