"""A private network for benchmarks: nothing in it can reach, or be reached from, the machine's own.

Its namespaces have no names and live only as long as the processes in them, so nothing is left to clean up.
"""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator

import psutil

from harness.servers import Host

HUB = Host("10.77.0.1")
ISOLATED = "FARO_BENCH_ISOLATED"


def isolate() -> None:
    """Starts this program again in a network namespace that has only loopback."""
    if ISOLATED not in os.environ:
        if os.geteuid() != 0:
            sys.exit("Celeborn and the links suite run in a network namespace of their own, which takes root.")
        os.execvpe("unshare", ["unshare", "--net", sys.executable, *sys.orig_argv[1:]], os.environ | {ISOLATED: "1"})
    if psutil.net_if_stats()["lo"].isup:
        sys.exit(f"{ISOLATED} is set, but this is not a new network namespace.")
    _run("ip link set lo up")


@contextlib.contextmanager
def hosts(count: int, rate: str) -> Iterator[list[Host]]:
    """Hosts on one bridge with `HUB`, each behind a link that carries `rate` each way. Call `isolate` first."""
    with contextlib.ExitStack() as made:
        _run("ip link add name hub type bridge")
        made.callback(_run, "ip link delete hub")
        _run(f"ip address add {HUB.address}/24 dev hub")
        _run("ip link set hub up")
        yield [made.enter_context(_host(f"10.77.0.{index + 2}", rate)) for index in range(count)]


def sent_bytes(host: Host) -> int:
    return psutil.net_io_counters(pernic=True)[_port(host)].bytes_recv


@contextlib.contextmanager
def _host(address: str, rate: str) -> Iterator[Host]:
    # The shell says when the namespace exists, and holds it until its input ends.
    keep = ["unshare", "--net", "sh", "-c", "echo; read -r _"]
    with subprocess.Popen(keep, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not (holder.stdout and holder.stdout.readline()):
            raise RuntimeError("unshare could not make a network namespace")
        host = Host(address, ("nsenter", f"--net=/proc/{holder.pid}/ns/net"))
        port, limit = _port(host), f"root tbf rate {rate} burst 256kb latency 50ms"
        _run(f"ip link add name {port} type veth peer name eth0 netns {holder.pid}")
        try:
            _run(f"ip link set {port} master hub up")
            _run(f"tc qdisc add dev {port} {limit}")
            _run(f"tc qdisc add dev eth0 {limit}", host)
            _run(f"ip address add {address}/24 dev eth0", host)
            _run("ip link set eth0 up", host)
            _run("ip link set lo up", host)
            yield host
        finally:
            _run(f"ip link delete {port}")


def _port(host: Host) -> str:
    """The bridge's end of a host's link."""
    return f"port{socket.inet_aton(host.address)[-1]}"


def _run(command: str, host: Host = HUB) -> None:
    subprocess.run([*host.enter, *command.split()], check=True)
