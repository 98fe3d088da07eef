"""What watching costs `faro bench`, which pushes 128 MiB to each of three workers and fetches it back.

Each round repeats it for about 2 s in each of three states, in rotating order. In "scraped", every worker's metrics and
the console's page are requested each second, as from another machine. In "browser", the metrics are requested likewise
and Chromium shows the console, drawing it in software on the cores that the load runs on; it is frozen in the other
states. A loss is the mean over the rounds, each against its own unwatched runs. `--runs` sets the rounds (default: 20).
"""

import contextlib
import statistics
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from bench.model import Figure, Options, Result, Suite
from bench.rig import FARO
from harness.browser import chromium
from harness.console import Console, console_of, watched
from harness.servers import Server
from harness.waiting import until

SAMPLE_S = 1.8
STATES = ("unwatched", "scraped", "browser")


def http_cpu_s(worker: Server) -> float:
    """The time that the worker's HTTP thread has run."""
    threads = Path(f"/proc/{worker.process.pid}/task").iterdir()
    return sum(int((it / "schedstat").read_text().split()[0]) for it in threads if is_http(it)) / 1e9


def is_http(thread: Path) -> bool:
    with contextlib.suppress(OSError):
        return (thread / "comm").read_text().strip() == "faro-http"
    return False


@contextlib.contextmanager
def each_second(requests: Sequence[tuple[Console, str]]) -> Iterator[None]:
    done = threading.Event()
    statuses: set[int] = set()

    def repeat() -> None:
        while not done.is_set():
            statuses.update(console.get(path)[0] for console, path in requests)
            done.wait(1)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
    if requests and statuses != {200}:
        raise RuntimeError(f"the workers answered {statuses}")


@contextlib.contextmanager
def frozen(processes: Sequence[psutil.Process]) -> Iterator[None]:
    with contextlib.ExitStack() as thaw:
        thaw.enter_context(contextlib.suppress(psutil.NoSuchProcess))
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.suspend()
                thaw.callback(process.resume)
        yield


def run(system: str, options: Options) -> Iterator[Result]:
    if system != FARO:
        return
    rounds = max(options.runs or 20, 2)
    with watched([[]] * 3, options.dist) as cluster, chromium() as browser:
        consoles = [console_of(worker) for worker in cluster.servers]
        scrapes = [(console, "/metrics") for console in consoles]
        requests = {"unwatched": [], "scraped": [*scrapes, (consoles[0], "/view")], "browser": scrapes}
        load = [str(options.dist / "faro"), "bench", "--cluster", cluster.conf["spark.faro.cluster"], "--size=128MiB"]

        def clocks() -> tuple[float, float]:
            return time.monotonic(), sum(map(http_cpu_s, cluster.servers))

        def sample(state: str) -> tuple[float, float]:
            """The clocks' advance for each run."""
            tabs = psutil.Process(browser.service.process.pid).children(recursive=True)
            with frozen([] if state == "browser" else tabs):
                before, runs = clocks(), 0
                with each_second(requests[state]):
                    while time.monotonic() < before[0] + SAMPLE_S:
                        subprocess.run(load, check=True, stdout=subprocess.DEVNULL)
                        runs += 1
                    after = clocks()
            return (after[0] - before[0]) / runs, (after[1] - before[1]) / runs

        browser.get(f"http://{consoles[0].address}/")
        until(lambda: "3 of 3" in browser.page_source, "the console")
        for state in STATES:
            sample(state)
        samples: dict[str, list[tuple[float, float]]] = {state: [] for state in STATES}
        for index in range(rounds):
            for state in (STATES[index % 3 :] + STATES[: index % 3])[:: 1 if index % 2 else -1]:
                samples[state].append(sample(state))
        if "Live, every" not in browser.page_source:
            raise RuntimeError("the console did not stay live")

    for state, taken in samples.items():
        walls = [wall for wall, _ in taken]
        losses = [100 * (1 - alone / wall) for wall, (alone, _) in zip(walls, samples["unwatched"], strict=True)]
        figures = {
            Figure.RUN_WALL: 1000 * statistics.mean(walls),
            Figure.LOSS: statistics.mean(losses),
            Figure.LOSS_ERROR: 2 * statistics.stdev(losses) / rounds**0.5,
            Figure.HTTP_CPU: 100 * sum(cpu for _, cpu in taken) / sum(walls),
        }
        yield Result(state, "verified by faro bench", figures)


SUITE = Suite(__doc__, run, takes_celeborn=False)
