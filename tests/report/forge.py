"""Makes profiles with known contents through the real writer, for what no real run gives exactly."""

import os
import subprocess
from pathlib import Path
from typing import Iterable, Union

Field = Union[int, str, bytes, list[tuple[int, ...]]]

(RECORDING, PROCESS, THREAD, MODULE, LOCATION, NODE, STRING, FUNCTION, NAME, SLICE, COSTS, PEAK, MEMORY, TIMER,
 TIMER_TOTAL, MONITOR, NOTE, END, WAIT, STATES, LEAK) = range(1, 22)
FIELD_COUNTS = {PROCESS: 18, PEAK: 5, SLICE: 3, COSTS: 6, WAIT: 15}  # Their last fields may be left out.
MODES = ["time", "time_thread", "allocations", "timers", "wall", "locks", "leaks", "faults"]
COLUMNS = ["time", "samples", "bytes", "calls", "temporary", "live", "live_blocks", "peak", "wall", "blocked",
           "lock_wait", "lock_count", "lock_release", "faults", "resident", "lost", "tree_peak", "tree_resident"]
MARKERS = ["[truncated]", "[lost]", "[unsampled]", "[ringprof]", "[released by]", "[blocked]", "[unseen release]",
           "[frames omitted]"]
ENDINGS = ["running", "exit", "quick", "signal", "exec"]
NOTES = ["text", "lost_samples", "lost_events", "unseen_time", "paused", "tick_only"]
SPACES = ["heap", "mapped", "pool"]
MS = 10**6


class Forge:
    """A stack is a list of frames or their names joined by spaces, outermost first.

    A frame is NAME, NAME:LINE or MODULE!NAME. One named `?` has no symbol, and ~NAME is inlined into the last.
    """

    def __init__(self, build: Path, modes: str = "time", rate: int = 1000, sample_bytes: int = 0, rank: int = -1,
                 start: int = 2**62, begin: int = 0, source: str = "/src/app.c", host: str = "host") -> None:
        self.build, self.source = build, source
        self.numbers: list[str] = []
        self.counts: dict[int, int] = {}
        self.known: dict[tuple[object, ...], int] = {}
        self.now = begin
        mask = sum(1 << MODES.index(mode) for mode in modes.split(","))
        self.put(RECORDING, start, begin, mask, rate, sample_bytes, rank + 1, host, "")

    def put(self, kind: int, *fields: Field) -> int:
        numbers = [kind]
        for field in [*fields, *[0] * (FIELD_COUNTS.get(kind, 0) - len(fields))]:
            if isinstance(field, int):
                numbers.append(field)
            elif isinstance(field, list):
                numbers += [len(field), *(number for entry in field for number in entry)]
            else:
                numbers += [len(os.fsencode(field)), *os.fsencode(field)]
        self.numbers.append(" ".join(str(number % 2**64) for number in numbers))
        self.counts[kind] = self.counts.get(kind, 0) + 1
        return self.counts[kind]

    def once(self, kind: int, *fields: Union[int, str]) -> int:
        if (kind, *fields) not in self.known:
            self.known[(kind, *fields)] = self.put(kind, *fields)
        return self.known[(kind, *fields)]

    def process(self, name: str = "app", pid: int = 100, parent: int = 0, ending: str = "exit", status: int = 0,
                end: int = 1000 * MS, user: int = 1000 * MS, resident: int = 2**20, arguments: str = "",
                start: int = 0, threads: int = 0, ready: int = -1) -> int:
        return self.put(PROCESS, self.counts.get(PROCESS, 0) + 1, parent, pid, start, end, ENDINGS.index(ending),
                        status, user, 0, resident, name, arguments, threads, ready + 1)

    def thread(self, name: str = "app", tid: int = 100, process: int = 1, main: bool = False) -> int:
        return self.put(THREAD, self.counts.get(THREAD, 0) + 1, process, tid, 2 | main, 0, 0, name)

    def location(self, chain: tuple[str, ...]) -> int:
        if chain[0] in MARKERS:
            return self.once(LOCATION, 0, MARKERS.index(chain[0]))
        if chain not in self.known:
            path = chain[0].rpartition("!")[0]
            module = self.once(MODULE, 0, 1, 1, f"/usr/lib/{path}" if path else "/src/app", "")
            file = 0 if path else self.once(STRING, self.source)
            address = sum(byte << 8 * (index % 5) for index, byte in enumerate(os.fsencode(" ".join(chain))))
            frames: list[tuple[int, ...]] = []
            for frame in reversed(chain):
                name, colon, line = frame.rpartition("!")[2].lstrip("~").rpartition(":")
                name, line = (name, line) if line.isdigit() and colon else (name + colon + line, "0")
                named = name != "?"
                function = self.once(FUNCTION, module, named and self.once(STRING, name), file, 0, 0 if named else 64)
                frames.append((function, file, int(line)))
            self.known[chain] = self.put(LOCATION, module, address)
            self.put(NAME, self.known[chain], 3, frames, 0)
        return self.known[chain]

    def stack(self, frames: Union[str, Iterable[str]]) -> int:
        chains: list[tuple[str, ...]] = []
        for frame in frames.split() if isinstance(frames, str) else frames:
            chains.append((*chains.pop(), frame) if frame.startswith("~") else (frame,))
        node = 0
        for chain in chains:
            node = self.once(NODE, node, self.location(chain))
        return node

    def slice(self, length: int = 1000 * MS) -> None:
        self.numbers.append("0")
        self.put(SLICE, self.now, self.now + length)
        self.now += length

    def cost(self, frames: Union[str, Iterable[str]], thread: int = 1, timer: int = 0, space: str = "heap",
             **columns: int) -> None:
        node = self.stack(frames)
        for column, value in columns.items():
            if column == "lost":
                self.put(LEAK, thread, timer, node, 0, value, 1)
                continue
            self.put(COSTS, thread, timer, SPACES.index(space), COLUMNS.index(column), [(node, value)])

    def time(self, frames: Union[str, Iterable[str]], ms: float, thread: int = 1, timer: int = 0) -> None:
        self.cost(frames, thread, timer, time=round(ms * MS), samples=max(1, round(ms)))

    def note(self, kind: str, count: int = 0, process: int = 0, text: str = "") -> None:
        self.put(NOTE, NOTES.index(kind), process, count, text)

    def save(self, path: Union[str, Path] = "out.rprof", end: bool = True) -> Path:
        text = " ".join(self.numbers) + (f" {END} {self.now} " if end else " ")
        with open(path, "wb") as out:
            subprocess.run([self.build / "tests/report/forge"], input=text.encode(), stdout=out, check=True)
        return Path(path)


def simple(build: Path, modes: str = "time", **recording: int) -> Forge:
    """A forge that has one process, one thread and one slice."""
    forge = Forge(build, modes, source="/src/app.c", host="host", **recording)
    forge.thread(process=forge.process(), main=True)
    forge.slice()
    return forge


def everything(build: Path) -> Forge:
    """Every kind of record: two processes, three threads, two timers, and three slices of a second."""
    forge = Forge(build, "time,allocations,timers,wall,locks", rank=0)
    forge.thread(process=forge.process(end=3000 * MS, arguments="app\0-x\0"), main=True)
    forge.thread("worker", 101)
    forge.thread("child", 200, forge.process("child", 200, 1, "signal", 11), main=True)
    inner = forge.put(TIMER, forge.put(TIMER, 0, "phase"), "step")
    for second in range(3):
        forge.slice()
        forge.time("_start main:10 solve:20", 200.4, timer=inner)
        forge.time("_start main:10 solve:21 ~dot:5", 100.3, timer=1)
        forge.time("_start main:11 parse:30 parse:31 parse:31 lex:40", 50.2 * second + 1)
        forge.time("clone work:50 solve:20", 30.1, thread=2)
        forge.time("[truncated] libz.so!?", 0.4, thread=3)
        forge.cost("_start main:11 parse:32", bytes=5000, calls=50, temporary=40, live=1000, live_blocks=10)
        forge.cost("clone work:51 parse:32", 2, bytes=700, calls=7, live=[300, -100, 0][second], live_blocks=1)
        forge.cost("_start main:12 grow:60", 3, space="mapped", bytes=4096, calls=1)
        forge.cost("_start main:13 nap:70", wall=300 * MS, blocked=290 * MS)
        forge.cost("clone work:52 solve:22", 2, wall=20 * MS, lock_wait=20 * MS, lock_count=4)
        forge.cost(["clone", "work:52", "[released by]", "_start", "main:14"], 2, lock_release=20 * MS)
        forge.put(PEAK, 1, 0, forge.now - MS, 1000 * (second + 1))
        forge.cost("_start main:11 parse:32", peak=1000 * (second + 1))
        forge.put(MEMORY, 1, 2**20, 1000 * (second + 1), 0, 0)
        forge.put(TIMER_TOTAL, 1, 1, 1, 301 * MS, 100 * MS, 2**20)
        forge.put(TIMER_TOTAL, 1, inner, 2, 201 * MS, 201 * MS, 2**20)
    forge.put(MONITOR, "count", "42\n")
    forge.note("text", text="a word from the collector")
    return forge


def chunks_of(data: bytes) -> list[bytes]:
    """The payloads of a whole file, as docs/format.md describes them."""
    payloads, at = [], 12
    while at < len(data):
        size = int.from_bytes(data[at:at + 4], "little")
        payloads.append(data[at + 12:at + 12 + size])
        at += 12 + size
    return payloads


def records_of(path: Path) -> bytes:
    frame = b"".join(chunks_of(path.read_bytes())) + b"\1\0\0"  # An empty last block ends the frame.
    return subprocess.run(["zstd", "-d"], input=frame, capture_output=True, check=True).stdout
