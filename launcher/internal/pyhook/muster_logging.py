"""Tells whether an import depends on how the script has set up logging and its streams, which a standby cannot repeat.

Most imports do not, so a set-up alone is no reason to stop: scripts call basicConfig before PyTorch's lazy imports.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_STREAMS = ("stdout", "stderr")


def setup() -> dict[str, str]:
    """What is no longer as Python starts. A rank and its standby agree on what their libraries did on import."""
    changed = (name for name in _STREAMS if getattr(sys, name) is not getattr(sys, f"__{name}__"))
    state = {name: type(getattr(sys, name)).__name__ for name in changed}
    logging: Any = sys.modules.get("logging")
    try:
        if logging.root.handlers:
            state["handlers"] = str(len(logging.root.handlers))
        # Only dictConfig and fileConfig empty this list, which starts with the handler of last resort.
        if not any(handler() is logging._defaultLastResort for handler in logging._handlerList[:1]):
            state["config"] = "disabled" if any(logger.disabled for logger in loggers()) else "applied"
    except AttributeError:  # logging has not been imported
        pass
    return state


def loggers() -> list[Any]:
    logging: Any = sys.modules.get("logging")
    known = list(logging.root.manager.loggerDict.values()) if logging else []
    return [logger for logger in known if isinstance(logger, logging.Logger)]


def handlers() -> list[Any]:
    references = list(getattr(sys.modules.get("logging"), "_handlerList", ()))
    return [handler for handler in (reference() for reference in references) if handler is not None]


class Watch:
    """Follows one import in a standby, given the set-up that the rank had before that import."""

    def __init__(self, script: dict[str, str]) -> None:
        self.differing = dict(script.items() - setup().items())
        self.root_class: Any = __import__("logging").RootLogger if "handlers" in self.differing else None
        self.streams = {name: getattr(sys, name) for name in _STREAMS if name in self.differing}
        self.loggers, self.handlers = len(loggers()), handlers()
        self.used_handlers = False
        if self.root_class:
            self.root_class.handlers = property(self.get_handlers, self.set_handlers)

    def get_handlers(self, root: object) -> Any:
        self.used_handlers = True
        return vars(root)["handlers"]

    def set_handlers(self, root: object, handlers: object) -> None:
        self.used_handlers = True
        vars(root)["handlers"] = handlers

    def finish(self) -> str | None:
        """What the script does that would have made the import come out differently."""
        if self.root_class:
            del self.root_class.handlers
        kept = [vars(handler).get("stream") for handler in handlers() if handler not in self.handlers]
        for name, stream in self.streams.items():
            if stream in kept or getattr(sys, name) is not stream:
                return f"replaces sys.{name}"
        # Unless told otherwise, dictConfig disables the loggers that exist. Only an earlier logger shows that it was.
        config = self.differing.get("config")
        disables = config == "disabled" or (config and not self.loggers)
        return "configures logging" if self.used_handlers or (disables and len(loggers()) > self.loggers) else None
