"""single waits, locks that are estimated, and the room that times take (five minutes)"""

import json
import os
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from report.forge import COSTS, records_of

from ..attaching import UNPRIVILEGED, output, started
from ..measure import BUILD, PROFILE, RINGPROF, Command, recorded, run
from ..redis import requests_per_second, server
from ..results import Options, Row, at_most, number, within
from .servers_outside import wait_for

SUBJECTS = BUILD / "tests/subjects"
SOURCES = Path(__file__).parents[2] / "stalls"
MS = {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1000}
TIME = r"~?([\d.]+) (ns|µs|ms|s)\b"

# Prints the milliseconds that all backends spent in waits for locks, by PostgreSQL's own account.
WAIT_EVENTS = """DO $$ DECLARE since timestamptz := clock_timestamp(); looks int := 0; seen int := 0; BEGIN
    WHILE clock_timestamp() < since + '15 s' LOOP
        PERFORM pg_stat_clear_snapshot(), pg_sleep(0.002 + random() * 0.01);
        looks := looks + 1;
        seen := seen + (SELECT count(*) FROM pg_stat_activity WHERE wait_event_type IN ('LWLock', 'Lock'));
    END LOOP;
    PERFORM set_config('bench.ms', (15000.0 * seen / looks)::text, false); END $$;
    SELECT current_setting('bench.ms')"""


def report(*flags: str | int) -> str:
    return output([RINGPROF, "report", *flags, PROFILE])


def zero_ms() -> float:
    return float(json.loads(output([RINGPROF, "export", "-f", "json", "-n", 1, PROFILE]))["start_unix_ms"])


def between(start_ms: float, end_ms: float) -> list[str]:
    zero = zero_ms()
    return ["--from", f"{start_ms - zero:.3f}ms", "--to", f"{end_ms - zero:.3f}ms"]


def spans(command: Command, mode: str) -> list[tuple[str, float, float]]:
    lines = [line.rsplit(" ", 2) for line in run(recorded(command, mode)).stdout.splitlines()]
    return [(label.replace("./", os.getcwd() + "/"), int(start) / 1000, int(end) / 1000) for label, start, end in lines]


def listed(*flags: str) -> dict[str, int]:
    return {name: int(count) for count, name in re.findall(r"^ *(\d+) (.*)", report(*flags), re.M)}


def blocked_ms(name: str, *flags: str) -> float:
    found = re.search(rf"^ *{TIME}.*  {re.escape(name)}  ", report("-v", "blocked", *flags), re.M)
    return float(found[1]) * MS[found[2]] if found else 0


def numbers(data: bytes, at: int, count: int) -> tuple[list[int], int]:
    """Returns so many varints, and where they end."""
    found = []
    for _ in range(count):
        value = shift = 0
        while True:
            value, shift, at = value | (data[at] & 127) << shift, shift + 7, at + 1
            if data[at - 1] < 128:
                break
        found.append(value)
    return found, at


def room(what: str, seconds: float) -> Iterator[Row]:
    """The moments are compressed apart, to tell their share of the file."""
    data, at, count, moments = records_of(Path(PROFILE)), 0, 0, b""
    while at < len(data):
        (kind, size), body = numbers(data, at, 2)
        if kind == COSTS:
            fields, after = numbers(data, body, 5)
            _, after = numbers(data, after, 2 * fields[4])
            count += numbers(data, after, 1)[0][0]
            moments += data[after:body + size]
        at = body + size
    packed = len(subprocess.run(["zstd", "-3"], input=moments, capture_output=True, check=True).stdout)
    whole = os.path.getsize(PROFILE)
    yield at_most(f"{what}: the times", packed / count, 3, "bytes a sample", f"the whole file has {whole / count:.1f}")
    yield at_most(f"{what}: the whole file", whole / 1e6 / seconds * 60, 1, "MB a minute")


def stalls(lead_s: int) -> Iterator[Row]:
    truths = spans([SUBJECTS / "stalls_stalls", "serve", lead_s], "time,wall,locks")
    zero = zero_ms()
    found = [(1000 * float(start), float(length) * MS[unit]) for start, length, unit in
             re.findall(rf"at ([\d.]+) s +{TIME}.*ended by flusher.*slow_flush", report("-v", "waits"))]
    worst = max(min(max(abs(at - (start - zero)), abs(length - (end - start))) for at, length in found)
                for _, start, end in truths)
    yield at_most(f"stalls after {lead_s} s, by lock and holder: the worst start or length", worst, 2, "ms off")


def burst() -> Iterator[Row]:
    [(_, start, end), _] = spans([SUBJECTS / "stalls_stalls", "phases", 59], "time")
    rows = listed(*between(start, end))
    share = 100 * rows.get("burst", 0) / rows["TOTAL"]
    yield Row("a burst of 20 ms in a minute, by --from and --to", f"{number(share)}%", "at least 90%", share >= 90)
    yield from room("one busy thread", 60)


def estimated_locks() -> Iterator[Row]:
    run(["rustc", "-O", "-g", SOURCES / "convoy.rs"])
    for name, _, ms in spans(["./convoy"], "locks"):
        yield within(f"Rust: {name}", listed().get(name, 0), ms, 5, "ms")
    run(["javac", "-d", ".", SOURCES / "Monitor.java"])
    [(name, _, ms)] = spans(["java", "Monitor"], "locks")
    yield within(name, listed()["TOTAL"], ms, 5, "ms")


def postgresql() -> Iterator[Row]:
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client: Command = ["-h", "127.0.0.1", "-p", port, "-U", "bench"]
    output([*UNPRIVILEGED, programs / "initdb", "-A", "trust", "-U", "bench", "data"])
    Path(PROFILE).unlink(missing_ok=True)
    command: Command = [programs / "postgres", "-D", "data", "-p", port, "-h", "127.0.0.1", "-k", ""]
    with started([*UNPRIVILEGED, *recorded(command, "locks")]):
        wait_for(port)
        output([programs / "pgbench", *client, "-iq", "-s", 4, "postgres"])
        with started([programs / "pgbench", *client, "-c", 8, "-T", 18, "postgres"]) as load:
            time.sleep(1)
            start_ms = time.time() * 1000
            truth = float(output([programs / "psql", *client, "-qtAc", WAIT_EVENTS, "postgres"]))
            load.wait()
        found = listed(*between(start_ms, start_ms + 15000))["TOTAL"]
    yield within("PostgreSQL under pgbench, against its wait events", found, truth, 20, "ms")


def things() -> Iterator[Row]:
    for name, start, end in spans([SUBJECTS / "stalls_things", "each"], "wall")[:5:4]:
        yield within(f"blocked on a {name}", blocked_ms(name), end - start, 5, "ms")
    [(name, cpu_ms, all_ms)] = spans([SUBJECTS / "stalls_things", "fsync"], "wall")
    yield within("blocked on a file that is synced, against the calls' time off the CPU", blocked_ms(name),
                 all_ms - cpu_ms, 5, "ms")


def one_cpu() -> Iterator[Row]:
    run(recorded([SUBJECTS / "stalls_stalls", "one_cpu"], "time"))
    rows = re.findall(r"([\d.]+)% +([\d.]+)% +[\d.]+%  \S+ \(", report("-v", "threads"))
    shares = [float(ready) for running, ready in rows if float(running) > 5]
    yield at_most("eight threads on one CPU: the worst share of waiting for it",
                  max(abs(87.5 - share) for share in shares),
                  3, "points off 7/8", "the summary says so" if "too few CPUs" in report("-v", "summary") else "unsaid")


def redis(rounds: int) -> Iterator[Row]:
    with server() as (bare, _), server(lambda command: recorded(command, "time,wall,locks")) as (profiled, _):
        turns = [{port: requests_per_second(port, 5000) for port in sorted((bare, profiled), reverse=turn % 2 == 1)}
                 for turn in range(20 * rounds)]
    yield at_most("redis-server's lost requests a second, `time,wall,locks`",
                  100 * (1 - statistics.median(turn[profiled] / turn[bare] for turn in turns)), 3, "%")
    with server(lambda command: recorded(command, "time,wall,locks")) as (profiled, _):
        start = time.monotonic()
        while time.monotonic() < start + 30:
            requests_per_second(profiled, 50000)
    yield from room("redis-server under load", time.monotonic() - start)


def rows(options: Options) -> Iterator[Row]:
    os.chmod(".", 0o777)
    for part in (stalls(0), stalls(20), burst(), estimated_locks(), things(), one_cpu(), redis(options.rounds),
                 postgresql()):
        yield from part
    run(recorded([SUBJECTS / "stalls_stalls", "crowded", 30], "time,wall,locks"))
    yield from room("60 threads that wait 250 times a second", 31.5)
