"""Stands still in the way that its argument names, after printing its PID and what Python itself says of its stacks."""

import asyncio
import ctypes
import json
import os
import sys
import threading


def lines(frame):
    found = []
    while frame:
        found.append(f'  File "{frame.f_code.co_filename}", line {frame.f_lineno} in {frame.f_code.co_name}')
        frame = frame.f_back
    return found


def report(*others):
    stacks = [lines(frame) for frame in (*others, sys._getframe(1))]
    print(json.dumps({"pid": os.getpid(), "stacks": stacks}), flush=True)
    return 0


def wait(*others):
    os.read(report(*others), 1)


def holding_gil():
    ctypes.PyDLL(None).read(report(), ctypes.create_string_buffer(1), 1)


class Made:
    def __init__(self, last):
        if last:
            wait()


def generator():
    for count in range(1000):  # by the end the interpreter has specialised the call
        yield Made(count == 999)


async def coroutine():
    await asyncio.sleep(0)
    return [sorted([1], key=lambda _: list(generator())) for _ in "x"]


def nested():
    asyncio.run(coroutine())


def unusual_names():
    source = "def größe():\n" + "\n" * 70000 + "  名前(\n\n  )\ndef 名前(): wait()\ngröße()"
    exec(compile(source, "/da ta/🐍.py", "exec"), {"wait": wait})


def threads():
    lock, frames = threading.Lock(), []
    lock.acquire()

    def block():
        lock.acquire(frames.append(sys._getframe()) is None)

    threading.Thread(target=block, daemon=True).start()
    while not frames:
        pass
    wait(*frames)


def off_main_thread():
    thread = threading.Thread(target=forked)
    thread.start()
    thread.join()


def forked():
    if os.fork() == 0:
        wait()
        os._exit(0)
    os.wait()


def deep(depth=500):
    return deep(depth - 1) if depth else wait()


globals()[sys.argv[1]]()
