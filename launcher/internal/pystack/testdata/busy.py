"""Runs as fast as it can while threads come and go. A function is only ever called from the line that names it."""

import threading


def leaf_a():
    return 1


def leaf_b():
    return 2


def left():
    return leaf_a()


def right():
    yield leaf_b()


def churn():
    while True:
        thread = threading.Thread(target=left)
        thread.start()
        thread.join()


def loop():
    print("{}", flush=True)
    while True:
        left()
        list(right())
        eval("leaf_a()")


threading.Thread(target=churn, daemon=True).start()
loop()
