"""The file through which this process tells muster about itself. channel.go describes its format."""

from __future__ import annotations

import os
import sys
from time import monotonic_ns as clock

from muster_owner import ancestors

# The job may have a module of its own with this name, which must neither run now nor be hidden later.
_path, _loaded = sys.path, "resource" in sys.modules
sys.path = [entry for entry in _path if entry.endswith("lib-dynload")]
try:
    import resource
finally:
    sys.path = _path
if not _loaded:
    del sys.modules["resource"]

_VERSION = 1
# The kernel hands out the lowest free number. A higher one than this would make every fork copy a larger table.
_HIGHEST_DESCRIPTOR = 16383
_closerange = os.closerange
_access = os.access  # a job's tests may replace it with a mock that counts its calls
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(32), *b'"\\')}
_channel: Channel | None = None
__all__ = ["Channel", "clock", "has_hook", "send"]


class Channel:
    """Keeps the file open under one number for good, since faulthandler writes to a number without checking it."""

    def __init__(self, prefix: str) -> None:
        global _channel
        self.prefix = prefix
        self.fd = _free_descriptor()
        self.pid = os.getpid()
        self.open()
        _channel = self

    def open(self) -> None:
        """Opens this process's file. In a forked child it takes the place of the parent's."""
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK | os.O_NOFOLLOW
        created = os.open(f"{self.prefix}.{os.getpid()}", flags, 0o600)
        try:
            _duplicate(created, self.fd)
        finally:
            os.close(created)
        self.file = os.fstat(self.fd)
        if self.pid != os.getpid():
            ancestors.insert(0, self.pid)
            self.pid = os.getpid()
        python, release = sys.executable or "", sys.version.partition(" ")[0]
        self.send("start", version=_VERSION, fd=self.fd, ancestors=ancestors, python=python, release=release)

    def is_open(self) -> bool:
        try:
            return os.path.samestat(self.file, os.fstat(self.fd))
        except OSError:
            return False

    def send(self, kind: str, **values: int | str | list[int]) -> None:
        fields = "".join(f',"{name}":{_encode(value)}' for name, value in values.items())
        try:
            if self.pid == os.getpid() and self.is_open():
                os.write(self.fd, f'\x1e{{"kind":"{kind}","at":{clock()}{fields}}}\n'.encode("utf-8", "replace"))
        except OSError:  # the disk is full
            pass

    def closerange(self, low: int, high: int, /) -> None:
        """Is os.closerange, but leaves this file open."""
        if low <= self.fd < high and self.is_open():
            _closerange(low, self.fd)
            low = self.fd + 1
        if low < high:
            _closerange(low, high)


def send(kind: str, **values: int | str) -> None:
    if _channel:
        _channel.send(kind, **values)


def has_hook(pid: int) -> bool:
    return _channel is not None and _access(f"{_channel.prefix}.{pid}", os.F_OK)


def _encode(value: int | str | list[int]) -> str:
    """Importing json is slow."""
    return f'"{value.translate(_ESCAPES)}"' if isinstance(value, str) else str(value)


def _free_descriptor() -> int:
    """Returns a number that the job gets last or, being above its soft limit, not at all."""
    fd = min(_HIGHEST_DESCRIPTOR, resource.getrlimit(resource.RLIMIT_NOFILE)[1] - 1)
    while True:
        try:
            os.fstat(fd)
        except OSError:
            return fd
        fd -= 1


def _duplicate(source: int, target: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if target >= soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (target + 1, hard))
    try:
        os.dup2(source, target, inheritable=False)
    finally:
        if target >= soft:
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
