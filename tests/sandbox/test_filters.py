"""A seccomp filter never kills a program for a call of ours, and it is profiled wherever that is possible."""

import re
import time
from collections import Counter, namedtuple
from functools import cache
from pathlib import Path

import pytest
from harness import BUILD, LIBRARY, RINGPROF, SUBJECTS, folded, record, ringprof, run, under
from kernels.features import needs_no_filter

TOUR = SUBJECTS / "sandbox_tour"
STOPS = "main", "threads", "children", "plugin", "scope"
PLACES = "in_main", "in_thread", "in_fork", "in_new_program"
MODES = "time", "time_thread", "allocations", "timers", "wall", "locks"
ALL_MODES = "time,allocations,timers,wall,locks"
SYSTEM_SERVICE = (Path(__file__).parent / "system-service.txt").read_text().split("\n", 1)[1].split()

Call = namedtuple("Call", "name use first third")
CALLS = [Call(*line.split()) for line in run(BUILD / "tests/sandbox/list_calls").stdout.splitlines()]

pytestmark = pytest.mark.usefixtures("no_leak_check")


@cache
def numbers():
    macros = run("cc", "-E", "-dM", "-include", "sys/syscall.h", "-x", "c", "/dev/null").stdout
    found = dict(re.findall(r"#define __NR(?:3264)?_(\w+) (\d+)\n", macros))
    aliases = re.findall(r"#define __NR_(\w+) __NR3264_(\w+)\n", macros)
    return found | {name: found[other] for name, other in aliases if other in found}


def filtered(kind, action, names):
    return [TOUR, kind, action, ",".join(numbers()[name] for name in names if name in numbers())]


def start(way, confine, mode, *stops):
    recorder = [RINGPROF, "record", "-q", "-m", mode, "-o", "out.rprof"]
    preloader = ["env", f"LD_PRELOAD={LIBRARY}", f"RINGPROF_MODE={mode}", "RINGPROF_OUTPUT=out.rprof"]
    return run(*{"recorded": [*confine, "run", *recorder, TOUR],
                 "preloaded": [*confine, "run", *preloader, TOUR],
                 "installed": [*recorder, *confine],
                 "installed by a launcher": [*recorder, *confine, "run", TOUR]}[way], *stops)


def notes():
    """Once the profile is whole."""
    deadline = time.monotonic() + 30
    while "still being recorded" in (said := ringprof("report", "out.rprof").stderr):
        assert time.monotonic() < deadline
    return said


def assert_profiled(places=PLACES):
    assert not re.search(r"cut short \(" + "|not profiled" * (places == PLACES), notes())
    stacks = folded("--metric", "bytes")
    assert [place for place in places if under(stacks, place) < 12345] == []


@pytest.mark.parametrize("action", ["kill", "errno"])
@pytest.mark.parametrize("way", ["recorded", "preloaded", "installed", "installed by a launcher"])
def test_a_service_under_systemds_filter_is_profiled(way, action):
    result = start(way, filtered("allow", action, SYSTEM_SERVICE), ALL_MODES, *STOPS)
    assert_profiled()
    assert "in_thread" in result.stderr, "the scope's listing"
    assert sum(under(folded("--metric", "time"), place) for place in PLACES) > 0
    assert under(folded("--metric", "lock_wait"), "threads") > 0
    assert "in_fork" in ringprof("report", "--view", "timing", "out.rprof").stdout


def test_timers_do_without_files():
    start("installed", filtered("deny", "kill", ["openat"]), "timers", "main", "main")
    assert "not profiled" not in notes()
    assert "in_main" in ringprof("report", "--view", "timing", "out.rprof").stdout


@pytest.mark.parametrize("name", sorted({call.name for call in CALLS if call.use not in ("launching", "collector")}))
def test_no_call_of_ours_is_fatal(name):
    """Stops that the program itself cannot make under the filter are left out."""
    confine = filtered("deny", "kill", [name])
    stops = STOPS
    if run(*confine, *stops, status=None).returncode:
        stops = [stop for stop in STOPS if run(*confine, stop, status=None).returncode == 0]
    uses = {call.use for call in CALLS if call.name == name}
    start("installed", confine, ALL_MODES, *stops)
    if "needed" not in uses:
        children = ["in_fork"] if "joining" in uses else ["in_fork", "in_new_program"]
        assert_profiled(["in_main", *children] if "children" in stops else ["in_main"])


@pytest.mark.parametrize("name", ["clone", "wait4", "pipe2"])
@needs_no_filter
def test_a_scope_runs_where_no_collector_can_be_started(name):
    """Where glibc starts threads with clone, as on AArch64, the filter then kills the program for its own call."""
    command = *filtered("deny", "kill", [name]), "scope"
    result = run(*command, env={"LD_PRELOAD": str(LIBRARY), "RINGPROF_MODE": ""},
                 status=run(*command, status=None).returncode)
    assert result.stderr == f"ringprof: this call is not profiled: a seccomp filter forbids {name}\n"


@pytest.mark.parametrize("way", ["recorded", "preloaded"])
@pytest.mark.parametrize("names", ["perf_event_open pidfd_open mincore getrusage getppid", "timer_create socket"])
def test_an_inherited_filter_costs_only_what_it_forbids(names, way):
    start(way, filtered("deny", "kill", names.split()), ALL_MODES, *STOPS)
    assert_profiled()


@pytest.mark.parametrize("name", ["mremap", "flock", "pipe2", "setsid"])
def test_a_program_runs_under_an_inherited_filter_that_forbids_recording(name):
    result = start("preloaded", filtered("deny", "kill", [name]), ALL_MODES, "main", "threads", "children")
    assert result.stderr == f"ringprof: a seccomp filter forbids {name}; the program runs unprofiled\n"


def test_a_vfork_childs_filter_is_its_own():
    start("installed", filtered("deny", "kill", ["flock"]), "allocations", "vfork")
    assert_profiled(["in_main"])


@pytest.mark.parametrize("action", ["kill", "errno"])
def test_the_profile_says_why_it_has_no_perf_clock(action):
    run(*filtered("deny", action, ["perf_event_open"]), "run", RINGPROF, "record", "-q", "-F", 10000, "-o", "out.rprof",
        TOUR, *["main"] * 100)
    assert "a seccomp filter forbids perf_event_open" in notes()


def key(name, first, third):
    """Filters tell these two apart by an argument. Older glibc has older calls for files, as its loader does."""
    name = {"open": "openat", "stat": "newfstatat", "lstat": "newfstatat", "fstat": "newfstatat"}.get(name, name)
    return f"{name} {first}" if name == "prctl" else f"{name} {third}" if name == "madvise" else name


def traced(folder, launcher, *flags):
    """How often each call was made, before `main` and from then on."""
    Path(folder).mkdir()
    launcher("strace", "-ff", "-e", "raw=all", "-o", f"{folder}/trace", "-E", "TOUR_IS_TRACED=1", *flags,
             TOUR, *STOPS, "signal")
    counts = Counter()
    for path in Path(folder).iterdir():
        phase = "later"
        for name, arguments in re.findall(r"^(\w+)\(([^)<]*)", path.read_text(), re.M):
            values = [int(word, 0) for word in re.findall(r"\b0x\w+|\b\d+", arguments)] + [0] * 3
            counts[phase, key(name, values[0], values[2])] += 1
            phase = {"execve": "start", "getpgid": "later"}.get(name, phase)
    return counts


def unlisted(bare, profiled, later_uses):
    allowed = {"start": later_uses | {"joining"}, "later": later_uses}
    listed = {(phase, key(call.name, call.first, call.third))
              for call in CALLS for phase in allowed if call.use in allowed[phase]}
    assert ("later", "gettid") in profiled - bare
    return {call for call in set(profiled - bare) - listed if call[1] != "restart_syscall"}


@pytest.mark.parametrize("mode", MODES + (ALL_MODES,))
def test_every_call_of_the_library_is_listed(mode):
    """If this fails, add a row to common/protocol/calls.h."""
    profiled = traced("profiled", lambda *command: record(*command, mode=mode, flags=["--args"]))
    assert unlisted(traced("bare", run), profiled, {"needed", "spare"}) == set()


@pytest.mark.parametrize("mode", [ALL_MODES, ""])
@needs_no_filter
def test_every_call_that_starts_a_collector_is_listed(mode):
    """With no mode, the scope starts it."""
    settings = "-E", f"LD_PRELOAD={LIBRARY}", "-E", f"RINGPROF_MODE={mode}"
    bare, profiled = traced("bare", run, "-b", "execve"), traced("profiled", run, "-b", "execve", *settings)
    assert unlisted(bare, profiled, {"needed", "spare", "joining", "launching"}) == set()
