"""The text views and the filters, on profiles whose contents are known exactly."""

import random
import re
from pathlib import Path

import pytest
from forge import MS, PEAK, Forge, everything, simple
from harness import BUILD, folded, listing, parse_listings, ringprof
from reading import AMOUNT, choices, notes, on_terminal, squeezed, value_of, view


@pytest.fixture
def full():
    everything(BUILD).save()


def test_listing_is_ascending_with_ties_by_name():
    forge = simple(BUILD)
    for name, ms in {"solve": 601, "b": 101, "parse": 298, "a": 101}.items():
        forge.time(f"main {name}", ms)
    forge.save()
    assert view("listing") == ("profile_time:\n         101 a\n         101 b\n         298 parse\n"
                               "         601 solve\n        1101 TOTAL\n")
    assert squeezed(view("listing", "-n", 1)) == ["profile_time:", "500 [other]", "601 solve", "1101 TOTAL"]
    assert folded("-n", 2) == {("main", "solve"): 601, ("main", "parse"): 298, ("[other]",): 202}


def test_each_mode_is_shown_in_turn_and_other_metrics_are_named(full):
    assert list(parse_listings(view("listing"))) == [
        "profile_time:", "profile_allocations:", "profile_wall:", "profile_locks:"]
    assert view("listing", "--metric", "calls").startswith("profile_allocations (calls):\n")
    recorded = set(choices("report", "metric")) - {"resident", "lost", "faults"}
    assert {metric: listing("--metric", metric)["TOTAL"] for metric in recorded} == {
        "time": 1147, "bytes": 17100, "calls": 171, "peak": 3000, "live": 3200, "temporary": 120, "wall": 960,
        "lock_wait": 60, "lock_count": 12, "lock_release": 60}
    assert listing("--memory", "mapped") == {"grow": 12288, "TOTAL": 12288}
    assert folded("--metric", "lock_release") == {("clone", "work", "[released by]", "_start", "main"): 60}


def test_time_thread_lists_each_thread_from_the_same_samples():
    forge = simple(BUILD, "time,time_thread")
    forge.time("main a", 30)
    forge.time("work b", 20, forge.thread("worker", 101))
    forge.save()
    assert parse_listings(view("listing")) == {
        "profile_time:": {"a": 30, "b": 20, "TOTAL": 50}, "profile_time_thread: app (100)": {"a": 30, "TOTAL": 30},
        "profile_time_thread: worker (101)": {"b": 20, "TOTAL": 20}}


def test_time_thread_lists_the_main_thread_first_whichever_was_sampled_first():
    forge = Forge(BUILD, "time_thread")
    forge.process()
    for name, tid in ("late", 8), ("early", 7), ("app", 100):
        forge.time("work", 5, forge.thread(name, tid, main=name == "app"))
    forge.save()
    assert [heading.split()[1] for heading in parse_listings(view("listing"))] == ["app", "early", "late"]


def test_rounding_loses_no_small_stacks_and_agrees_everywhere():
    chance, forge, exact = random.Random(1), simple(BUILD), {}
    for index in range(3000):
        name, ms = f"f{chance.randrange(40)}", chance.uniform(0.01, 0.45)
        forge.time(f"main caller{index} {name}", ms)
        exact[name] = exact.get(name, 0) + ms
    forge.save()
    rows, stacks = listing(), folded()
    assert rows.pop("TOTAL") == sum(rows.values()) == sum(stacks.values()) == round(sum(exact.values()))
    for name, count in rows.items():
        assert abs(count - exact[name]) < 1
        assert count == sum(value for stack, value in stacks.items() if stack[-1] == name)


FILTERS = {
    "": 1147, "--focus solve": 992, "--ignore ^solve$": 155, "--focus parse --focus dot": 455, "--hide solve|dot": 1147,
    "--hide .": 1147, "--thread worker": 90, "--thread MAIN": 1057, "--thread 101,200": 92, "--thread w*": 90,
    "--process app": 1146, "--process 100 --thread main": 1056, "--timer phase": 902, "--timer step": 601,
    "--from 1": 815, "--to 1000ms": 332, "--from 1s --to 2": 382, "-n 2": 1147, "--own": 1147, "--raw": 1147,
}


@pytest.mark.parametrize("flags", FILTERS)
def test_every_view_has_the_same_total(full, flags):
    total, flags = FILTERS[flags], ["--metric", "time", *flags.split()]
    assert listing(*flags)["TOTAL"] == sum(folded(*flags).values()) == total
    for name in "top", "tree", "callers", "lines", "threads", "processes", "timeline":
        heading, columns, *rows = view(name, "-n", "all", *flags).splitlines()
        assert value_of(re.split(r": |\(", heading)[-1]) == pytest.approx(total, abs=0.55), name
        if name == "callers":  # The rows at the margin share the whole out.
            rows = [row for row in rows if re.search(r"%  [^ │├└]", row)]
        end = re.search("self|cost|time", columns).end()
        cells = [re.search(rf"{AMOUNT}$", row[:end]) for row in rows]
        assert sum(value_of(cell[0]) for cell in cells if cell) == pytest.approx(total, rel=0.006), name


def test_recursion_counts_once_in_a_total(full):
    assert "154 ms 13.4% parse app.c" in squeezed(view("top"))
    assert "692 ms 60.3% 992 ms 86.5% solve app.c:20" in squeezed(view("top"))
    assert squeezed(view("lines", "--metric", "time"))[2:4] == [
        "692 ms 60.3% 692 ms 60.3% solve app.c:20", "301 ms 26.2% 301 ms 26.2% dot app.c:5"]


def test_tree_and_callers_are_drawn(full):
    def drawing(name, *flags):
        heading, columns, *rows = view(name, "--metric", "time", *flags).splitlines()
        return [row[columns.index("function"):] for row in rows]

    assert drawing("tree") == ["├─ _start", "│  main", "│  ├─ solve", "│  │  dot", "│  └─ parse", "│     lex",
                               "├─ clone", "│  work", "│  solve", "└─ [other]"]
    assert drawing("callers", "--focus", "solve") == ["solve", "├─ main", "└─ work", "   clone"]


def test_hide_charges_the_caller_and_focus_sees_hidden_functions(full):
    assert folded("--hide", "dot|_start|solve", "--focus", "dot") == {("main",): 301}
    assert folded("--hide", ".") == {("[hidden]",): 1147}


@pytest.mark.parametrize("symbol, name", [
    ("operator()", "operator()"), ("c++filt", "c++filt"), ("_Znam", "operator new[]"), ("[lost]", "[lost]"),
    ("[unsampled]", "[unsampled]"), ("_ZZ4mainENK3$_0clEm", "main::{lambda}::operator()"),
    ("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE", "app::main::{{closure}}")])
def test_a_name_that_is_copied_from_a_report_matches_just_itself(symbol, name):
    forge = simple(BUILD)
    forge.time([symbol], 5)
    forge.time("main solve", 7)
    forge.save()
    assert listing("--focus", name) == {name: 5, "TOTAL": 5}
    assert listing("--ignore", name) == {"solve": 7, "TOTAL": 7}


def test_timeline_follows_the_slices(full):
    rows = squeezed(view("timeline", "--metric", "time"))[2:]
    assert [re.sub(r" [█▏▎▍▌▋▊▉]+", "", row) for row in rows] == [
        "0 s 332 ms 1000 B 1.00 MiB solve (69%)", "1 s 382 ms 1.95 KiB 1.00 MiB solve (60%)",
        "2 s 433 ms 2.93 KiB 1.00 MiB solve (53%)"]


def test_processes_say_how_they_ended(full):
    text = view("processes", "--metric", "time")
    assert re.search(r"exit 0 +app \(100\) +app -x\n.*SIGSEGV +child \(200\)", text)


def test_live_in_a_range_is_what_grew(full):
    assert folded("--metric", "live", "--from", 1) == {("_start", "main", "parse"): 2000}
    assert "what grew from 1.00 s to 3.00 s; other stacks shrank by 100 B" in notes("--metric", "live", "--from", 1)


def test_peaks_of_processes_are_never_added():
    forge = simple(BUILD, "allocations")
    forge.thread("child", 200, forge.process("child", 200, 1))
    for process, name, size in (1, "early", 10), (2, "large", 500), (1, "late", 70):
        forge.put(PEAK, process, 0, 0, size)
        forge.cost(f"main {name}", process, peak=size)
    forge.save()
    assert listing("--metric", "peak") == {"large": 500, "TOTAL": 500}
    assert "the peak of child (200), the largest of 2 processes" in notes("--metric", "peak")
    assert listing("--metric", "peak", "--process", "app") == {"late": 70, "TOTAL": 70}
    assert notes("--metric", "peak", "--process", "app") == ""


def test_the_files_of_one_recording_merge_into_its_whole():
    for name, begin, stack, change in ("a", 0, "main keep", 50), ("b", 1000 * MS, "main other", 5):
        forge = Forge(BUILD, "allocations", begin=begin)
        forge.thread(process=forge.process(ending="exit" if begin else "running", end=begin + 1000 * MS))
        forge.slice()
        forge.cost(stack, live=change)
        forge.cost("main brief", live=-300 if begin else 300)
        forge.put(PEAK, 1, 0, begin, change)
        forge.cost(stack, peak=change)
        forge.save(name)
    for first, second in "ab", "ba":
        assert listing("--metric", "live", first, profile=second) == {"keep": 50, "other": 5, "TOTAL": 55}
        assert listing("--metric", "peak", first, profile=second) == {"keep": 50, "TOTAL": 50}
        assert view("processes", "--metric", "live", first, profile=second).count("app (100)") == 1


def test_the_slow_rank_is_found_although_the_others_spin_in_mpi():
    for rank in range(4):
        forge = simple(BUILD, rank=rank)
        forge.time("main solve", 900 if rank == 2 else 300 + rank)
        forge.time("main libmpi.so!PMPI_Barrier libmpi.so!poll", 1 if rank == 2 else 610)
        forge.save(f"{rank}.rprof")
    files = sorted(Path().glob("*.rprof"))
    result = ringprof("report", "--view", "processes", *files)
    assert "4 ranks, CPU time outside MPI: least 300 ms, median 302 ms, most 900 ms in rank 2, " \
           "which stands out in solve" in result.stderr
    assert "2 901 ms 900 ms +198.0% host " + 20 * "█" in squeezed(result.stdout)
    ends = squeezed(ringprof("report", "--view", "processes", "-n", 2, *files).stdout)[-2:]
    assert [row.split()[0] for row in ends] == ["2", "0"]
    assert "3.rprof is rank 3 alone" in ringprof("report").stderr
    assert listing("--process", "rank:2", *files[1:], profile=files[0])["TOTAL"] == 901


def test_annotate_shows_the_source_and_finds_it_elsewhere():
    Path("moved").mkdir()
    Path("moved/app.c").write_text("".join(f"\tline {number}\x1b[2J\n" for number in range(1, 100)))
    forge = simple(BUILD)
    forge.time("main solve:10", 30)
    forge.time("main solve:60 solve:60 leaf:1", 10)
    forge.save()
    lines = squeezed(ringprof("annotate", "--source-dir", "moved", "solve", "out.rprof").stdout)
    assert lines[0] == "solve: self 30.0 ms, total 40.0 ms, of 40.0 ms (CPU time)"
    assert r"30.0 ms 75.0% 30.0 ms 75.0% 10 line 10\x1b[2J" in lines
    assert r"10.0 ms 25.0% 60 line 60\x1b[2J" in lines and "⋮" in lines and len(lines) < 25

    result = ringprof("annotate", "^sol", "out.rprof")
    assert "cannot read /src/app.c" in result.stderr and "10.0 ms 25.0% 60" in squeezed(result.stdout)
    Path("app.c").write_text("here\n" * 10)
    assert "the file of that name below this folder" in ringprof("annotate", "solve").stderr
    assert "-n all shows them" in ringprof("annotate", "-n", 1, "solve|leaf").stderr
    assert "no function with any CPU time matches" in ringprof("annotate", "nothing", status=1).stderr
    assert "no line information" in ringprof("annotate", "main", status=1).stderr


def test_summary_tells_the_run_the_hottest_code_and_what_to_try(full):
    lines = squeezed(view("summary", "--metric", "time"))
    assert lines[:2] == ["app (100) exited with status 0, 2 processes, 3 threads",
                         "wall 3.00 s, user 2.00 s, system 0 ms, peak memory 1.00 MiB (largest)"]
    assert "692 ms 60.3% solve app.c:20" in lines and "hottest path: main > solve (78.6%)" in lines
    assert "Note: a word from the collector" in lines and lines[-1].endswith("profile.html out.rprof")


def test_summary_of_every_mode_fits_one_screen_and_keeps_its_notes():
    forge = everything(BUILD)
    for name in "abc":
        forge.cost(f"_start main {name}", bytes=9, wall=MS, lock_wait=MS)
    forge.note("text", text="wraps " * 30)
    forge.save()
    shown = re.sub(r"\x1b\[\d+m", "", on_terminal("report", "--view", "summary"))
    assert sum((len(line) + 79) // 80 or 1 for line in shown.splitlines()) < 24
    for text in shown, view("summary"):
        assert len(text.splitlines()) < 24 and text.count("wraps") == 30
        assert re.findall(r"^([A-Z][\w ]+):.*\n .*%  (\w+)", text, re.M) == [
            ("CPU time", "solve"), ("Bytes allocated", "parse"), ("Wall time", "nap"),
            ("Time waited for locks", "solve"), ("Timers", "phase")]
    for whole in on_terminal("report", "--view", "summary", rows=50), view("summary", "-n", 3):
        assert whole.count("hottest path") == 4


def test_summary_prints_nothing_before_a_refusal():
    simple(BUILD).save()
    assert ringprof("report", "--view", "summary", "--metric", "peak", status=1).stdout == ""
