"""Hands MASTER_PORT to muster when PyTorch is about to serve its store there. storehost/handover.go is the other side.

Whenever muster does not take the port, PyTorch's own code runs as it would without the hook.
"""

from __future__ import annotations

import functools
import os
import selectors
import socket
import struct
import sys
import time
from datetime import timedelta
from typing import Any, Callable

from muster_uncompiled import uncompiled
from muster_watch import drop_own_frame

_ANSWER_SECONDS = 10.0  # for muster's answer, in seconds
_JOIN_KEY = "muster/join"  # torchstore/groups.go gives it its meaning
_STORE_ARGUMENTS = ("host_name", "port", "world_size", "is_master", "timeout", "wait_for_workers")
# A client with any other method may send requests that muster's server does not know.
_KNOWN_METHODS = frozenset(
    "add append barrier check clone compare_set delete_key get has_extended_api host libuvBackend list_keys multi_get "
    "multi_set num_keys port queue_len queue_pop queue_push set set_timeout timeout wait".split()
)
_address = _run_id = ""
_handed_port = 0


def _call(question: str, port: int, host: str, world: int, answered_later: bool = False) -> socket.socket | None:
    """Returns the open connection if muster says yes, or is yet to answer."""
    connection = None
    try:
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(_ANSWER_SECONDS)
        connection.connect("\0" + _address[1:])
        user = struct.unpack("iIi", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[1]
        if user == os.geteuid():
            connection.sendall(f"{question} {port:d} {world:d} {host}\n".encode(), socket.MSG_NOSIGNAL)
            if answered_later or connection.recv(1) == b"y":
                return connection
    except Exception:
        pass
    if connection:
        connection.close()
    return None


def _ask(question: str, port: int, host: str = "-", world: int = 0) -> bool:
    connection = _call(question, port, host, world)
    if connection:
        connection.close()
    return connection is not None


def _await_server(port: int, host: str, world: int) -> None:
    """Waits outside any try, so that what the job's signal handler raises meanwhile reaches the job."""
    connection = _call("await", port, host, world, answered_later=True)
    if connection:
        with connection, selectors.DefaultSelector() as answer:
            answer.register(connection, selectors.EVENT_READ)
            answer.select(_ANSWER_SECONDS)


def watch_rendezvous(module: Any, setting: str) -> None:
    global _address, _run_id
    mode, _address, _run_id = setting.split(" ", 2)
    methods = {name for name in dir(module.TCPStore) if not name.startswith("_")}
    if mode == "launcher":
        _leave_other_ports_to_rank0(module)
    elif "append" in methods and methods <= _KNOWN_METHODS:  # 2.0 lacks append, and numbers its requests otherwise
        _hand_over(module)


def _leave_other_ports_to_rank0(module: Any) -> None:
    """Has rank 0 serve any port but muster's, for which nobody would under torchrun."""
    plain = module._torchelastic_use_agent_store

    def _torchelastic_use_agent_store() -> bool:
        host, port = map(sys._getframe(1).f_locals.get, ("hostname", "port"))
        # A torchrun inside the job has a store of its own.
        if not (plain() and isinstance(port, int) and os.environ.get("TORCHELASTIC_RUN_ID") == _run_id):
            return bool(plain())
        if isinstance(host, str):
            _ask("reach", port, host)
        return not _ask("foreign", port)

    module._torchelastic_use_agent_store = _torchelastic_use_agent_store


def _hand_over(module: Any) -> None:
    plain, uses_agent = module._create_c10d_store, module._torchelastic_use_agent_store

    @uncompiled
    @functools.wraps(plain)
    def _create_c10d_store(*args: Any, **options: Any) -> object:
        try:
            if len(args) < 5 or uses_agent():
                return plain(*args, **options)
            host, port, rank, world, timeout = args[:5]
            _ask("reach", port, host, world)
            caller = _caller()
            rpc = _is_for_rpc(caller, rank, world)
            # Other callers share the store that is there, and need not come on every rank.
            if not rpc and caller != "init_process_group":
                return plain(*args, **options)
            if rank != 0 and not _ask("foreign", port):
                _await_server(port, host, world)
                return _join_as_client(
                    functools.partial(plain, host, port, rank, **options), rank, world, rpc, args[4:]
                )
            connection = _call("serve-rpc" if rpc else "serve", port, host, world) if rank == 0 else None
            if not connection:
                return plain(*args, **options)
            with connection:
                _note_handover(module.TCPStore, port)
                return _await_ranks(plain(host, port, 1, *args[3:], **options), world, rpc, timeout)  # as a client
        except BaseException as error:
            drop_own_frame(error)
            raise

    module._create_c10d_store = _create_c10d_store


def _caller() -> str:
    caller = sys._getframe(2).f_back  # past the rendezvous handler
    return caller.f_code.co_name if caller else ""


def _is_for_rpc(caller: str, rank: int, world: int) -> bool:
    if caller != "_create_store_from_options":  # init_rpc without world_size
        return caller == "init_rpc"
    # Its ranks come as they please, so one that still has a process group's store must not wait for rank 0.
    return world > 0 and (rank == 0 or not sys.modules["torch.distributed"].is_initialized())


def _join(store: Any, rank: int, world: int, rpc: bool = False) -> bytes:
    """Returns how many ranks have connected, or "early". On PyTorch's own server this sets nothing."""
    return bytes(store.compare_set(_JOIN_KEY, f"{rank} {world}" + (" rpc" if rpc else ""), ""))


def _arrivals(answer: bytes) -> int:
    return int(answer) if answer.isdigit() else 0


def _join_as_client(connect: Callable[..., Any], rank: int, world: int, rpc: bool, more: tuple[Any, ...]) -> object:
    for last_try in (False, True):
        store: Any = None
        try:
            store = connect(-1, *more)  # without a size it does not count itself in a group that may not be its own
            answer = _join(store, rank, world, rpc)
            break
        except RuntimeError as error:
            # It came just as the port was freed. While they connect, later versions of PyTorch try again by themselves.
            if last_try or (store is None and str(error) not in ("Connection reset by peer", "Broken pipe")):
                drop_own_frame(error)
                raise
    while answer == b"early":
        store.wait([_JOIN_KEY])  # for rank 0, as it would for rank 0's server
        answer = _join(store, rank, world, rpc)
    if not answer.isdigit():
        return connect(world, *more)  # the server is PyTorch's own
    return store


def _await_ranks(store: Any, world: int, rpc: bool, timeout: timedelta) -> object:
    """Holds the port with this connection, and waits for the other ranks as PyTorch's server does."""
    began = time.monotonic()
    while (joined := _arrivals(_join(store, 0, world, rpc))) < world:
        waited = time.monotonic() - began
        if timeout and waited > timeout.total_seconds():
            del store  # a traceback that is kept must not keep the port
            error = getattr(sys.modules["torch.distributed"], "DistStoreError", RuntimeError)
            raise error(f"Timed out after {waited:.0f} seconds waiting for clients. {joined}/{world} clients joined.")
        time.sleep(min(waited, 0.005))  # standbys arrive almost together
    return store


def _note_handover(store_type: Any, port: int) -> None:
    global _handed_port
    if not _handed_port:
        _share_port(store_type)
    _handed_port = port


def _share_port(store_type: Any) -> None:
    """Turns a second server on the port into a client, as PyTorch shares one server among the stores of a process."""
    plain = store_type.__init__

    @uncompiled
    def initialize(self: object, *args: Any, **options: Any) -> None:
        try:
            given = {**dict(zip(_STORE_ARGUMENTS, args)), **options}
            if not (given.get("is_master") and given.get("port") == _handed_port and _ask("held", _handed_port)):
                plain(self, *args, **options)
            else:
                if "is_master" in options:
                    plain(self, *args, **{**options, "is_master": False})
                else:
                    plain(self, *args[:3], False, *args[4:], **options)
                _join(self, 0, 0)
        except BaseException as error:
            drop_own_frame(error)
            raise

    store_type.__init__ = initialize


def watch_groups(c10d: Any) -> None:
    """Has the port free when destroy_process_group returns, and not a moment later."""
    plain = c10d.destroy_process_group

    @uncompiled
    @functools.wraps(plain)
    def destroy_process_group(*args: object, **options: object) -> object:
        try:
            result = plain(*args, **options)
        except BaseException as error:
            drop_own_frame(error)
            raise
        if _handed_port:
            _ask("held", _handed_port)
        return result

    c10d.destroy_process_group = destroy_process_group
