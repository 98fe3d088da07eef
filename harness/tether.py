"""Runs a command, and when it ends kills every process that it left behind: `python -m harness.tether COMMAND…`.

YARN starts each container in a session of its own, which no signal to a process group reaches.
"""

import contextlib
import ctypes
import subprocess
import sys

import psutil

PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    status = subprocess.call(sys.argv[1:])
    while left := psutil.Process().children(recursive=True):
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=1)
    sys.exit(status)


if __name__ == "__main__":
    main()
