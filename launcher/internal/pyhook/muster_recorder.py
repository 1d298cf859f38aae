"""Copies PyTorch's flight recorders to this process's page, from a thread that runs while the main one waits."""

from __future__ import annotations

import _thread
import json
import os
import signal
import sys
import threading
import time
from typing import Any

import muster_calls
import muster_dump
import muster_ends
import muster_handled
import muster_page
from muster_page import (
    ANSWERED,
    ASKED,
    CHANGES,
    DUMP_AT,
    DUMP_CHANGES,
    DUMP_SIZE,
    DUMP_TURN,
    FINISHES,
    LISTENING,
    WAITING,
)

_POLL_SECONDS = 0.1
# NCCL ends a process that times out with no chance of a last dump, so one is made once the calls have stood still.
# That takes about 30 µs for each entry, and the wait keeps it to a thousandth of the job's time.
_STILL_SECONDS_PER_CALL, _LEAST_STILL_SECONDS, _MOST_STILL_SECONDS = 0.03, 2, 60
# Where PyTorch has no counters to show a later call, a dump is taken to be complete for this long.
_FRESH_SECONDS = 10
_MOST_GROUPS = 4096

_recorder: Recorder | None = None


class Recorder:
    def __init__(self, c10d: Any, native: Any) -> None:
        self.c10d, self.page = c10d, muster_page.get()
        self.native, self.counters = native, muster_dump.counters(native)
        self.job = self.joined_at = 0
        self.members: dict[str, list[int]] = {}
        self.names: list[str] = []
        self.queued = self.finished = 0
        self.counted: list[bytes] = []
        self.main_thread = threading.main_thread().ident or 0
        # The exception that the main thread handled as it joined, and at the last look.
        self.handled_from_start: dict[str, Any] | None = None
        self.handled: dict[str, Any] | None = None
        self.changed_at, self.dumped_at, self.dumped = time.monotonic(), 0.0, True
        self.stop, self.stopped = _thread.allocate_lock(), _thread.allocate_lock()

    def start(self) -> None:
        self.stop.acquire()
        self.stopped.acquire()
        # A thread inherits the mask. With none blocked, it could take a signal that the job waits for.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals() - {signal.SIGSEGV, signal.SIGBUS})
        try:
            _thread.start_new_thread(self.run, ())
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        self.page.words[LISTENING] = 1

    def run(self) -> None:
        while not self.stop.acquire(True, _POLL_SECONDS):
            muster_dump.pause_collector()
            try:
                self.poll()
            except Exception:  # the main thread has changed the groups meanwhile
                pass
            muster_dump.resume_collector()
        self.stopped.release()

    def poll(self) -> None:
        words = self.page.words
        asked = words[ASKED]
        try:
            self.count()
            delay = min(max(_STILL_SECONDS_PER_CALL * self.queued, _LEAST_STILL_SECONDS), _MOST_STILL_SECONDS)
            if asked != words[ANSWERED] or (not self.dumped and time.monotonic() - self.changed_at >= delay):
                self.note_handled()
                self.dump()
        finally:
            words[ANSWERED] = asked

    def count(self) -> None:
        words, counted = self.page.words, [counter(False, False) for counter in self.counters]
        if counted != self.counted:
            statuses = [status for text in counted for status in json.loads(text).get("pg_status", {}).values()]
            queued = sum(max(int(status["last_enqueued_collective"]), 0) for status in statuses)
            finished = sum(max(int(status["last_completed_collective"]), 0) for status in statuses)
            words[CHANGES] += queued != self.queued
            words[FINISHES] += finished != self.finished
            words[WAITING] = queued > finished
            self.counted, self.queued, self.finished = counted, queued, finished
            self.changed_at, self.dumped = time.monotonic(), False
        elif not self.counters and time.monotonic() - self.dumped_at > _FRESH_SECONDS:
            words[CHANGES] = words[DUMP_CHANGES] + 1
        if list(self.c10d._world.pg_names.values()) != self.names:
            self.note_groups()

    def note_groups(self) -> None:
        """Keeps the members for after the groups are destroyed. The recorder's own list of them is wrong on gloo."""
        world = self.c10d._world
        names = dict(world.pg_names)
        groups = {str(name): list(world.pg_group_ranks[group]) for group, name in names.items()}
        if not groups.keys() >= set(self.names) and self.page.words[WAITING]:
            muster_dump.give_up_on_nccl()  # a group was destroyed in the middle of a call
        self.members, self.names = dict([*self.members.items(), *groups.items()][-_MOST_GROUPS:]), list(names.values())

    def note_handled(self) -> None:
        """A rank that waits in a finally block has printed nothing yet."""
        error, before, now = muster_handled.read(self.main_thread), self.handled, time.monotonic_ns() // 1_000_000
        self.handled = None
        if error and error != self.handled_from_start:
            first = before["first"] if before and error.items() <= before.items() else now
            self.handled = {**error, "first": first, "last": now}

    def dump(self) -> None:
        words, self.dumped_at, self.dumped = self.page.words, time.monotonic(), True
        changes, rings = words[CHANGES], muster_dump.read(self.native)
        room = muster_page.SIZE - DUMP_AT
        data = muster_calls.encode(rings, self.job, self.joined_at, self.members, self.handled, room)
        words[DUMP_TURN] += 1  # odd while the dump is not whole
        self.page.memory[DUMP_AT : DUMP_AT + len(data)] = data
        words[DUMP_SIZE], words[DUMP_CHANGES] = len(data), changes
        words[DUMP_TURN] += 1

    def end(self) -> None:
        """The thread must not be inside PyTorch when the interpreter shuts down, which would abort the process."""
        self.stop.release()
        try:
            if self.stopped.acquire(True, 10):
                self.count()
                self.dump()
        finally:
            self.page.words[LISTENING] = 0


def join(c10d: Any, native: Any, job: int) -> None:
    global _recorder
    recorder = _recorder or Recorder(c10d, native)
    # The calls of an earlier group are numbered from 1 too.
    recorder.job, recorder.joined_at, recorder.members, recorder.names = job, time.time_ns(), {}, []
    recorder.page.words[DUMP_SIZE] = 0
    recorder.handled, recorder.handled_from_start = None, None
    # Only where needed: before 3.12 the read can start a collection while it holds the lock of all threads.
    if sys.exc_info()[0] or threading.get_ident() != recorder.main_thread:
        recorder.handled_from_start = muster_handled.read(recorder.main_thread)
    if _recorder is None and muster_dump.has_recorder(native):
        recorder.start()
        _recorder = recorder


def leave() -> None:
    if _recorder:
        _recorder.note_groups()


def _end() -> None:
    global _recorder
    recorder, _recorder = _recorder, None
    if recorder:
        recorder.end()


def _forget() -> None:
    global _recorder
    _recorder = None


muster_ends.at_end.append(_end)
os.register_at_fork(after_in_child=_forget)
