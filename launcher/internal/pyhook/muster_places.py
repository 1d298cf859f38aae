"""Tells whether a standby's modules are those that the script would find now."""

from __future__ import annotations

import os
import site
import sys
from _frozen_importlib_external import PathFinder

import muster_guard
import muster_imports


def places(name: str, path: list[str]) -> set[str]:
    """The file of a top-level module on a search path, or the folders of a namespace package."""
    cached = set(sys.path_importer_cache)
    spec = PathFinder.find_spec(name, path)
    for folder in sys.path_importer_cache.keys() - cached:
        if sys.path_importer_cache[folder] is None:  # or Python would never look again, though the script may make it
            del sys.path_importer_cache[folder]
    if not spec:
        return set()
    return set(map(os.path.realpath, [spec.origin] if spec.origin else spec.submodule_search_locations or ()))


def library_folders() -> list[str]:
    """Python leaves the user's folder off its path until something is installed there."""
    folders = [*muster_imports.search_path(), (site.ENABLE_USER_SITE and site.USER_SITE) or ""]
    return [folder for folder in folders if muster_imports.is_installed(folder + "/")]


class Folder:
    """A folder of libraries. An install, upgrade or removal changes its time, so a restart need not check each file."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.cache = os.path.join(path, "__pycache__")
        self.note()

    def note(self) -> None:
        self.stamp = self.stamp_now()
        self.entries = None if os.path.exists(self.cache) else self.entries_now()

    def has_changed(self) -> bool:
        if self.stamp_now() == self.stamp:
            return False
        if self.entries is None or not os.path.exists(self.cache) or self.entries_now() != self.entries:
            return True
        self.note()  # Python has only made its folder for bytecode
        return False

    def stamp_now(self) -> tuple[int, ...]:
        try:
            status = os.stat(self.path)
        except OSError:
            return ()
        return (status.st_ino, status.st_mtime_ns)

    def entries_now(self) -> dict[str, tuple[int, ...]] | None:
        try:
            names = set(os.listdir(self.path)) - {"__pycache__"}
        except OSError:
            return None
        return {name: muster_guard.stamp(os.path.join(self.path, name)) for name in names}
