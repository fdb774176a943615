"""The rotated files of one recording are one run."""

from pathlib import Path

import pytest
from forge import MS, NODE, Forge
from harness import BUILD, record, ringprof

SECOND = 1000 * MS


def part(index, **recording):
    forge = Forge(BUILD, "time,allocations", begin=index * SECOND, **recording)
    forge.slice()
    return forge


def report(*arguments):
    result = ringprof("report", *arguments)
    return result.stdout + result.stderr


def test_one_failure_is_said_once_and_a_missing_file_is_named():
    record("sh", "-c", "until [ -e out.*.000006.rprof ]; do sleep 0.05; done; exit 3", flags=["--rotate", "100ms"],
           status=3)
    files = [*sorted(Path().glob("out.*.rprof")), Path("out.rprof")]
    for order in files, files[::-1]:
        said = report(*order)
        assert said.count("exited with status 3") == 1 and "more programs" not in said and "missing" not in said
    assert f"a file is missing between {files[1]} and {files[3]}" in report(*files[:2], *files[3:])
    assert "missing" not in report(*files[2:])


@pytest.mark.parametrize("order", ["012", "210", "201"])
def test_the_latest_file_has_the_last_word_in_any_order(order):
    first, second, third = part(0, rank=2), part(1, rank=2), part(2, rank=2)
    first.process("sh", ending="running", threads=1)
    second.process("sh", ending="exec", end=1500 * MS, threads=1)
    for forge, name, threads in (second, "app", 3), (third, "renamed", 5):
        process = forge.process(name, start=1500 * MS, end=forge.now, threads=threads,
                                **({"status": 3} if forge is third else {"ending": "running"}))
        forge.time("main", 500, forge.thread(name, process=process, main=True))
    for index, forge in enumerate([first, second, third]):
        forge.save(str(index))
    assert report("--view", "summary", *order).startswith("renamed (100) exited with status 3, 3 files, 5 threads\n")
    threads = report("--view", "threads", "-m", "time", *order)
    assert threads.count("renamed (100)") == 2 and "app" not in threads


def test_a_child_that_outlives_the_program_is_not_taken_for_it():
    first, second = part(0), part(1)
    first.process()
    first.process("child", 101, 1, "running")
    second.process("child", 101, status=1, end=2 * SECOND)
    assert "exited" not in report(second.save("1"), first.save("0"))


def test_pauses_add_up_over_files_but_not_over_ranks():
    for rank, index in (0, 0), (0, 1), (1, 0), (1, 1):
        forge = part(index, rank=rank)
        forge.note("paused", 300 * MS)
        forge.save(f"{rank}{index}")
    assert "paused for 600 ms" in report("00", "10", "01", "11")


def test_blocks_are_not_called_unfreed_if_their_frees_may_be_in_a_missing_file():
    for index, ending in enumerate(["running", "running", "exit"]):
        forge = part(index)
        forge.thread(process=forge.process(ending=ending, end=forge.now))
        forge.cost("main", live=[100, -100, 7][index], live_blocks=[1, -1, 1][index])
        forge.save(str(index))
    assert report("--view", "leaks", *"012").startswith("Not freed: 7 B")
    assert report("--view", "leaks", *"02").startswith("Still live: 107 B")


def test_a_block_is_freed_though_its_file_defined_the_stack_twice():
    first, second = part(0), part(1)
    for forge in first, second:
        forge.thread("app", process=forge.process(), main=True)
    first.stack("main keep")
    first.known = {key: value for key, value in first.known.items() if key[0] != NODE}
    first.cost("main keep", live=777)
    first.cost("main other", live=5)
    second.cost("main keep", live=-777)
    said = report("--metric", "live", first.save("0"), second.save("1"))
    assert "5 other" in said and "keep" not in said
