"""Tells the job's processes from those that only inherited its variables, as a job submitted with sbatch does."""

import os


def is_stranger() -> bool:
    """Returns whether muster is known not to be among this process's ancestors. muster adopts the job's orphans."""
    try:
        owner, namespace = map(int, os.environ["MUSTER_HOOK_OWNER"].split(":"))
        if os.stat("/proc/self/ns/pid").st_ino != namespace:  # the job may have started a container
            return False
        pid = os.getppid()
        while pid not in (owner, 0):
            with open(f"/proc/{pid}/stat", "rb") as stat:
                pid = int(stat.read().rpartition(b")")[2].split()[1])
        return pid != owner
    except OSError:  # an ancestor has just ended, or is hidden
        return False
