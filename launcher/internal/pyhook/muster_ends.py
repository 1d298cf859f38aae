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
_CAUSED = "The above exception was the direct cause of the following exception:"
_DURING = "During handling of the above exception, another exception occurred:"
_first_pid = os.getpid()
_told_by = 0  # the PID that has sent its exception
at_end: list[Callable[[], None]] = []


def is_about_command_line(error: BaseException) -> bool:
    """runpy and Click raise these only to catch them, and print a message that says more than the traceback."""
    names = (f"{kind.__module__}.{kind.__name__}" for kind in type(error).__mro__)
    return any(name == "runpy._Error" or name.endswith("click.exceptions.UsageError") for name in names)


def describe(error: BaseException) -> str:
    import traceback

    return shortened("".join(traceback.format_exception(type(error), error, error.__traceback__)))


def describe_without_imports(error: BaseException) -> str:
    """Leaves out source lines, notes and the members of an exception group."""
    text, seen = plain_traceback(error), {id(error)}
    while True:
        earlier, link = error.__cause__, _CAUSED
        if earlier is None and not error.__suppress_context__:
            earlier, link = error.__context__, _DURING
        if earlier is None or id(earlier) in seen:
            return shortened(text)
        seen.add(id(earlier))
        error, text = earlier, f"{plain_traceback(earlier)}\n{link}\n\n{text}"


def plain_traceback(error: BaseException) -> str:
    lines, entry = ["Traceback (most recent call last):"], error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        lines.append(f'  File "{code.co_filename}", line {entry.tb_lineno}, in {code.co_name}')
        entry = entry.tb_next
    try:
        message = str(error)
    except Exception:
        message = "<exception str() failed>"
    if isinstance(error, SyntaxError) and error.lineno:
        lines.append(f'  File "{error.filename}", line {error.lineno}')
        message = error.msg
    kind = type(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    return "\n".join([*lines, module + kind.__qualname__ + (f": {message}" if message else ""), ""])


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
            # In Python 3.12 and older, an eval in an imported module turns the coming death by SIGINT into exit 1.
            text = describe_without_imports(error) if type(error) is KeyboardInterrupt else describe(error)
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
