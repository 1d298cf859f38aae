"""Prints line tables, each with the line of every instruction as Python itself reads it (0 for none)."""

import argparse
import asyncio.base_events
import dis
import json
import random
import sys


def generated(seed):
    """Has long lines, long gaps and backward jumps, which need the rare forms of a table."""
    pick = random.Random(seed).choice
    statements = ["a = [" + "b, " * 200 + "]", "f(\n" + "\n" * 300 + "b)", "for a in b:\n if a: c", "with a:\n b", "a"]
    return "".join(pick(statements) + "\n" * pick([1, 1, 2, 3, 127, 128, 129, 255, 5000]) for _ in range(30))


def tables(code):
    lines = [0] * (len(code.co_code) // 2)
    if sys.version_info >= (3, 10):
        table, ranges = code.co_linetable, code.co_lines()
    else:
        table, ranges = code.co_lnotab, ((start, len(code.co_code), line) for start, line in dis.findlinestarts(code))
    for start, end, line in ranges:
        lines[start // 2 : end // 2] = [line or 0] * ((end - start) // 2)
    yield {"minor": sys.version_info[1], "first": code.co_firstlineno, "table": list(table), "lines": lines}
    for constant in code.co_consts:
        if isinstance(constant, type(code)):
            yield from tables(constant)


sources = [open(module.__file__, "rb").read() for module in (argparse, asyncio.base_events)]
sources += map(generated, range(10))
print(json.dumps([table for source in sources for table in tables(compile(source, "", "exec"))]))
