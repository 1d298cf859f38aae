"""Runs at the start of every Python in a muster job, then hands over to the sitecustomize that it hides.

Any interpreter on the machine may load this file, so it keeps to syntax that all of them can read.
"""

import os
import sys

_warm, _no_bytecode = None, sys.dont_write_bytecode
if sys.version_info[:2] >= (3, 8):  # noqa: UP036
    # The hook's path is new in each run, so its bytecode would pile up in the user's cache.
    if sys.pycache_prefix and not _no_bytecode:
        sys.dont_write_bytecode = True
        try:
            _cached = globals()["__cached__"]
            os.remove(_cached)
            os.rmdir(os.path.dirname(_cached))
            os.rmdir(os.path.dirname(os.path.dirname(_cached)))
        except Exception:  # another Python of the job is doing the same
            pass
    try:
        sys.meta_path.insert(0, __import__("muster_bundle"))
    except Exception:  # the imports below then fail too
        pass
    if "MUSTER_IMPORTS" in os.environ:
        try:
            import muster_warm

            _warm = muster_warm
        except BaseException:
            if "MUSTER_STANDBY" in os.environ:  # to go on would be to run the script a second time
                os._exit(1)
    _parts = ["stacks", "makers", "ends", "ranks", "torch", "gpus", "debuggers"]
    try:  # a stranger's crashes and shared objects must not pass for the job's
        if __import__("muster_owner").is_stranger():
            _parts = []
    except Exception:
        _parts = []
    for _name in _parts:
        try:
            __import__("muster_" + _name).install()
        except Exception:  # the job runs as well without it
            pass
    sys.meta_path[:] = [_finder for _finder in sys.meta_path if _finder is not sys.modules.get("muster_bundle")]

sys.dont_write_bytecode = _no_bytecode
_folder = os.path.dirname(__file__)
sys.path[:] = [_entry for _entry in sys.path if _entry != _folder]
_ours = sys.modules.pop("sitecustomize")  # Python 2 clears the globals of a module that nothing refers to
_missing = None
try:
    __import__("sitecustomize")
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
    _missing = _error
finally:
    if _warm:
        _warm.start()
if _missing:
    raise _missing  # site ignores this, and the job can still import a module of its own by that name
