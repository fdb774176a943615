"""A redis-server of our own on loopback."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .measure import Command, Failure

SAMPLED = ("time,allocations", "--sample-bytes", "512k")


def output(*command: str | int) -> str:
    """Unlike measure.run(), this does not wait for the server."""
    return subprocess.run([str(word) for word in command], capture_output=True, text=True).stdout


@contextmanager
def server(wrap: Callable[[Command], Command] = lambda command: command) -> Iterator[tuple[int, int]]:
    """Yields its port and its pid."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = wrap(["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "log",
                    "--pidfile", os.path.abspath(f"{port}.pid")])
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.DEVNULL) as process:
        try:
            while not os.path.exists(f"{port}.pid") or output("redis-cli", "-p", port, "ping") != "PONG\n":
                if process.poll() is not None:
                    raise Failure(f"redis-server exited with {process.returncode}")
                time.sleep(0.05)
            with open(f"{port}.pid") as pid:
                yield port, int(pid.read())
        finally:
            process.terminate()


def requests_per_second(port: int, count: int) -> float:
    lines = output("redis-benchmark", "-p", port, "-n", count, "-r", 10000, "-t", "set,get,lpush,lpop", "--csv")
    rates = [float(line.split(",")[1].strip('"')) for line in lines.splitlines()[1:]]
    if not rates:
        raise Failure("redis-benchmark printed nothing")
    return len(rates) / sum(1 / rate for rate in rates)
