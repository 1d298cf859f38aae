"""Tells muster of the exception that ends this process.

It sets no sys.excepthook: libraries replace that, and some act differently once it is not Python's own.
"""

from __future__ import annotations

import atexit
import os
import sys

import muster_channel
import muster_watch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_LONGEST_TEXT = 48 << 10
_first_pid = os.getpid()
_told_by = 0  # the PID that has sent its exception
at_end: list[Callable[[], None]] = []


def describe(error: BaseException) -> str:
    import traceback

    return shortened("".join(traceback.format_exception(type(error), error, error.__traceback__)))


def describe_interrupt(error: KeyboardInterrupt) -> str:
    """Imports nothing: in Python 3.12 and older, an eval in a module turns the coming death by SIGINT into exit 1."""
    places, entry = [], error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        places.append(f'  File "{code.co_filename}", line {entry.tb_lineno}, in {code.co_name}\n')
        entry = entry.tb_next
    last = f"KeyboardInterrupt: {error}" if str(error) else "KeyboardInterrupt"
    return shortened(f"Traceback (most recent call last):\n{''.join(places)}{last}\n")


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT // 2]}\n{text[-_LONGEST_TEXT // 2 :]}"


def tell_uncaught() -> None:
    global _told_by
    try:
        error: Any = getattr(sys, "last_value", None)
        if error is None or _told_by == os.getpid():
            return
        _told_by, top = os.getpid(), error.__traceback__.tb_frame
        # pytest and debuggers put exceptions there too, which were caught.
        if top.f_back is None and top.f_code.co_name in ("<module>", "_run_module_as_main"):
            text = describe_interrupt(error) if type(error) is KeyboardInterrupt else describe(error)
            muster_channel.send("raised", text=text)
    except Exception:  # the output has it too
        pass


def end() -> None:
    tell_uncaught()
    for function in at_end:
        try:
            function()
        except Exception:
            pass


def watch_threading(threading: Any) -> None:
    """Python waits for the threads before it runs exit handlers, and that wait may never end."""
    wait_for_threads = threading._shutdown

    def _shutdown() -> None:
        tell_uncaught()
        wait_for_threads()
        if os.getpid() != _first_pid:  # a child that multiprocessing has forked runs no exit handlers
            end()

    threading._shutdown = _shutdown


def install() -> None:
    atexit.register(end)  # the first to be registered runs last
    muster_watch.after_import("threading", watch_threading)
