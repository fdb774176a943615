"""redis-server under a light load for 10 minutes, with rotation"""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from ..measure import PROFILE, RINGPROF, Failure, recorded, run, total
from ..redis import SAMPLED, requests_per_second, server
from ..results import Options, Row, at_most, size, within

MINUTES = 10


def collector_of(pid: int) -> int:
    if found := re.search(rb"RINGPROF_SESSION=\w+\.\w+\.(\d+)\.", Path(f"/proc/{pid}/environ").read_bytes()):
        return int(found[1])
    raise Failure("the server is not being recorded")


def private_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)))


def rows(options: Options) -> Iterator[Row]:
    # Unless told otherwise, redis writes its title over the environment that /proc shows.
    titled = ["--set-proc-title", "no"]
    with server(lambda command: recorded([*command, *titled], *SAMPLED, "--rotate", "30s")) as (port, pid):
        collector, start, sizes = collector_of(pid), time.monotonic(), []
        for minute in range(1, MINUTES + 1):
            while time.monotonic() < start + 60 * minute:
                requests_per_second(port, 1000)
                time.sleep(1)
            sizes.append(private_bytes(collector))
        cpu_ms = sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e6

    half = sizes[MINUTES // 2 - 1]
    yield at_most(f"the collector's growth in the last {MINUTES // 2} of {MINUTES} minutes",
                  100 * (sizes[-1] / half - 1), 5, "%", "by the minute: " + ", ".join(map(size, sizes)))
    files = [*sorted(Path().glob("out.*.rprof")), Path(PROFILE)]
    yield within(f"the CPU time in its {len(files)} files, against the kernel's count",
                 sum(total("time", file) for file in files), cpu_ms, 1, "ms")
    listings = [run([RINGPROF, "report", "--metric", "bytes", *some]).stdout
                for some in [files, *([file] for file in files)]]
    whole, *parts = (sum(map(int, re.findall(r"(\d+) TOTAL", listing))) for listing in listings)
    yield within("their allocated bytes, against the merged report", sum(parts), whole, 0.001, "bytes")
