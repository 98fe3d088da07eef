"""Waits with deadlines: for a condition, and for a Spark job that runs beside the caller."""

import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future
from typing import Generic, TypeVar

from pyspark.sql import SparkSession

from harness.gates import Gate

T = TypeVar("T")

#: For what should take moments, on a machine that may be very busy.
PATIENCE_S = 30.0


def until(condition: Callable[[], T], what: str, within_s: float = PATIENCE_S) -> T:
    """The first true value of `condition`."""
    deadline = time.monotonic() + within_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {within_s:g} s for {what}")
        time.sleep(0.02)
    return value


class Background(Generic[T]):
    """Runs `action` on a thread of its own, with its Spark jobs in a group that can be cancelled."""

    def __init__(self, spark: SparkSession, action: Callable[[], T], interrupt: bool = False) -> None:
        self._context, self._group = spark.sparkContext, uuid.uuid4().hex
        self._outcome: Future[T] = Future()
        threading.Thread(target=self._run, args=[action, interrupt], daemon=True).start()

    def done(self) -> bool:
        return self._outcome.done()

    def result(self, within_s: float = 4 * PATIENCE_S) -> T:
        return self._outcome.result(within_s)

    def await_arrivals(self, gate: Gate, tasks: int) -> None:
        until(lambda: gate.arrivals() >= tasks or self.done(), f"{tasks} tasks to reach the gate")
        assert not self.done(), f"the job got past its gate, with {self.result()!s:.200}"

    def cancel(self) -> None:
        """Cancels the jobs that are running now."""
        self._context.cancelJobGroup(self._group)

    def _run(self, action: Callable[[], T], interrupt: bool) -> None:
        try:
            self._context.setJobGroup(self._group, "in the background", interruptOnCancel=interrupt)
            self._outcome.set_result(action())
        except Exception as error:
            self._outcome.set_exception(error)
