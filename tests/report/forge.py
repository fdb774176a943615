"""Makes profiles with known contents through the real writer, for what no real run gives exactly."""

import os
import subprocess
from pathlib import Path
from typing import Iterable, Union

Field = Union[int, str, bytes, list[tuple[int, ...]]]

(RECORDING, PROCESS, THREAD, MODULE, LOCATION, NODE, STRING, FUNCTION, NAME, SLICE, COSTS, PEAK, MEMORY, TIMER,
 TIMER_TOTAL, MONITOR, NOTE, END) = range(1, 19)
MODES = ["time", "time_thread", "allocations", "timers", "wall", "locks"]
COLUMNS = ["time", "samples", "bytes", "calls", "temporary", "live", "live_blocks", "peak", "wall", "blocked",
           "lock_wait", "lock_count", "lock_release"]
MARKERS = ["[truncated]", "[lost]", "[unsampled]", "[ringprof]", "[released by]"]
ENDINGS = ["running", "exit", "quick", "signal", "exec"]
NOTES = ["text", "lost_samples", "lost_events", "unseen_time", "paused"]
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
        for field in fields:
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
                end: int = 1000 * MS, user: int = 1000 * MS, resident: int = 2**20, arguments: str = "") -> int:
        return self.put(PROCESS, self.counts.get(PROCESS, 0) + 1, parent, pid, 0, end, ENDINGS.index(ending), status,
                        user, 0, resident, name, arguments)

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
            self.put(NAME, self.known[chain], 3, frames)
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
