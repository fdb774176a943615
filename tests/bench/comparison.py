"""Runs programs bare and under each profiler, in turns, and sets the costs side by side."""

import re
import shutil
import statistics
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .measure import Command, Cost, Failure, run, total
from .profilers import HEAP_PEERS, PROFILERS, Profiler
from .programs import ENVIRONMENT, PROGRAMS, UNSTEADY
from .results import Options, Row, Table, at_most, number, size, within

BARE = Profiler("bare", "", lambda command: command, None)

# A cost that is lost in the noise must not pull a geometric mean to zero.
SMALLEST_RATIO = 0.01


@dataclass
class Outcome:
    peak_bytes: int
    file_bytes: int = 0
    report_s: float = 0
    heap: dict[str, float] = field(default_factory=dict)
    runs: list[Cost] = field(default_factory=list)

    @property
    def wall_s(self) -> float:
        return statistics.median(cost.wall_s for cost in self.runs)

    @property
    def cpu_s(self) -> float:
        return statistics.median(cost.cpu_s for cost in self.runs)


# What is set against heaptrack's: the figure, from a profiler's outcome and the bare one; the goal for each
# program; the goal for the geometric mean.
RATIOS: dict[str, tuple[Callable[[Outcome, Outcome], float], float, float | None]] = {
    "wall time added": (lambda outcome, bare: outcome.wall_s - bare.wall_s, 1 / 10, 1 / 20),
    "CPU time added": (lambda outcome, bare: outcome.cpu_s - bare.cpu_s, 1 / 4, None),
    "file size": (lambda outcome, _: outcome.file_bytes, 1 / 2, None),
    "time to report": (lambda outcome, _: outcome.report_s, 1 / 10, None),
}


def heaptrack_figures(report: str) -> dict[str, float]:
    calls = re.search(r"^calls to allocation functions: (\d+)", report, re.M)
    peak = re.search(r"^peak heap memory consumption: ([\d.]+)([BKMG])", report, re.M)
    if not calls or not peak:
        raise Failure("heaptrack_print gave no totals")
    return {"calls": int(calls[1]), "peak": float(peak[1]) * 1000 ** "BKMG".index(peak[2])}


def files_of(profiler: Profiler) -> list[Path]:
    return list(Path().glob(profiler.file)) if profiler.file else []


def record(profiler: Profiler, command: Command, watch_memory: bool = False) -> Cost:
    for file in files_of(profiler):
        file.unlink()
    return run(profiler.record(command), ENVIRONMENT | profiler.env, watch_memory)


def first_run(name: str, profiler: Profiler, command: Command) -> Outcome:
    """Warms the caches, and measures all but the recording's times."""
    outcome = Outcome(record(profiler, command, watch_memory=True).peak_bytes)
    outcome.file_bytes = sum(file.stat().st_size for file in files_of(profiler))
    if profiler is not BARE and not outcome.file_bytes:
        raise Failure("it wrote no file")
    if profiler.report:
        reports = [run(profiler.report(command))]
        while len(reports) < 3 and reports[0].wall_s < 0.5:
            reports.append(run(profiler.report(command)))
        outcome.report_s = statistics.median(report.wall_s for report in reports)
        if name == "heaptrack":
            # It loads libstdc++, and counts that library's own block even for a program that allocates nothing.
            record(profiler, ["/bin/true"])
            own = heaptrack_figures(run(profiler.report(["/bin/true"])).stdout)
            is_cxx = "libstdc++" in run(["ldd", shutil.which(str(command[0])) or command[0]]).stdout
            outcome.heap = {metric: value - (0 if is_cxx else own[metric])
                            for metric, value in heaptrack_figures(reports[0].stdout).items()}
        elif name == "allocations":
            outcome.heap = {metric: total(metric) for metric in ("calls", "peak")}
    return outcome


def measure(program: str, options: Options) -> dict[str, Outcome]:
    command = PROGRAMS[program]()
    profilers = {"bare": BARE} | {name: PROFILERS[name] for name in options.profilers}
    outcomes = {}
    for name, profiler in profilers.items():
        try:
            outcomes[name] = first_run(name, profiler, command)
        except (Failure, OSError) as failure:
            if profiler is BARE or not profiler.peer:
                raise
            print(f"{name} is left out: {failure}", file=sys.stderr)  # Many systems do not allow perf.
    for _ in range(options.rounds):
        for name, outcome in outcomes.items():
            outcome.runs.append(record(profilers[name], command))
    return outcomes


def lines_of(program: str, outcomes: dict[str, Outcome]) -> Iterator[list[str]]:
    def added(seconds: float, bare_seconds: float) -> str:
        return f"{1000 * (seconds - bare_seconds):+,.0f} ms ({seconds / bare_seconds:.2f}×)"

    bare = outcomes["bare"]
    yield [program, "bare", f"{1000 * bare.wall_s:,.0f} ms", f"{1000 * bare.cpu_s:,.0f} ms", size(bare.peak_bytes),
           "", ""]
    for name, outcome in outcomes.items():
        if outcome is not bare:
            yield ["", PROFILERS[name].title, added(outcome.wall_s, bare.wall_s), added(outcome.cpu_s, bare.cpu_s),
                   size(outcome.peak_bytes), size(outcome.file_bytes),
                   f"{number(1000 * outcome.report_s)} ms" if outcome.report_s else ""]


def against_heaptrack(title: str, results: dict[str, dict[str, Outcome]]) -> Iterator[Row]:
    for what, (figure, goal, mean_goal) in RATIOS.items():
        ratios = {program: figure(each["allocations"], each["bare"]) / figure(each["heaptrack"], each["bare"])
                  for program, each in results.items()}
        detail = ", ".join(f"{program} {ratio:.3f}" for program, ratio in ratios.items())
        yield at_most(f"{title}: {what} over heaptrack's, the worst", max(ratios.values()), goal, detail=detail)
        mean = statistics.geometric_mean(max(ratio, SMALLEST_RATIO) for ratio in ratios.values())
        yield at_most(f"{title}: {what} over heaptrack's, geometric mean", mean, mean_goal or goal)
    for program, each in results.items():
        for metric, value in each["allocations"].heap.items():
            if metric != "peak" or program not in UNSTEADY:
                yield within(f"{program}: {metric} against heaptrack's, less its own block", value,
                             each["heaptrack"].heap[metric], 1)


def against_heap_peers(title: str, results: dict[str, dict[str, Outcome]]) -> Iterator[Row]:
    """For each program, the fastest sets the ratio."""
    added = RATIOS["wall time added"][0]
    ratios = {}
    for program, each in results.items():
        if "allocations" in each and (peers := {name: added(each[name], each["bare"])
                                                for name in HEAP_PEERS if name in each}):
            fastest = min(peers, key=peers.__getitem__)
            ratios[f"{program} ({fastest})"] = added(each["allocations"], each["bare"]) / max(peers[fastest], 0.001)
    if ratios:
        yield at_most(f"{title}: wall time added over the fastest other heap profiler's, the worst",
                      max(ratios.values()), 1 / 2, detail=", ".join(f"{key} {ratios[key]:.3f}" for key in ratios))


def against_perf(title: str, results: dict[str, dict[str, Outcome]]) -> Iterator[Row]:
    for what, figure, goal in ("file size", "file_bytes", 1 / 50), ("time to report", "report_s", 1 / 5):
        ratios = {program: getattr(each["time"], figure) / getattr(each["perf"], figure)
                  for program, each in results.items() if {"time", "perf"} <= set(each)}
        if ratios:
            detail = ", ".join(f"{program} {ratio:.4f}" for program, ratio in ratios.items())
            yield at_most(f"{title}: {what} over perf's, the worst", max(ratios.values()), goal, detail=detail)


def compare(title: str, programs: Iterable[str], options: Options) -> Iterator[Row | Table]:
    results = {}
    lines: list[list[str]] = []
    for program in programs:
        if program in options.programs or not options.programs:
            results[program] = measure(program, options)
            for line in lines_of(program, results[program]):
                print(f"{program}:", " | ".join(line[1:]), file=sys.stderr)
                lines.append(line)
    if paired := {program: each for program, each in results.items() if {"allocations", "heaptrack"} <= set(each)}:
        yield from against_heaptrack(title, paired)
    elif results and {"allocations", "heaptrack"} <= set(options.profilers):
        raise Failure("heaptrack did not run")
    yield from against_heap_peers(title, results)
    yield from against_perf(title, results)
    if lines:
        yield Table(f"The {title}: medians of {options.rounds}. Times and memory include each profiler's own "
                    "processes; memory is the sum of their resident peaks.",
                    ["program", "profiler", "wall time", "CPU time", "peak memory", "file", "time to report"], lines)
