"""The leaks view."""

from pathlib import Path

import pytest
from forge import Forge, simple
from harness import BUILD, ringprof
from reading import squeezed, view


def leaking(*stacks):
    forge = simple(BUILD, "allocations")
    for index, stack in enumerate(stacks):
        forge.cost(stack, live=100 * (index + 1), live_blocks=index + 1)
    forge.save()


def test_leaks_are_listed_by_stack_largest_first():
    leaking("_start main:1 small:2", "_start main:3 load:4 large:5")
    assert squeezed(view("leaks")) == [
        "Not freed: 300 B in 3 blocks", "", "200 B in 2 blocks", "at large app.c:5", "from load app.c:4",
        "from main app.c:3", "", "100 B in 1 block", "at small app.c:2", "from main app.c:1"]
    assert squeezed(view("leaks", "-n", 1))[-1] == "100 B in 1 block: [other], from 1 more stack"


@pytest.mark.parametrize("ending, note, reason", [
    ("signal", None, "was killed by SIGKILL"), ("exec", None, "was replaced by exec"),
    ("quick", None, "ended by _exit"), ("running", None, "was still running"),
    ("exit", "paused", "was not recorded"), ("exit", "lost_events", "lost")])
def test_only_a_process_that_exited_and_was_seen_whole_leaks(ending, note, reason):
    forge = Forge(BUILD, "allocations")
    forge.thread(process=forge.process(ending=ending, status=9))
    forge.cost("main", live=5, live_blocks=1)
    if note:
        forge.note(note, 1)
    forge.save()
    assert view("leaks").startswith(f"Still live: 5 B in 1 block, as app (100) {reason}")


@pytest.mark.parametrize("frames, kept", [
    ("c!printf c!? c!_IO_doallocbuf c!_IO_file_doallocate", True), ("c!getdelim c!__uflow c!_IO_doallocbuf", True),
    ("c!setlocale c!? c!__strdup", True), ("c!? c!? c!strdup", True), ("c!pthread_create ld!_dl_allocate_tls", True),
    ("ld!? ld!? cxx!?", True), ("c!getaddrinfo c!?", True), ("cxx!_ZNSt8ios_base15sync_with_stdioEb", True),
    ("c!strdup", False), ("c!?", False), ("c!? c!?", False),
    ("c!asprintf c!?", False), ("c!getdelim", False), ("c!getaddrinfo", False),
    ("c!qsort_r compare", False), ("ld!? ld!? constructor", False), ("cxx!_ZNSs4_Rep9_S_createEmmRKSaIcE", False)])
def test_the_runtime_s_own_blocks_are_set_apart_without_its_private_names(frames, kept):
    modules = {"c!": "libc.so.6!", "ld!": "ld-linux-x86-64.so.2!", "cxx!": "libstdc++.so.6.0.30!"}
    for short, module in modules.items():
        frames = f" {frames}".replace(f" {short}", f" {module}")
    leaking(f"_start main {frames}")
    assert view("leaks").startswith("No leaks\n\nSet apart: 100 B" if kept else "Not freed: 100 B")
    assert view("leaks", "--raw").startswith("Not freed: 100 B")


@pytest.mark.parametrize("lines, left", [
    ("leak:load", 500), ("\ufeff# Known.\r\n\r\n  leak: ^lo*d$ \r\nrace:main\r\n", 500), ("leak:^oad", 600),
    ("leak:libfoo.so", 400), ("leak:Cache::get(int)", 300), ("leak:app.c", 0), ("leak:lo?d", 600),
    ("# Known.\rleak:load\r", 500)])
def test_suppressions_match_as_in_leak_sanitizer(lines, left):
    leaking("main load inner", "main libfoo.so!?", "main _ZN5Cache3getEi")
    Path("supp").write_text(lines)
    assert view("leaks", "--suppressions", "supp").startswith(f"Not freed: {left} B" if left else "No leaks")


def test_a_file_of_another_kind_is_not_taken_for_suppressions():
    leaking("main")
    Path("supp").write_text("# For Valgrind.\n{\n  Memcheck:Leak\n}\n")
    assert "supp:2: expected leak:PATTERN" in ringprof("report", "-vleaks", "--suppressions=supp", status=1).stderr
    assert "cannot open none" in ringprof("report", "--suppressions=none", status=1).stderr
    assert "Is a directory" in ringprof("report", "--suppressions=.", status=1).stderr
