"""How the summary counts threads, and groups those that do the same."""

import re

import pytest
from forge import MS, Forge, simple
from harness import BUILD, SUBJECTS, folded, record, under
from reading import view


def teams(*flags):
    """{who: hottest path}"""
    return dict(re.findall(r"^  (\S.*): .* blocked\n +hottest path: (.*)", view("summary", *flags), re.M))


@pytest.mark.parametrize("naming, idle, busy", [("unnamed", "await_job", "serve"), ("named", "spare", "request")])
def test_each_pool_has_its_own_path_and_no_wait_is_left_out(naming, idle, busy):
    record(SUBJECTS / "report_teams", naming, mode="wall")
    assert under(folded(), "query_database") > 0.9 * 12 * 4 * 180
    found = teams()
    assert "await_job" in found[f"40 threads like `{idle}`"]
    assert "query_database" in found[f"12 threads like `{busy}`"]
    assert len(found) == 4 and any("crunch" in path for path in found.values())


def test_many_idle_pools_do_not_push_out_the_threads_that_matter():
    forge = simple(BUILD, "wall")
    forge.cost("main ask", wall=900 * MS, blocked=900 * MS)
    forge.cost("start solve", forge.thread("app", 101), wall=500 * MS)
    for tid in range(200, 232):
        forge.cost(f"start pool{tid % 8} wait", forge.thread("app", tid), wall=1000 * MS, blocked=1000 * MS)
    forge.save()
    assert list(teams().items())[:3] == [("4 threads like `pool0`", "start > pool0 > wait (100.0%)"),
                                         ("thread app (101)", "start > solve (100.0%)"),
                                         ("thread app (100)", "main > ask (100.0%)")]
    assert "and 20 more" in view("summary") and len(teams("-n", "all")) == 10


def test_a_path_begins_at_the_threads_function_in_a_stripped_libc():
    forge = simple(BUILD, "wall")
    forge.cost("main ask", wall=900 * MS)
    for tid in 200, 201:
        forge.cost("libc.so.6!__clone libc.so.6!? serve read", forge.thread("app", tid), wall=1000 * MS)
    forge.save()
    assert teams()["2 threads like `serve`"] == "serve > read (100.0%)"


def test_threads_that_divide_their_time_alike_are_one_group_whichever_part_is_larger():
    forge = simple(BUILD, "wall")
    for tid in range(200, 210):
        thread = forge.thread(f"worker/{tid}", tid)
        forge.cost("serve read", thread, wall=(450 + tid % 2 * 100) * MS)
        forge.cost("serve write", thread, wall=500 * MS)
    forge.save()
    assert list(teams()) == ["10 threads like `worker`"]


@pytest.mark.parametrize("started, flags, said", [(0, [], "2 threads"), (3001, [], "3,001 threads"),
                                                  (3001, ["--thread", "*"], "2 threads")])
def test_threads_without_a_cost_count_and_the_rest_of_a_process_does_not(started, flags, said):
    forge = Forge(BUILD)
    forge.process(threads=started)
    for name, tid in ("app", 100), ("worker", 101), ("[other]", 0):
        forge.time("main", 100, forge.thread(name, tid))
    forge.save()
    assert view("summary", *flags).splitlines()[0].endswith(f"status 0, {said}")


def test_processes_that_do_the_same_go_by_their_name():
    record("sh", "-c", "for i in 1 2 3; do sleep 0.5 & done; wait", mode="wall")
    assert "nanosleep" in teams()["3 threads like `sleep`"]
