"""For a job that starts its own ranks: tells muster which rank this process is, and how its children end."""

from __future__ import annotations

import _thread
import os
import sys

import muster_channel
import muster_ends
import muster_watch
from muster_owner import shares_pids

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Callable

_MOST_RECORDS = 4096  # of one kind, so that a process that starts children for ever keeps its file small
_LOCAL_RANK_VARIABLES = ("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID")
# The opcodes that return. To import their names could run a file of the job's that is called opcode.py.
_RETURNS = [function.__code__.co_code[-2] for function in (lambda: None, lambda value: value)]
_sent: dict[str, int] = {}  # how many records of each kind this process has sent
_enabled = _watches_kills = False
_started_as_rank = "RANK" in os.environ
_exit = sys.exit
_main_thread = _thread.get_ident()
# The last call of sys.exit, and the first frame of the program that made it.
_exit_asked: dict[str, Any] = {}
_outermost: FrameType | None = None


class Watched:
    """Replaces a built-in function. Like one, it is no method of a class that holds it, and pickles by name."""

    # A finalizer may call it while the interpreter shuts down, when globals are gone.
    errors_at_shutdown = (AttributeError, NameError, TypeError)
    drop_own_frame = staticmethod(muster_watch.drop_own_frame)

    def __init__(self, module: Any, name: str, before: Callable[..., None]) -> None:
        self.__wrapped__, self.__module__, self.__name__ = getattr(module, name), module.__name__, name
        self.__doc__, self.before = self.__wrapped__.__doc__, before

    def __call__(self, *args: object) -> object:
        try:
            self.before(*args)
        except self.errors_at_shutdown:
            pass
        try:
            return self.__wrapped__(*args)
        except BaseException as error:
            self.drop_own_frame(error)
            raise

    def __getattr__(self, name: str) -> object:
        return getattr(self.__wrapped__, name)

    def __reduce__(self) -> str:
        return self.__name__


def _number(*names: str) -> int:
    values = (os.environ.get(name, "") for name in names)
    return next((int(value) for value in values if value.isascii() and value.isdigit() and len(value) < 9), -1)


def claim_from_variables(source: str) -> None:
    local = _number(*_LOCAL_RANK_VARIABLES)
    rank = _number("OMPI_COMM_WORLD_RANK", "PMI_RANK", "RANK")
    if rank < 0 and _number("NODE_RANK", "GROUP_RANK") <= 0:  # Lightning sets no RANK
        rank = local
    if rank >= 0:
        claim(source, rank, local, _number("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "WORLD_SIZE"))


def claim(source: str, rank: int, local: int, world: int) -> None:
    muster_channel.send("rank", source=source, rank=rank, local=local, world=world)
    if sys.exit is _exit:
        sys.exit = Watched(sys, "exit", before_exit)  # type: ignore[assignment]


def claim_from_group(rank: int, world: int) -> None:
    if _enabled:
        claim("group", rank, _number(*_LOCAL_RANK_VARIABLES), world)


def tell_joining() -> None:
    if _enabled and "joining" not in _sent:
        _tell("joining")


def tell_joining_if_port_is_set() -> None:
    """Takes MASTER_PORT for a sign of a group, as a rank can fail at set_device before any calls init_process_group."""
    if "MASTER_PORT" in os.environ and not _started_as_rank:  # a launcher's port says nothing of what mp.spawn is for
        tell_joining()


def before_exit(status: object = None, *_: object) -> None:
    """Hydra and others print an exception themselves, and then call sys.exit."""
    global _outermost
    if _thread.get_ident() == _main_thread:
        note_exit(status, sys.exc_info()[1])
        _outermost = sys._getframe()
        while _outermost.f_back:
            _outermost = _outermost.f_back


def exit_was_caught() -> bool:
    """The program has then run on to its last line."""
    return _outermost is not None and _outermost.f_code.co_code[_outermost.f_lasti] in _RETURNS


def note_exit(status: object, error: BaseException | None) -> None:
    try:
        code = status & 255 if isinstance(status, int) else int(status is not None)
        # The program is still running, and an import could run a file of its own that is named like a standard module.
        loaded = sys.modules.keys() >= {"traceback", "ast", "tokenize"}
        describe = muster_ends.describe if loaded else muster_ends.describe_without_imports
        text = ""
        if code and isinstance(error, Exception) and not muster_ends.is_about_command_line(error):
            text = describe(error)
        if not (isinstance(error, SystemExit) and _exit_asked.get("code") == code):  # else it is only passed on
            _exit_asked.update(code=code, text=text, since=muster_channel.clock())
    except Exception:
        pass


def tell_end() -> None:
    global _outermost
    if getattr(sys, "last_value", None) is not None:
        claim_from_variables("late")  # a parent may have made itself rank 0
        _exit_asked.clear()
    if _exit_asked and exit_was_caught():
        _exit_asked.clear()
    _outermost = None  # or the script's globals would outlive the modules that their finalizers use
    if sys.exit is not _exit and "end" not in _sent:
        _tell("end", **_exit_asked)


def watch_process(module: Any) -> None:
    plain_run = module.BaseProcess.run

    def run(self: Any) -> None:
        spawned = False
        try:
            if getattr(self._target, "__module__", "") == "torch.multiprocessing.spawn":
                spawned = True
                claim("spawn", int(self._args[1]), int(self._args[1]), -1)
                tell_joining_if_port_is_set()
        except Exception:
            pass
        try:
            plain_run(self)
        except BaseException as error:
            muster_watch.drop_own_frame(error)
            if spawned:
                tell_joining_if_port_is_set()
            note_exit(error.code if isinstance(error, SystemExit) else 1, error)
            tell_end()
            raise
        _exit_asked.clear()

    module.BaseProcess.run = run


def _tell(kind: str, **fields: int | str) -> None:
    _sent[kind] = _sent.get(kind, 0) + 1
    if _sent[kind] <= _MOST_RECORDS:
        muster_channel.send(kind, **fields)


def tell_reaped(pid: int, code: object) -> None:
    """The code is minus the signal, if one ended the child."""
    global _watches_kills
    if not isinstance(code, int) or not muster_channel.has_hook(pid):
        return
    _tell("reaped", pid=pid, code=code)
    if code and not _watches_kills:
        # A launcher now ends the other ranks, whose deaths must not pass for failures.
        _watches_kills = True
        for name in ("kill", "killpg"):
            setattr(os, name, Watched(os, name, before_kill))


def before_kill(pid: object = None, signal: object = None, *_: object) -> None:
    if isinstance(pid, int) and isinstance(signal, int) and signal and muster_channel.has_hook(abs(pid)):
        _tell("signalled", pid=abs(pid), signal=int(signal))


def watch_subprocess(module: Any) -> None:
    handle = module.Popen._handle_exitstatus

    # Popen.__del__ calls this while the interpreter shuts down, when globals may be gone.
    def _handle_exitstatus(self: Any, *args: Any, _tell: Any = tell_reaped, **options: Any) -> None:
        handle(self, *args, **options)
        try:
            _tell(self.pid, self.returncode)
        except (AttributeError, NameError, TypeError):
            pass

    module.Popen._handle_exitstatus = _handle_exitstatus


def watch_popen(module: Any) -> None:
    plain_poll = module.Popen.poll

    def poll(self: Any, *args: Any, **options: Any) -> object:
        known, code = self.returncode, plain_poll(self, *args, **options)
        if known is None and code is not None:
            tell_reaped(self.pid, code)
        return code

    module.Popen.poll = poll


def _after_fork() -> None:
    global _main_thread
    _main_thread = _thread.get_ident()
    _exit_asked.clear()
    _sent.clear()


def install() -> None:
    global _enabled
    _enabled = "MUSTER_FIND_RANKS" in os.environ and shares_pids()
    if not _enabled:
        return
    claim_from_variables("start")
    muster_ends.at_end.append(tell_end)
    os.register_at_fork(after_in_child=_after_fork)
    muster_watch.after_import("subprocess", watch_subprocess)
    muster_watch.after_import("multiprocessing.process", watch_process)
    muster_watch.after_import("multiprocessing.popen_fork", watch_popen)
