"""Once a standby runs its script, deals with a variable that changes before an import that was made ahead.

The standby imported only what the last attempt imported before it changed any variable, but a retry may take another
branch. So this follows which of those imports the script has reached, until it has reached them all.
"""

from __future__ import annotations

import os
import sys

import muster_audit
import muster_guard
import muster_imports
import muster_process
import muster_reads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


class Import:
    """One import that the standby has made."""

    def __init__(self, name: str, loaded: set[str], before: dict[bytes, bytes], reads: set[str], ctypes: bool) -> None:
        self.name = name
        self.specs = {m: muster_imports.spec_of(m) for m in loaded if muster_imports.is_installed(origin(m))}
        self.packages = {module.partition(".")[0] for module in self.specs}
        self.modules = {module for module in loaded if module.partition(".")[0] in self.packages}
        self.reads = reads
        self.used_ctypes = ctypes
        # Each variable that it has set or removed, with the values before and after.
        now = dict(os.environb)
        self.sets = {n: (before.get(n), now.get(n)) for n in {*before, *now} if before.get(n) != now.get(n)}
        self.parent, _, self.child = name.rpartition(".")
        self.hidden_from: dict[str, object] | None = None  # the names of the parent package

    def hide(self, on_use: Callable[[str], None]) -> None:
        """Takes back what the script must not see before it makes this import."""
        for name, (before, _) in self.sets.items():
            set_variable(name, before)
        # Neither `from package import module` nor `package.module` imports a module that the package already has.
        names = getattr(sys.modules.get(self.parent), "__dict__", {})
        if self.name not in self.specs or names.get(self.child, self) is not sys.modules.get(self.name):
            return
        del names[self.child]
        self.hidden_from, fallback = names, names.get("__getattr__")

        def get_attribute(attribute: str) -> object:
            if attribute == self.child and self.hidden_from:
                on_use(self.name)
                return names[attribute]
            if fallback:
                return fallback(attribute)
            raise AttributeError(f"module {self.parent!r} has no attribute {attribute!r}")

        names["__getattr__"] = get_attribute

    def show(self) -> None:
        sets, self.sets = self.sets, {}
        for name, (before, after) in sets.items():
            if os.environb.get(name) == before:
                set_variable(name, after)
        names, self.hidden_from = self.hidden_from, None
        if names:
            names.setdefault(self.child, sys.modules.get(self.name))

    def drop(self) -> None:
        """Makes Python import it afresh."""
        self.sets, self.hidden_from = {}, None
        for module in self.modules:
            gone = sys.modules.pop(module, None)
            parent, _, child = module.rpartition(".")
            names = getattr(sys.modules.get(parent), "__dict__", {})
            if parent not in self.modules and names.get(child) is gone:
                names.pop(child, None)


class Ahead:
    def __init__(self, imports: list[Import], process: muster_process.Process) -> None:
        self.imports = [made for made in imports if made.specs]
        self.pending = list(self.imports)  # those that the script has not reached
        self.owners = {module: made for made in self.imports for module in made.specs}
        self.process = process
        self.pid = os.getpid()
        self.showing = False
        self.told: set[str] = set()
        self.activity: object = None
        self.bootstrap: Any = sys.modules["_frozen_importlib"]
        self.wait_for_module = self.bootstrap._lock_unlock_module
        for made in reversed(self.pending):
            made.hide(self.on_import)
            for spec in made.specs.values():
                spec._initializing = True

    def watch(self) -> None:
        if self.pending:
            # Python calls this on each import of a module that is marked as initializing. Unlike a wrapper around
            # __import__, it adds no frame to tracebacks and warnings.
            self.bootstrap._lock_unlock_module = self.on_import
            self.activity = muster_process.activity()
            muster_audit.listen(self.on_event)

    def on_import(self, name: str) -> None:
        self.wait_for_module(name)
        owner = self.owners.get(name)
        if owner is None:
            return
        owner.specs[name]._initializing = False
        self.showing = True
        for made in self.imports[: self.imports.index(owner) + 1]:  # it may rely on any of the earlier ones
            made.show()
        self.showing = False
        for made in self.pending:
            # An import that failed has left only the modules that it imported.
            if f"{name}.".startswith(f"{made.name}.") or (made is owner and made.name not in made.specs):
                self.stop_watching(made)

    def stop_watching(self, made: Import) -> None:
        self.pending = [other for other in self.pending if other is not made]
        for module, spec in made.specs.items():
            spec._initializing = False
            self.owners.pop(module, None)
        if not self.pending:
            self.bootstrap._lock_unlock_module = self.wait_for_module
            muster_audit.listen()

    def on_event(self, event: str, args: tuple[Any, ...]) -> None:
        if event in ("os.putenv", "os.unsetenv"):
            value = args[1] if event == "os.putenv" else None
            if not self.showing and os.getpid() == self.pid and os.environb.get(args[0]) != value:
                self.on_change(os.fsdecode(args[0]))
        elif event in muster_guard.EFFECTS or (event == "open" and args[2] & muster_guard.WRITE_FLAGS):
            self.activity = None

    def on_change(self, variable: str) -> None:
        change = f"the script changes {variable} before it imports"
        if self.activity is not None and self.activity == muster_process.activity():  # nobody can tell that it has run
            self.tell(f"restarting cold after all: {change} {self.pending[0].name}")
            self.process.start_over({})
        compiled = {module.partition(".")[0] for module in list(sys.modules) if origin(module).endswith(".so")}
        stale: list[Import] = []
        dropped: list[Import] = []
        for made in self.pending:
            if made.packages & compiled or made.used_ctypes:
                stale.append(made)
            may_depend = dropped or made.used_ctypes or made.reads & {variable, muster_reads.ANY}
            if may_depend and not made.packages & compiled:  # compiled code cannot be loaded twice
                dropped.append(made)
                made.drop()
                self.stop_watching(made)
        if dropped:
            self.tell(f"{change} {dropped[0].name}, so what the standby imported of it is imported a second time")
        advice = "leave --warm-restart off, or change the variable before the script has written anything"
        readers = [made for made in stale if variable in made.reads and made not in dropped]
        if readers:
            self.tell(f"warning: {change} {readers[0].name}, which read the old value in the standby; {advice}")
        elif stale:
            self.tell(
                f"warning: {change} {stale[0].name}, whose compiled code may have read the old value in the standby; "
                + advice,
                once=stale[0].name,
            )

    def tell(self, text: str, once: str = "") -> None:
        if (once or text) not in self.told:
            self.told.add(once or text)
            try:
                os.write(2, os.fsencode(f"muster: {text}\n"))
            except OSError:  # the script has closed it
                pass


def set_variable(name: bytes, value: bytes | None) -> None:
    if value is None:
        os.environb.pop(name, None)
    else:
        os.environb[name] = value


def origin(module: str) -> str:
    return str(getattr(muster_imports.spec_of(module), "origin", ""))
