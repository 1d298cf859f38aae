"""Has Python write its stacks to the channel on a fatal signal, and when muster cannot read them from outside."""

import faulthandler
import os
import sys

from muster_channel import Channel

# A real-time signal well clear of those that C libraries and profilers take from either end.
_SIGNAL = 47


def _signal_is_free() -> bool:
    """The signal module does not know of faulthandler's handler, so only what the job has set counts."""
    module = sys.modules.get("_signal")  # absent where a program embeds Python and keeps signals to itself
    return module is not None and module.getsignal(_SIGNAL) == module.SIG_DFL


def install() -> None:
    channel = Channel(os.environ["MUSTER_CHANNEL"])
    os.closerange = channel.closerange
    if not faulthandler.is_enabled():  # else the user has asked for crashes on stderr
        faulthandler.enable(channel.fd)
    if _signal_is_free():
        faulthandler.register(_SIGNAL, channel.fd)
        channel.send("stacks", signal=_SIGNAL)

    def switch_to_own_file() -> None:
        try:
            if channel.is_open():
                channel.open()
                if _signal_is_free():
                    channel.send("stacks", signal=_SIGNAL)
        except Exception:  # a crash of this child then shows in its parent's file
            pass

    os.register_at_fork(after_in_child=switch_to_own_file)
