"""Reads the exception that the main thread is handling, from another thread.

The main thread may be done with it at any moment. Were a reference of ours then the last, the finalizers of its frames
would run on the wrong thread. So built-in iterators read it, all within one call, in which the interpreter cannot
change threads, and only numbers, strings and a class come out. None of the job's code runs, not even __str__.
"""

from __future__ import annotations

import sys
from functools import partial
from itertools import accumulate, chain, compress, islice, repeat, starmap, takewhile
from operator import attrgetter, is_, is_not, methodcaller
from types import TracebackType
from typing import Any, Iterator

_MOST_FRAMES, _KEPT_FRAMES, _MOST_ARGUMENTS, _LONGEST_TEXT = 4096, 128, 8, 1000
# A subclass cannot override these.
_traceback, _arguments = (vars(BaseException)[name].__get__ for name in ("__traceback__", "args"))
_name = vars(type)["__name__"].__get__
_place = attrgetter("tb_frame.f_code.co_filename", "tb_lineno", "tb_frame.f_code.co_name")


def read(thread: int) -> dict[str, Any] | None:
    """Returns the exception as collective/handled.go reads it."""
    if sys.version_info < (3, 10) or not getattr(sys, "_is_gil_enabled", lambda: True)():
        return None
    try:
        # No variable may hold one of the iterators, as it would keep what it has not finished with.
        found = list(chain(map(type, _error(thread)), _places(thread), _texts(thread)))
        return _describe(found) if found else None
    except Exception:  # an audit hook has interfered
        return None


def _describe(found: list[Any]) -> dict[str, Any]:
    name, texts = _name(found[0]), [item[:_LONGEST_TEXT] for item in found if type(item) is str]
    message = " ".join(map(repr, texts) if found[0] is KeyError else texts).strip().partition("\n")[0]
    places = [item for item in reversed(found) if type(item) is tuple][:_KEPT_FRAMES]
    return {
        "error": f"{name}: {message}" if message else name,
        "frames": [{"file": file, "line": line or 0, "function": function} for file, line, function in places],
    }


def _error(thread: int) -> Iterator[Any]:
    """Has one item or none. Like the two below, it reads nothing until it is iterated."""
    handled = starmap(vars(sys)["_current_exceptions"], [()])
    if sys.version_info < (3, 12):
        errors = islice(chain.from_iterable(map(methodcaller("get", thread, ()), handled)), 1, 2)
    else:
        errors = islice(map(methodcaller("get", thread), handled), 1)
    return filter(partial(is_not, None), errors)


def _places(thread: int) -> Iterator[Any]:
    entries = accumulate(chain(map(_traceback, _error(thread)), repeat("tb_next", _MOST_FRAMES)), getattr)
    return map(_place, takewhile(partial(type.__instancecheck__, TracebackType), entries))


def _texts(thread: int) -> Iterator[Any]:
    def arguments() -> Iterator[Any]:
        return islice(chain.from_iterable(map(_arguments, _error(thread))), _MOST_ARGUMENTS)

    return compress(arguments(), map(is_, map(type, arguments()), repeat(str)))
