"""Holds an interpreter before its script, importing what the running rank has imported, until muster needs it.

A standby has the rank's own command line and waits inside sitecustomize. Python therefore starts the script in the
ordinary way afterwards, and nothing about __main__, argv or a traceback differs from a cold start.

muster calls it with the variables of the new attempt, reads one line of answer, and releases it with one byte.
"""

from __future__ import annotations

import os
import sys

import muster_ahead
import muster_audit
import muster_bundle
import muster_guard
import muster_imports
import muster_logging
import muster_places
import muster_process
import muster_reads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any, Callable, NoReturn

_LOOK_AGAIN_SECONDS = 0.5
_ELSEWHERE = "the script finds {} in another place than Python does by itself"


class Blocker:
    """An import finder that stops the user's own modules from loading, and those that the script finds elsewhere."""

    def __init__(self, give_up: Callable[[str], NoReturn], script_path: list[str], loaded: dict[str, str]) -> None:
        self.own = muster_imports.main_package()
        self.give_up = give_up
        self.script_path, self.path = script_path, muster_imports.search_path()
        self.loaded = loaded

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is None and self.is_elsewhere(name):
            self.give_up(_ELSEWHERE.format(name))
        if sys._getframe(2).f_code.co_name != "_find_and_load_unlocked":  # only a question whether it exists
            return None
        spec = self.search(name, path, target)
        if spec and (name == self.own or (spec.has_location and not muster_guard.is_code(spec.origin or ""))):
            self.give_up(f"a library imports {name}, which is your own code")
        return spec

    def search(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec"))
        return next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)

    def is_elsewhere(self, name: str) -> bool:
        if name in self.loaded:
            spec = self.search(name)
            return not spec or os.path.realpath(spec.origin or "") != os.path.realpath(self.loaded[name])
        if self.script_path == self.path or name in sys.builtin_module_names:
            return False
        return muster_places.places(name, self.script_path) != muster_places.places(name, self.path)


class Standby:
    def __init__(self, listing: str, launch: dict[bytes, bytes]) -> None:
        self.listing = listing
        self.line = int(launch[b"MUSTER_STANDBY_LINE"])
        self.guard = muster_guard.Guard(self.refuse)
        self.process = muster_process.Process(launch, self.guard.remove_files)
        self.start = dict(os.environb)
        self.imports: list[muster_ahead.Import] = []
        self.importing = ""
        self.limit = sys.maxsize  # how many of the listed imports may be made, and why no more
        self.cut_short = ""
        self.users: dict[str, str] = {}  # a file, and the first import that used it
        self.loaded: dict[str, str] = {}  # the files of the top-level modules that the rank has besides libraries
        self.folders: dict[str, muster_places.Folder] = {}

    def wait(self, state: str) -> dict[bytes, bytes]:
        """Returns the variables that muster has changed, once the script may run.

        The state is "warm" at first. A standby that has started over has "LIMIT:reason" or "called:reason".
        """
        kind, _, self.cut_short = state.partition(":")
        changes = {}
        if kind != "called":
            if kind != "warm":
                self.limit = int(kind)
            self.import_until_called()
            changes = self.receive()
            stale = self.stale(changes)
            if stale:
                self.start_over(f"called:{stale}", changes)
            os.environb.update(changes)
        ahead = muster_ahead.Ahead(self.imports, self.process, self.listing)
        answer = "cold" if self.cut_short and not self.imports else "warm"
        os.write(self.line, os.fsencode(f"{answer} {self.cut_short}".replace("\n", " ") + "\n"))
        self.read_line()
        os.close(self.line)
        self.process.launch.update(changes)
        del self.process.launch[b"MUSTER_STANDBY"], self.process.inherited[self.line]
        ahead.watch()
        return changes

    def import_until_called(self) -> None:
        if not self.limit:
            return
        self.process.hide_stdin()
        muster_audit.install()
        muster_audit.listen(self.guard)
        pause = 0.0
        while not muster_process.poll(self.line, pause):
            pause = 0 if self.import_next() else _LOOK_AGAIN_SECONDS
        muster_audit.listen()
        self.process.restore_stdin()

    def read_line(self) -> bytes:
        """Exits if muster has hung up."""
        data = os.read(self.line, 1 << 16)
        if not data:
            self.guard.remove_files()
            os.close(self.line)  # muster need not wait until the memory is freed
            os._exit(0)
        return data

    def receive(self) -> dict[bytes, bytes]:
        message = b""
        while not message.endswith(b"\0\0"):
            message += self.read_line()
        return {name: value for name, _, value in (entry.partition(b"=") for entry in message.split(b"\0") if entry)}

    def stale(self, changes: dict[bytes, bytes]) -> str | None:
        """Why the imports would come out differently now."""
        for made in self.imports:
            for name in map(os.fsdecode, changes):
                if name in made.reads:
                    return f"{made.name} reads {name} when it is imported"
        for path, stamp in self.guard.stamps.items():
            if muster_guard.stamp(path)[: len(stamp)] != stamp:
                return f"{self.users.get(path, 'a library')} uses {path} when it is imported, and that has changed"
        for path, folder in self.folders.items():
            if folder.has_changed():
                return f"the contents of {path} have changed"
        return None

    def refuse(self, act: str) -> NoReturn:
        self.give_up(f"{self.importing} {act} when it is imported")

    def give_up(self, reason: str) -> NoReturn:
        """Starts over, to make only the imports before this one."""
        self.start_over(f"{len(self.imports)}:{reason}", {})

    def start_over(self, state: str, changes: dict[bytes, bytes]) -> NoReturn:
        if not os.path.exists(os.path.join(muster_bundle.FOLDER, "sitecustomize.py")):
            os._exit(1)  # without the hook, the new interpreter would run the script beside the running rank
        self.process.start_over({**changes, b"MUSTER_STANDBY": os.fsencode(state)})

    def import_next(self) -> bool:
        done = len(self.imports)
        if done >= self.limit:
            return False
        with open(self.listing, "rb") as listing:
            lines = listing.read().split(b"\n")[:-1]
        if len(lines) <= done:
            return False
        name, origin, path, loaded, setup, *changes = os.fsdecode(lines[done]).split("\t")
        differing = muster_imports.changes_since(self.start).symmetric_difference(changes)
        if differing and name not in sys.modules:
            self.limit = done
            self.cut_short = f"the script sets {min(differing).partition('=')[0]} before it imports {name}"
            return False
        self.loaded.update(muster_imports.unpack(loaded))
        self.note_folders()
        watch = muster_logging.Watch(muster_imports.unpack(setup))
        self.importing, made = name, muster_ahead.Import(name)
        reads = muster_reads.variables_read_by(lambda: self.import_guarded(path.split("\0")))
        act = self.process.unsafe_act()
        if act:
            self.refuse(act)
        if getattr(sys.modules.get(name), "__file__", origin) != origin:
            self.give_up(_ELSEWHERE.format(name))
        change = watch.finish()
        if change:
            self.give_up(f"the script {change} before it imports {name}")
        self.note_folders()
        made.finish(reads, self.guard.used_ctypes)
        self.imports.append(made)
        self.guard.end_import()
        self.users = {**dict.fromkeys(self.guard.stamps, name), **self.users}
        return True

    def note_folders(self) -> None:
        for path in muster_places.library_folders():
            if path in self.folders:
                self.folders[path].has_changed()  # so that a new __pycache__ is looked into now, not at the restart
            else:
                self.folders[path] = muster_places.Folder(path)

    def import_guarded(self, script_path: list[str]) -> None:
        script_folder = os.getcwd() if sys.argv[0] == "-m" else os.path.dirname(os.path.realpath(sys.argv[0]))
        first_on_path = "" if sys.argv[0] == "-c" else script_folder
        sys.path.insert(0, first_on_path)  # as Python will, later
        blocker = Blocker(self.give_up, script_path, self.loaded)
        sys.meta_path.insert(0, blocker)
        try:
            __import__(self.importing)
        except ImportError:  # the script will meet it too, and may be ready for it
            pass
        except BaseException as error:
            self.refuse(self.process.unsafe_act() or f"raises {type(error).__name__} in a standby")
        sys.meta_path.remove(blocker)
        sys.path.remove(first_on_path)
