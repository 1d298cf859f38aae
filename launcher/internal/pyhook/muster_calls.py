"""Turns the pickles of the flight recorders into the short JSON that collective/recording.go reads."""

from __future__ import annotations

import heapq
import json
import pickle
import time
from typing import Any, Dict, Tuple

_MOST_FRAMES = 128
# The ring, the group's name, and PyTorch's entry.
_Call = Tuple[str, str, Dict[str, Any]]


def encode(
    rings: dict[str, bytes], job: int, since: int, members: dict[str, list[int]], handled: object, limit: int
) -> bytes:
    """Leaves out calls from before `since`, on the wall clock, and as many of the oldest as the limit needs."""
    read = {ring: _read(ring, pickle.loads(pickled), since, members) for ring, pickled in rings.items()}
    # Unlike a sort, a merge keeps each ring's order when the wall clock was set back.
    calls = list(heapq.merge(*(kept for kept, _ in read.values()), key=lambda call: call[2]["time_created_ns"]))
    now = time.monotonic_ns()
    head = {
        "job": job,
        "since": (since + now - time.time_ns()) // 1_000_000,
        "at": now // 1_000_000,
        "handled": handled,
        "rings": list(rings),
        "whole": [ring for ring, (_, whole) in read.items() if whole],
    }
    while True:
        data = json.dumps({**head, **_tables(calls, since, members)}, separators=(",", ":")).encode()
        if len(data) <= limit:
            return data
        if not calls:
            return b""
        calls, head["whole"] = calls[(len(calls) + 1) // 2 :], []


def _read(ring: str, dump: dict[str, Any], since: int, members: dict[str, list[int]]) -> tuple[list[_Call], bool]:
    """Returns the calls of known groups, and whether they are all that the process has made since it joined."""
    entries = dump.get("entries", ())
    recent = [entry for entry in entries if entry.get("time_created_ns", 0) >= since]
    named = [(ring, _group_name(entry, dump, members), entry) for entry in recent]
    known = [call for call in named if call[1] in members]
    wrapped = bool(entries) and len(recent) == len(entries) and entries[0].get("record_id") != 0
    return known, not wrapped and len(known) == len(recent)


def _group_name(entry: dict[str, Any], dump: dict[str, Any], members: dict[str, list[int]]) -> str:
    group = entry.get("process_group")
    if group is not None:
        return group if isinstance(group, str) else str(group[0])
    # PyTorch 2.3 only counts the groups of this process. The first is the same on every rank if it has them all.
    ranks = dump.get("pg_config", {}).get(0)
    return "0" if entry.get("pg_id") == 0 and ranks is not None and ranks == members.get("0") else ""


def _tables(entries: list[_Call], since: int, members: dict[str, list[int]]) -> dict[str, Any]:
    """A loop makes few kinds of call from few places, so each is written once and then named by its index."""
    groups: dict[tuple[str, str], int] = {}
    frames: dict[tuple[str, int, str], int] = {}
    stacks: dict[tuple[int, ...], int] = {}
    kinds: dict[tuple[Any, ...], int] = {}
    # The pickle shares equal frames, so their identities find a stack that was seen before.
    seen: dict[tuple[int, ...], int] = {}
    calls: list[int] = []
    for ring, group, entry in entries:
        innermost = entry.get("frames", ())[:_MOST_FRAMES]
        identities = tuple(map(id, innermost))
        if identities not in seen:
            places = [(frame["filename"], frame["line"], frame["name"]) for frame in innermost]
            stack = tuple(frames.setdefault(place, len(frames)) for place in places)
            seen[identities] = stacks.setdefault(stack, len(stacks))
        name = entry.get("profiling_name") or ""
        side = "input" if entry.get("input_sizes") else "output"  # a scatter has inputs only on its root
        kind = (
            name,
            tuple(map(tuple, entry.get(f"{side}_sizes", ()))),
            next(iter(entry.get(f"{side}_dtypes", ())), ""),
            bool(entry.get("is_p2p")) or name.partition(":")[2].startswith(("send", "recv")),
            seen[identities],
        )
        calls += (
            groups.setdefault((ring, group), len(groups)),
            entry.get("collective_seq_id") or entry.get("seq_id", 0),
            kinds.setdefault(kind, len(kinds)),
            (entry["time_created_ns"] - since) // 1_000_000,
            # NCCL's watchdog retires a call only at its next round.
            int(bool(entry.get("retired")) or entry.get("state") == "completed"),
        )
    return {
        "groups": [{"ring": ring, "name": name, "members": _runs(members[name])} for ring, name in groups],
        "frames": [{"file": file, "line": line, "function": function} for file, line, function in frames],
        "stacks": list(stacks),
        "kinds": [dict(zip(("name", "shapes", "dtype", "p2p", "stack"), kind)) for kind in kinds],
        "calls": calls,  # the reader expects them last
    }


def _runs(ranks: list[int]) -> list[list[int]]:
    """Returns the first rank, the stride and the count of each evenly spaced run."""
    runs: list[list[int]] = []
    for rank in sorted(ranks):
        if runs and runs[-1][2] == 1:
            runs[-1][1:] = rank - runs[-1][0], 2
        elif runs and rank == runs[-1][0] + runs[-1][1] * runs[-1][2]:
            runs[-1][2] += 1
        else:
            runs.append([rank, 1, 1])
    return runs
