"""Finds the environment variables that a library takes in while it is imported."""

from __future__ import annotations

import gc
import os
import weakref

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

ANY = "="  # no variable has this name; it stands for those that a library may have looked for without naming them


class Traced(str):
    """A value that a weak reference can follow."""


def variables_read_by(action: Callable[[], None]) -> set[str]:
    """A walk over the whole environment, as tqdm makes for its own variables, counts only for what it keeps."""
    plain: type = type(os.environ)
    read: set[str] = set()
    walk: list[str] = []  # the names that a walk has yet to reach, the next one last
    passed: list[tuple[str, weakref.ref[Traced]]] = []

    class Watched(plain):  # type: ignore[misc]
        def __iter__(self) -> Iterator[str]:
            read.add(ANY)
            names = list(super().__iter__())
            walk[:] = reversed(names)
            return iter(names)

        def __getitem__(self, name: str) -> str:
            if walk[-1:] != [name]:
                read.add(name)
            elif walk.pop().startswith(("MASTER_", "TORCHELASTIC_")):  # no other differs between attempts
                value = Traced(super().__getitem__(name))
                passed.append((name, weakref.ref(value)))
                return value
            return str(super().__getitem__(name))

    class WatchedBytes(plain):  # type: ignore[misc]
        def __iter__(self) -> Iterator[bytes]:
            read.add(ANY)
            return iter(super().__iter__())

        def __getitem__(self, name: bytes) -> bytes:
            read.add(os.fsdecode(name))
            return bytes(super().__getitem__(name))

    os.environ.__class__, os.environb.__class__ = Watched, WatchedBytes
    try:
        action()
    finally:
        os.environ.__class__ = os.environb.__class__ = plain
    if any(value() is not None for _, value in passed):
        gc.collect()
    return read | {name for name, value in passed if value() is not None}
