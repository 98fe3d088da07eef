"""Hooks for task code, with which a test holds tasks at a known point or fails them once. They talk through files."""

import os
import sys
import time
from pathlib import Path

from pyspark import cloudpickle

#: A task that a failed test left behind ends after this long.
LONGEST_HOLD_S = 120

# Executors cannot import this package.
cloudpickle.register_pickle_by_value(sys.modules[__name__])


class Gate:
    """Holds the tasks that call `wait` until the test calls `open`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def wait(self) -> None:
        (self.folder / f"arrived-{os.urandom(8).hex()}").touch()
        deadline = time.monotonic() + LONGEST_HOLD_S
        while not (self.folder / "open").exists() and time.monotonic() < deadline:
            time.sleep(0.02)

    def open(self) -> None:
        (self.folder / "open").touch()

    def arrivals(self) -> int:
        return len(list(self.folder.glob("arrived-*")))

    def first_time(self, name: object) -> bool:
        """True for one caller with this `name`, over all tasks."""
        try:
            (self.folder / f"once-{name}").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True
