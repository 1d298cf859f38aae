"""Lists the installed libraries that a running rank imports, in order, for its standby to import too.

Each line has a module's name and file, then how things stood before its import: the search path, the files of the other
top-level modules that were new since the last line, the set-up of logging, and each variable that had changed. Tabs
part these, and NULs the items within one.
"""

from __future__ import annotations

import binascii
import os
import sys

import muster_logging

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def command_line() -> list[str]:
    with open("/proc/self/cmdline", "rb") as line:
        return [os.fsdecode(arg) for arg in line.read().split(b"\0")[:-1]]


def main_package() -> str | None:
    """The package that -m runs: the user's code, wherever it is installed."""
    args = command_line()
    return args[len(args) - len(sys.argv)].partition(".")[0] if sys.argv[0] == "-m" else None


def is_installed(origin: str) -> bool:
    return "/site-packages/" in origin or "/dist-packages/" in origin


def spec_of(name: str) -> Any:
    try:  # plain attribute access would load a lazy module
        return object.__getattribute__(sys.modules[name], "__dict__")["__spec__"]
    except (AttributeError, KeyError):
        return None


def changes_since(start: dict[bytes, bytes]) -> set[str]:
    """Values may be secrets and the list goes to disk, so a checksum stands for each."""
    now = dict(os.environb)
    changed = (name for name in {*start, *now} if start.get(name) != now.get(name))
    return {f"{os.fsdecode(name)}={binascii.crc32(now.get(name, b''))}" for name in changed}


def search_path() -> list[str]:
    return [os.path.abspath(entry) for entry in sys.path if isinstance(entry, str)]


def pack(pairs: dict[str, str]) -> str:
    return "\0".join(item for pair in pairs.items() for item in pair)


def unpack(field: str) -> dict[str, str]:
    items = field.split("\0")
    return dict(zip(items[::2], items[1::2]))


class Lister:
    """An import finder that finds nothing. It learns what became of one import when the next begins."""

    def __init__(self, path: str, start: dict[bytes, bytes]) -> None:
        self.path = path
        self.start = start
        self.pid = os.getpid()
        self.own = main_package()
        self.last = ""
        self.changes: set[str] = set()
        self.search_path: list[str] = []
        self.setup: dict[str, str] = {}
        self.unlisted: dict[str, str] = {}
        self.listed = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        try:
            if os.getpid() == self.pid and not self.inside_library():
                self.search_path, self.setup = search_path(), muster_logging.setup()
                self.last, self.changes, self.listed = name, changes_since(self.start), False
        except Exception:  # a shorter list only makes the restart slower
            pass

    def inside_library(self) -> bool:
        """What a library imports for itself, it will import again in the standby."""
        spec = spec_of(self.last)
        if not spec or not is_installed(spec.origin or "") or self.last.partition(".")[0] == self.own:
            if spec and spec.has_location and spec.name == self.last and "." not in self.last:
                self.unlisted[self.last] = spec.origin
            return False
        if not self.listed:
            self.listed = True
            before = ["\0".join(self.search_path), pack(self.unlisted), pack(self.setup), *self.changes]
            self.unlisted = {}
            with open(self.path, "ab") as listing:
                listing.write(os.fsencode("\t".join([self.last, spec.origin, *before]) + "\n"))
        return bool(getattr(spec, "_initializing", False))
