"""The reading commands on real recordings."""

import re
import subprocess
from pathlib import Path

from exports.readers import page_document
from harness import RINGPROF, SUBJECTS, folded, listing, preload, record, ringprof
from reading import view


def test_record_ends_with_a_summary_whose_next_commands_work():
    summary = ringprof("record", "-m", "time,allocations", "-o", "it's here.rprof", SUBJECTS / "steps", 150).stderr
    assert re.search(r"%  solve +\S*steps.c:\d+\n", summary) and "hottest path: main > solve" in summary
    commands = re.findall(r"^(?:Next:)? +ringprof (.*)", summary, re.M)
    outputs = [subprocess.check_output(f"'{RINGPROF}' {command}", shell=True, text=True) for command in commands]
    assert re.search(r"% +\d+ +STEPS\(millions", outputs[0]) and "solve" in str(page_document(Path("profile.html")))


def test_report_right_after_a_bare_preload_sees_the_whole_run():
    preload(SUBJECTS / "steps", 60)
    result = ringprof("report")
    assert "solve" in result.stdout and not re.search("cut short|still being", result.stderr)


def test_a_running_recording_is_read_as_far_as_it_goes():
    command = [RINGPROF, "record", "-q", "-o", "out.rprof", "sh", "-c", f"{SUBJECTS}/steps 60; echo; read line"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        result = ringprof("report")
    assert "solve" in result.stdout and "still being recorded" in result.stderr


def test_a_clean_program_has_no_leaks_and_a_leaky_one_has_only_its_own():
    record(SUBJECTS / "tidy", mode="allocations")
    assert view("leaks").startswith("No leaks\n\nSet apart: ")
    record(SUBJECTS / "tidy", "leak", mode="allocations")
    assert set(re.findall(r"^ +at +(\S+)", view("leaks", "-n", "all"), re.M)) == {
        f"leak_{name}" for name in "malloc new strdup fopen opendir realpath iconv".split()}


def test_exact_counts_make_the_gate_repeatable():
    for name, arguments in {"base": [], "same": [], "more": ["leak"]}.items():
        record(SUBJECTS / "tidy", *arguments, mode="allocations", output=name)
    ringprof("diff", "--metric", "calls", "--fail-above", "0%", "base", "same")
    assert "most of all in leak_" in ringprof("diff", "-mcalls", "--fail-above=1%", "base", "more", status=1).stderr


def test_ranks_write_their_own_files_and_merge():
    for rank, millions in enumerate([5, 5, 100]):
        ringprof("record", "-q", SUBJECTS / "steps", millions, env={"OMPI_COMM_WORLD_RANK": str(rank)})
    assert "in rank 2, which stands out in solve" in ringprof("report", *Path().glob("*.rprof")).stderr


def test_ranks_that_share_an_output_name_do_not_replace_each_other():
    for rank, output in enumerate(["job.rprof", "job.rprof", "plain"]):
        record("true", output=output, env={"OMPI_COMM_WORLD_RANK": str(rank)})
    assert sorted(path.name for path in Path().iterdir()) == ["job.rank0.rprof", "job.rank1.rprof", "plain.rank2"]


def test_every_metric_of_a_process_tree_has_one_total():
    record("sh", "-c", f"{SUBJECTS}/tidy leak | sort; {SUBJECTS}/steps 5", mode="time,allocations")
    for metric in "time", "bytes", "calls", "peak", "resident", "live", "temporary":
        assert listing("--metric", metric)["TOTAL"] == sum(folded("--metric", metric).values()) > 0
    assert {"sh", "tidy", "sort", "steps"} <= set(re.findall(r"(\w+) \(\d+\)", view("processes")))
