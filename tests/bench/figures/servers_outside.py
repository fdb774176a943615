"""what attaching costs four servers under load (five minutes)"""

import os
import re
import shutil
import socket
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ..attaching import METHODS, UNPRIVILEGED, attached, output, stacks, started
from ..measure import Command, Failure
from ..programs import INPUTS
from ..results import Options, Row

GOALS = {"perf": 2, "ptrace": 5}
NGINX = """daemon off; pid nginx.pid; error_log stderr; events {} http { access_log off;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server { listen 127.0.0.1:%d; root .; } }"""


@dataclass
class Server:
    command: Command
    load: Command
    rate: str  # Finds it in what the load prints.


def servers(port: int) -> dict[str, Server]:
    Path("nginx.conf").write_text(NGINX % port)
    Path("page").write_text(" ".join(str(number**3) for number in range(300)))
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    output([*UNPRIVILEGED, programs / "initdb", "-A", "trust", "-U", "bench", "data"])
    Path("query.sql").write_text("SELECT count(*) FROM generate_series(1, 300) n WHERE md5(n::text) < '8';")
    url, per_second = f"http://127.0.0.1:{port}/page", r"Requests per second: *([\d.]+)"
    return {
        "redis-server": Server(
            ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--logfile", "log"],
            ["redis-benchmark", "-p", port, "-n", 600000, "-P", 8, "-r", 10000, "-t", "set", "--csv"],
            r'"SET","([\d.]+)'),
        "nginx": Server(
            [shutil.which("nginx") or "/usr/sbin/nginx", "-p", os.getcwd(), "-e", "stderr", "-c", "nginx.conf"],
            ["ab", "-q", "-n", 60000, "-c", 8, "-k", url], per_second),
        "PostgreSQL": Server(
            [programs / "postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", ""],
            [programs / "pgbench", "-h", "127.0.0.1", "-p", port, "-U", "bench", "-n", "-t", 2500, "-f", "query.sql",
             "postgres"], r"tps = ([\d.]+)"),
        "Python": Server(
            ["/usr/bin/python3", INPUTS / "server.py", port], ["ab", "-q", "-n", 2000, "-c", 4, url], per_second)}


def rate_of(server: Server) -> float:
    if found := re.search(server.rate, output(server.load)):
        return float(found[1])
    raise Failure(f"{server.load[0]} printed no rate")


def wait_for(port: int) -> None:
    for _ in range(100):
        time.sleep(0.5)  # PostgreSQL listens before it is ready.
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
    raise Failure("a server did not start")


def hottest() -> str:
    leaves: Counter[str] = Counter()
    for stack, ms in stacks().items():
        leaves[stack[-1]] += ms
    return ", ".join(f"{name} {100 * ms / sum(leaves.values()):.0f}%" for name, ms in leaves.most_common(2))


def rows(options: Options) -> Iterator[Row]:
    os.chmod(".", 0o777)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    for name, server in servers(port).items():
        with started([*UNPRIVILEGED, *server.command]) as process:
            wait_for(port)
            rate_of(server)
            ratios: dict[str, list[float]] = {method: [] for method in METHODS}
            hot = {}
            before = rate_of(server)
            for method in list(METHODS) * 6 * options.rounds:  # Each run is held against the bare ones on either side.
                with attached(METHODS[method], process.pid):
                    rate_of(server)  # Tables and names are read at first sight, however long the recording is.
                    rate = rate_of(server)
                hot[method] = hottest()
                after = rate_of(server)
                ratios[method].append(2 * rate / (before + after))
                before = after
        for method, goal in GOALS.items():
            fewer = 100 * (1 - statistics.median(ratios[method]))
            yield Row(f"{name} under load, {method}: fewer requests", f"{fewer:.1f}% ({hot[method]})",
                      f"at most {goal}%", fewer <= goal)
