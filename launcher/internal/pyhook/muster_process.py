"""What a standby's process holds, as the kernel tells it. This also sees what compiled code has done."""

from __future__ import annotations

import os
import select
import stat
import sys

import muster_guard
import muster_imports

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn


class Process:
    """The process as it was started, and the way back there."""

    def __init__(self, launch: dict[bytes, bytes]) -> None:
        self.launch = launch
        self.folder = os.getcwd()
        self.command = muster_imports.command_line()
        self.inherited = muster_guard.descriptors()
        self.stdin: list[int] = []  # while it is hidden: the job's own, then what else must stay open

    def hide_stdin(self) -> None:
        """Puts one byte in the place of the job's input, so that a read takes nothing from the job and can be seen."""
        terminal = os.isatty(0)  # a library may keep the answer
        self.stdin = [os.dup(0)]
        writer, reader = os.openpty() if terminal else reversed(os.pipe())
        os.write(writer, b"\x04")  # on a terminal, the end of input
        os.dup2(reader, 0)
        os.close(reader)
        if terminal:
            self.stdin.append(writer)
        else:
            os.close(writer)

    def restore_stdin(self) -> None:
        if self.stdin:
            os.dup2(self.stdin[0], 0)
        while self.stdin:
            os.close(self.stdin.pop())

    def unsafe_act(self) -> str | None:
        """What an import has done that a standby must not."""
        if not poll(0, 0) & select.POLLIN:
            return "reads standard input"
        for fd, path in muster_guard.descriptors().items():
            if path.startswith(("/dev/nvidia", "/dev/kfd", "/dev/dxg")):
                return "opens the GPU"
            if fd not in self.inherited and "\nlock:" in read(f"/proc/self/fdinfo/{fd}"):
                return "takes a lock"
        return None

    def start_over(self, variables: dict[bytes, bytes]) -> NoReturn:
        """Becomes a fresh interpreter with the same PID. Unlike an exception, a library cannot catch this."""
        try:
            self.restore_stdin()
            for fd in muster_guard.descriptors().keys() - self.inherited.keys():
                os.set_inheritable(fd, False)
            os.chdir(self.folder)
            os.execve(sys.executable, self.command, {**self.launch, **variables})
        finally:
            os._exit(1)


def poll(fd: int, seconds: float) -> int:
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    return dict(poller.poll(seconds * 1000)).get(fd, 0)


def read(path: str) -> str:
    with open(path, "rb") as file:
        return os.fsdecode(file.read())


def activity() -> object:
    """Equals no earlier result once the process has written, read its input, or kept a descriptor or a thread."""
    try:
        writes = read("/proc/self/io").split("syscw:")[1].split()[0]
        offset = 0 if stat.S_ISCHR(os.fstat(0).st_mode) else os.lseek(0, 0, os.SEEK_CUR)
    except (
        OSError,
        IndexError,
    ):  # the kernel does not count writes, or the input is a pipe, whose reads leave no trace
        return object()
    return writes, offset, muster_guard.descriptors(), os.listdir("/proc/self/task")
