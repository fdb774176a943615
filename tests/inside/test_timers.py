"""Named timers: the three layouts, the program's own clock, awkward uses, and the labels on other modes."""

import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
from harness import PYTHON, SUBJECTS, listing, preload, record, ringprof, run

PHASES = SUBJECTS / "inside_phases"
CASES = SUBJECTS / "inside_timer_cases"
GOLDEN = Path(__file__).parent / "golden"
SHORT, LONG = 0.02, 0.3


def view(name, *flags):
    return ringprof("report", "--view", name, *flags, "out.rprof").stdout


def categories(*flags):
    rows = re.findall(r"^(.*?) *: +([\d.]+) %   (\d+)$", view("categories", *flags), re.M)
    assert sum(float(percent) for _, percent, _ in rows) == pytest.approx(100, abs=0.005 * len(rows) + 1e-9)
    return {name: int(ns) / 1e9 for name, _, ns in rows}


def timing(*flags, name="timing"):
    """{path: (user, wall)}"""
    rows, path = {}, []
    for user, wall, indent, timer in re.findall(r"^ +([\d.]+) \(.*?\) +([\d.]+) \(.*?\)  ( *)(.*)$",
                                                view(name, *flags), re.M):
        path[len(indent) // 2:] = [timer]
        rows["/".join(path)] = float(user), float(wall)
    return rows


def stats(*flags):
    return json.loads(view("stats", *flags))


def form(text):
    """Every number becomes 0s, over the width that it and its padding had."""
    text = re.sub(r" *\d+\.\d+", lambda number: re.sub(r"[ \d]", "0", number[0]), text)
    return re.sub(r"\d+(,?)$", r"0\1", text, flags=re.M)


@pytest.mark.parametrize("threads", [1, 4])
def test_the_layouts_match_their_golden_files_and_the_programs_clock(threads):
    inside, outside = defaultdict(list), defaultdict(list)
    for name, least, most in map(str.split, record(PHASES, threads, mode="timers").stdout.splitlines()):
        inside[name].append(int(least) / 1e6)
        outside[name].append(int(most) / 1e6)
    for name in "categories", "timing", "stats":
        assert form(view(name)) == form((GOLDEN / f"{name}.{threads}.txt").read_text())

    def agrees(seconds, combine, *names):
        least, most = (combine(lap for name in names for lap in clock[name]) for clock in (inside, outside))
        return 0.99 * least <= seconds <= 1.01 * most

    tree, by_name, own, flat = timing(), timing(name="timing-list"), categories(), stats()
    for path in "parse", "parse/lex", "emit":
        name = path.split("/")[-1]
        user, wall = tree[("workers/" if threads > 1 else "") + path]
        assert agrees(user, sum, name) and agrees(wall, max, name) and by_name[name] == (user, wall)
        assert agrees(flat[f"{name}_time"] / 1000, sum, name)
    assert agrees(own["lex"], sum, "lex") and agrees(own["parse"] + own["lex"], sum, "parse")
    assert own["ROOT"] >= 0.04 and (tree["Rest"][0], tree["Total"][0], tree["Total"][1]) == pytest.approx(
        (own["ROOT"], sum(own.values()), flat["total_time"] / 1000), abs=0.001)
    walls = [wall for name, (_, wall) in by_name.items() if name not in ("Rest", "Total")]
    assert walls == sorted(walls, reverse=True)
    if threads > 1:
        assert agrees(tree["workers"][0], sum, "workers", "parse", "emit")
        assert agrees(tree["workers"][1], max, "workers")


def test_without_the_library_the_program_runs_as_before():
    result = run(PHASES)
    assert result.stdout.split()[::3] == ["parse", "lex", "emit"] and not result.stderr
    assert not list(Path().iterdir())


@pytest.mark.parametrize("mode", ["", "time", "timers"])
def test_the_messages_are_word_for_word(mode):
    assert preload(CASES, "messages", mode=mode).stdout == (
        "Name x for a timer is already taken.\nTimer with name y not found.\n")


def test_a_stop_with_no_start_harms_nothing():
    assert record(CASES, "stray_stop", mode="timers").stdout == "Timer idle is not running on this thread.\n"
    assert list(timing()) == ["outer", "Rest", "Total"] and timing()["outer"][1] >= SHORT


@pytest.mark.parametrize("case, paths", [("recursion", ["a"]), ("mutual_recursion", ["a", "a/b", "a/b/a"])])
def test_recursion_counts_once_and_keeps_the_tree_shallow(case, paths):
    record(CASES, case, mode="timers")
    tree = timing()
    assert list(tree) == [*paths, "Rest", "Total"]
    assert SHORT <= tree["a"][0] <= tree["Total"][0] and categories()["a"] >= SHORT
    assert stats()["a_time"] == pytest.approx(1000 * tree["a"][1], abs=1)


def test_names_made_at_run_time_stay_text():
    record(CASES, "made_names", mode="timers")
    names = [f"pass {i}" for i in range(3000)] + ['"quoted" \\ caf\u00e9 \\x1b[31m']
    assert list(timing()) == [*names, "Rest", "Total"]
    assert list(stats()) == sorted(f"{name}_{key}" for name in [*names, "total"] for key in ("time", "memory"))
    assert len(categories("-n", 3)) == 5 and "[other]" in categories("-n", 3)


@pytest.mark.parametrize("case", ["thread_ends", "exits", "killed", "jumps", "outer_stops"])
def test_a_timer_that_is_left_open_is_closed(case):
    record(CASES, case, mode="timers", status=None)
    assert SHORT <= timing(name="timing-list")["left"][1] < LONG


def test_an_exception_stops_a_timer():
    record(SUBJECTS / "inside_thrower", mode="timers")
    assert stats()["left_time"] < 1000 * LONG <= stats()["total_time"]


def test_a_forks_child_goes_on_inside_its_parents_timers():
    record(CASES, "forks", mode="timers")
    assert timing()["outer/child"][1] >= SHORT and timing()["outer"][0] >= 2 * SHORT


def test_memory_is_that_of_each_timers_last_stop():
    record(CASES, "big_phase", mode="timers,allocations")
    found = stats()
    assert found["big_allocated"] == found["total_allocated"] == 32 << 20 and found["small_allocated"] == 0
    assert 0 < found["small_memory"] < 16 << 20 and 32 << 20 < found["big_memory"] < 48 << 20


@pytest.mark.parametrize("setting, paths", [("-parse", ["lex", "emit"]), (" -* , + EMIT", ["emit"])])
def test_timers_are_switched_by_name(setting, paths):
    preload(PHASES, mode="timers", env={"RINGPROF_TIMERS": setting})
    assert list(timing()) == [*paths, "Rest", "Total"]
    assert ringprof("report", "out.rprof").stderr == ""


def test_a_misspelt_switch_is_pointed_out():
    record(CASES, "exits", mode="timers", flags=["--timers", "-lfet"])
    assert 'no recorded timer matches "-lfet"' in ringprof("report", "out.rprof").stderr


def test_timers_label_the_other_modes_and_the_exports():
    record(PHASES, mode="time,allocations,wall,timers")
    assert listing("--timer", "parse", "--metric", "bytes") == {"in_lex": 200, "in_parse": 1000, "TOTAL": 1200}
    assert listing("--timer", "lex", "--metric", "bytes") == {"in_lex": 200, "TOTAL": 200}
    assert {"in_emit", "outside"} & set(listing("--timer", "parse")) == set()
    assert listing("--timer", "emit", "--metric", "wall")["TOTAL"] == pytest.approx(stats()["emit_time"], rel=0.3)
    assert "Timer with name x not found." in ringprof("report", "--timer", "x", "out.rprof", status=1).stderr

    frames = json.loads(ringprof("export", "-f", "speedscope", "out.rprof").stdout)["shared"]["frames"]
    assert any(re.search(r"(?<!in_)lex", frame["name"]) for frame in frames)
    firefox = json.loads(ringprof("export", "-f", "firefox", "out.rprof").stdout)
    assert firefox["threads"][0]["markers"]["length"] >= 3


def test_a_sample_gets_the_timer_of_its_own_moment():
    record(CASES, "alternates", mode="time,timers")
    for name, other in ("tick", "tock"), ("tock", "tick"):
        rows = listing("--timer", name)
        assert rows[f"in_{name}"] > 0 and f"in_{other}" not in rows


def test_the_summary_has_the_longest_timers():
    record(CASES, "jumps", mode="timers")
    assert re.search(r"^Timers: .*\n.*%  outer\n.*%  left\n", view("summary"), re.M)


def test_a_paused_recording_has_no_timers():
    record(CASES, "exits", mode="timers", flags=["--paused"])
    assert view("timing") == ""


def test_categories_make_the_same_views_from_samples():
    record(PHASES, mode="time,allocations")
    flags = "--category", "all=^compile$", "--category", " front = ^in_parse", "--category", "front=^in_lex"
    own, rows = categories(*flags), listing()
    assert list(own) == ["ROOT", "all", "front"]
    assert 1000 * sum(own.values()) == pytest.approx(rows["TOTAL"], abs=1)
    assert 1000 * own["front"] == pytest.approx(listing("--focus", "^in_(parse|lex)")["TOTAL"], abs=1)
    assert list(timing(*flags)) == ["all", "all/front", "Rest", "Total"]
    assert stats(*flags)["front_allocated"] == 1200 and stats(*flags)["front_memory"] > 0
    assert ringprof("report", *flags, "out.rprof").stdout == view("categories", *flags)
    assert "no sampled function" in ringprof("report", "--category", "x=nothing", "out.rprof").stderr
    assert "--category" in ringprof("report", "--view", "timing", "out.rprof", status=1).stderr
    for wrong in "x", "=x", "x=", "x=(":
        ringprof("report", "--category", wrong, "out.rprof", status=2)


def test_categories_of_a_real_interpreter_add_up():
    record(PYTHON, "-c", "for i in range(2000000): str(i)")
    own = categories("--raw", "--category", "eval=^_PyEval_", "--category", "objects=^(_?PyObject_|PyLong_|PyUnicode_)")
    assert own["eval"] > 0 and own["objects"] > 0
