"""Takes the steps that its arguments name, in order. NAME=VALUE gives a step an argument."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from multiprocessing.shared_memory import SharedMemory
from pathlib import Path

role = "worker"


def mark(name: str) -> None:
    Path(name).write_text(str(os.getpid()))


def touch(name: str) -> None:
    Path(name).touch()


def until(name: str) -> None:
    while not Path(name).exists():
        time.sleep(0.02)


def work(name: str) -> None:
    """Like until, with visible progress."""
    while not Path(name).exists():
        print("step", time.monotonic_ns(), flush=True)
        time.sleep(0.1)


def rest(seconds: str = "600") -> None:
    """Counts short sleeps, so that a pause does not shorten it."""
    for _ in range(int(float(seconds) * 10)):
        time.sleep(0.1)


def spin() -> None:
    while True:
        pass


def listen(names: str = "INT,TERM") -> None:
    """Appends a byte to heard.ROLE for each delivery. A handler in Python would merge two that come close together."""
    signal.set_wakeup_fd(os.open(f"heard.{role}", os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK))
    for name in names.split(","):
        signal.signal(signal.Signals["SIG" + name], lambda *_: None)
    mark(f"listens.{role}")


def hear() -> None:
    while not Path(f"heard.{role}").stat().st_size:
        time.sleep(0.02)


def split() -> None:
    """Both processes take the remaining steps."""
    global role
    if os.fork() == 0:
        role = "child"


def sigwait() -> None:
    """Two children take the remaining steps. The parent passes SIGTERM on as tini does, with no handler."""
    if (child := os.fork()) == 0:
        return split()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    while True:
        received = signal.sigwait([signal.SIGTERM])
        time.sleep(0.1)  # two copies that come at once would merge
        os.kill(child, received)


def children() -> None:
    """Forks, and starts another Python."""
    if os.fork() == 0:
        os._exit(0)
    assert os.wait()[1] == 0
    subprocess.run([sys.executable, "-c", "pass"], check=True)


def flood() -> None:
    """Prints more than a pipe holds."""
    for _ in range(2000):
        print("x" * 500)


def beat(seconds: str = "0.1") -> None:
    for _ in range(int(float(seconds) * 10)):
        Path(os.environ["MUSTER_HEARTBEAT_FILE"]).touch()
        time.sleep(0.1)


def environment() -> None:
    Path("environment.json").write_text(json.dumps(dict(os.environ)))


def share(name: str) -> None:
    """Leaves a segment that no process has open."""
    SharedMemory(name, create=True, size=4096).close()


def fetch(port: str, shut: bool = False) -> None:
    """Sends a request, and reads the answer to its end."""
    with socket.create_connection(("127.0.0.1", int(port))) as peer:
        peer.sendall(b"request")
        if shut:
            peer.shutdown(socket.SHUT_WR)
        while peer.recv(1 << 20):
            pass


def shut_and_fetch(port: str) -> None:
    fetch(port, shut=True)


def exit(status: str) -> None:
    sys.exit(int(status))


def fail() -> None:
    if path := os.environ.get("TORCHELASTIC_ERROR_FILE"):
        Path(path).write_text(json.dumps({"message": {"message": "ValueError: bad batch"}}))
    sys.exit(3)


for step in sys.argv[1:]:
    function, *arguments = step.split("=")
    globals()[function](*arguments)
