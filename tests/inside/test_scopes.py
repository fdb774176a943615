"""Profiles of one call, with and without a recording of the whole run."""

import platform
import re
from pathlib import Path

import pytest
from harness import BUILD, LIBRARY, SUBJECTS, listing, parse_listings, preload, record, ringprof, run

SCOPES = SUBJECTS / "inside_scopes"
IDLE = {"LD_PRELOAD": str(LIBRARY), "RINGPROF_MODE": ""}
IN_CALL = "profile_allocations:\n        1000 in_call\n        1000 TOTAL\n"
COUNTER = """#include <ringprof_monitor.h>
static int count;
void *monitor_initialize(void) { return NULL; }
enum ringprof_next monitor_filter(const struct ringprof_event *event, void *unused)
{ count += event->kind == RINGPROF_EVENT_ALLOC; return RINGPROF_CONTINUE; }
void monitor_post_process(void *unused, FILE *result) { fprintf(result, "%d\\n", count); }"""


def listings(text):
    return parse_listings("\n".join(re.findall(r"^(?:profile_| +\d).*", text, re.M)))


def scope(mode, case):
    return run(SCOPES, mode, case, env=IDLE)


def check_time(rows, *names):
    """Each function used 250 ms of CPU time. A tick or two at either end may be missed, or fall elsewhere."""
    assert rows["TOTAL"] == pytest.approx(250 * len(names), rel=0.08)
    assert {name: rows.get(name) for name in names} == {name: pytest.approx(250, rel=0.12) for name in names}
    assert {name for name in rows if name.startswith("in_")} == set(names) and not {"before", "after"} & set(rows)


def test_allocations_are_exact_and_printed_before_the_call_returns():
    assert scope("allocations", "once").stderr == IN_CALL + "returned\n"
    assert not list(Path().iterdir())


def test_time_lists_only_the_call():
    check_time(listings(scope("time", "once").stderr)["profile_time:"], "in_call")


def test_time_covers_threads_from_before_and_leaves_nothing_behind():
    check_time(listings(scope("time", "old_thread").stderr)["profile_time:"], "in_call", "in_worker")


def test_time_covers_new_threads():
    check_time(listings(scope("time", "new_thread").stderr)["profile_time:"], "in_worker")


def test_time_thread_is_the_calling_thread_alone():
    [(heading, rows)] = listings(scope("time_thread", "old_thread").stderr).items()
    assert re.fullmatch(r"profile_time_thread: inside_scopes \(\d+\)", heading)
    check_time(rows, "in_call")


def test_a_thread_that_blocks_signals_gets_none_and_is_unsampled():
    rows = listings(scope("time", "deaf_thread").stderr)["profile_time:"]
    assert rows["[unsampled]"] >= 200 and rows["TOTAL"] == pytest.approx(500, rel=0.1)


def test_allocations_cover_threads_from_before():
    assert listings(scope("allocations", "old_thread").stderr) == {
        "profile_allocations:": {"in_worker": 70, "in_call": 1000, "TOTAL": 1070}}


@pytest.mark.parametrize("mode, row", [("wall", "pthread_mutex_lock"), ("locks", "in_wait")])
def test_waiting_is_listed(mode, row):
    assert listings(scope(mode, "waits").stderr)[f"profile_{mode}:"][row] >= 50


def test_timers_are_shown_as_a_tree():
    for mode in "timers", "timers,allocations":
        text = scope(mode, "once").stderr
        assert re.findall(r"%\)  (\w+)$", text, re.M) == ["in_call", "Rest", "Total"]
        assert (IN_CALL in text) == ("allocations" in mode)


def test_each_of_many_scopes_has_its_own_costs():
    assert re.findall(r"(\d+) TOTAL", scope("allocations", "often").stderr) == [str(500 * i) for i in range(1, 11)]


def test_scopes_come_and_go_among_busy_threads():
    assert scope("time,allocations,timers,wall,locks", "crowd").stderr.count(" 500 in_brief\n") == 10


def test_a_thread_that_is_suspended_in_a_hook_takes_nothing_from_the_listing():
    assert scope("allocations", "hogs").stderr.count(" 500 in_brief\n") == 15


def test_the_messages_are_word_for_word():
    result = scope("", "messages")
    assert result.stdout == 'Bad profiling mode: "x"\nProfiling is currently active\n'
    assert result.stderr == "profile_allocations:\n         500 in_brief\n         500 TOTAL\n"


def test_an_exception_ends_the_profile():
    assert re.fullmatch(r"(profile_allocations:\n +1\d\d\d in_thrower\n +\d+ TOTAL\ncaught\n){2}",
                        run(SUBJECTS / "inside_thrower", env=IDLE).stderr)


@pytest.mark.parametrize("case", ["exits", "thread_exits"])
def test_an_exit_ends_the_profile(case):
    assert "500 in_brief" in scope("allocations", case).stderr


def test_a_forks_child_has_scopes_of_its_own():
    assert re.findall(r"\d+ in_\w+", scope("allocations", "forks").stderr) == [
        "1000 in_call", "1000 in_call", "500 in_brief"]


def test_without_the_library_the_function_is_just_called():
    assert run(SCOPES, "time", "once").stderr == "returned\n"


def test_the_file_of_the_whole_run_is_as_it_would_have_been():
    check_time(listings(record(SCOPES, "time", "once", mode="allocations").stderr)["profile_time:"], "in_call")
    assert parse_listings(ringprof("report", "out.rprof").stdout) == {
        "profile_allocations:": {"before": 10, "after": 30, "in_call": 1000, "TOTAL": 1040}}

    assert preload(SCOPES, "allocations", "once", mode="time").stderr == IN_CALL + "returned\n"
    [rows] = parse_listings(ringprof("report", "out.rprof").stdout).values()
    assert {"before", "in_call", "after"} <= set(rows)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="wrappers are known only by name")
@pytest.mark.parametrize("mode", ["time", "locks", ""])
def test_wrappers_are_found_in_code_that_was_named_for_another_mode(mode):
    Path("app.c").write_text("""#include <ringprof.h>
        #include <stdlib.h>
        #include <time.h>
        #define APART __attribute__((noinline))
        void *volatile kept;
        volatile size_t size = 100;
        APART void *inner(size_t n) { void *block = malloc(n); if (!block) abort(); return block; }
        APART void *outer(size_t n) { return inner(n + 1); }
        APART void user(void *unused) { kept = outer(size); free(kept); }
        void spin(void *unused) { for (int i = 0; i % 9999 || clock() < CLOCKS_PER_SEC / 5; i++) user(0); }
        int main(void) { ringprof_profile("time", spin, 0); return ringprof_profile("allocations", user, 0); }""")
    run("cc", "-O2", "-I", BUILD / "include", "app.c", "-ldl", "-o", "app")
    result = record("./app", mode=mode) if mode else run("./app", env=IDLE)
    assert listings(result.stderr)["profile_allocations:"] == {"user": 101, "TOTAL": 101}


def test_a_scope_adds_nothing_to_a_paused_recording():
    assert IN_CALL in record(SCOPES, "allocations", "once", mode="allocations", flags=["--paused"]).stderr
    assert listing() == {}


@pytest.mark.parametrize("flags", [["-m", "time"], ["-m", "allocations", "--paused"]])
def test_a_scope_adds_nothing_to_a_monitors_result(flags):
    Path("count.c").write_text(COUNTER)
    result = ringprof("collect", "count.c", *flags, SCOPES, "allocations", "once")
    assert IN_CALL in result.stderr and result.stdout == "0\n"


def test_another_threads_scope_is_sampled_whatever_the_clock():
    text = record(SCOPES, "time", "new_thread", mode="locks", flags=["--clock", "process"]).stderr
    check_time(listings(text)["profile_time:"], "in_worker")


def test_a_scope_does_not_wait_for_a_library_that_is_being_loaded():
    Path("plugin.c").write_text("void in_thread(void); __attribute__((constructor)) void begin(void) { in_thread(); }")
    Path("host.c").write_text("""#include <dlfcn.h>
        #include <pthread.h>
        #include <ringprof.h>
        static void *scope(void *mode) { ringprof_start(mode); ringprof_stop(); return 0; }
        void in_thread(void) { pthread_t id; pthread_create(&id, 0, scope, "allocations"); pthread_join(id, 0); }
        int main(void) { scope("time"); return !dlopen("./plugin.so", RTLD_NOW); }""")
    run("cc", "-shared", "-fPIC", "plugin.c", "-o", "plugin.so")
    run("cc", "-rdynamic", "-pthread", "-I", BUILD / "include", "host.c", "-ldl", "-o", "host")
    assert "not profiled" not in run("./host", env=IDLE, timeout=60).stderr
