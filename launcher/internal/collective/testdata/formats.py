"""Prints what muster_calls makes of three ranks' NCCL recorders. usage: formats.py VERSION LIMIT

After 100 all-reduces, rank 0 gathers while the others reduce. The entries are laid out as VERSION does.
"""

import pickle
import runpy
import sys
import time

encode = runpy.run_path("../pyhook/muster_calls.py")["encode"]
version, limit, since = sys.argv[1], int(sys.argv[2]), time.time_ns()
frames = {line: [{"filename": "train.py", "line": line, "name": "main"}] for line in (10, 20)}


def entry(number, name, line, retired=True):
    common = {
        "record_id": number,
        "pg_id": 0,
        "profiling_name": f"nccl:{name}",
        "time_created_ns": since + number - 1,
        "input_sizes": [[8, 9]],
        "output_sizes": [[8, 9]],
        "state": "scheduled",
        "retired": retired,
        "frames": frames[line],
    }
    if version == "2.3":
        return {**common, "seq_id": number}
    return {
        **common,
        "process_group": ("0", "default_pg"),
        "collective_seq_id": number,
        "input_dtypes": ["BFloat16"],
        "output_dtypes": ["BFloat16"],
        "is_p2p": name.startswith("send"),
    }


for rank in range(3):
    entries = [entry(0, "broadcast", 10)]  # from before the process joined
    for number in range(1, 101):
        entries.append(entry(number, "all_reduce", 10))
    if rank == 0 and version != "2.3":
        entries.append(entry(100, "send 0->1", 10))
    entries.append(entry(101, "all_reduce", 10, False) if rank else entry(101, "_all_gather_base", 20, False))
    rings = {"nccl": pickle.dumps({"entries": entries, "pg_config": {0: [0, 1, 2]}}), "gloo": pickle.dumps({})}
    print(encode(rings, 1, since, {"0": [0, 1, 2]}, None, limit).decode())
