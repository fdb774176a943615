"""The promises hold on older kernels, as old_kernel.c imitates them, and under gVisor."""

import re
import shutil
from pathlib import Path

import pytest
from harness import (LIBRARY, RINGPROF, SUBJECTS, WITH_ASAN, folded, listing, parse_listings, record, ringprof, run,
                     under)
from kernels.features import needs_kernel_samples
from pytest import approx
from undisturbed.recordings import finished_notes, need

SCENES = SUBJECTS / "kernel_scenes"
OLD_KERNEL = SUBJECTS / "old_kernel"
VERSIONS = pytest.mark.parametrize("version", ["3.10", "4.18"])
OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
IDLE = {"LD_PRELOAD": str(LIBRARY), "RINGPROF_MODE": ""}

pytestmark = pytest.mark.usefixtures("no_leak_check")


def recorder(mode="time", *flags):
    return [RINGPROF, "record", "-q", "-m", mode, "-o", "out.rprof", *flags]


def preloader(mode="time"):
    return ["env", f"LD_PRELOAD={LIBRARY}", f"RINGPROF_MODE={mode}", "RINGPROF_OUTPUT=out.rprof"]


def after(script, *command, **options):
    """Runs a command on 3.10, with mounts that the script has changed."""
    need(*OWN_MOUNTS, "sh", "-ec", script)
    return run(OLD_KERNEL, "3.10", *OWN_MOUNTS, "sh", "-ec", f'{script}; exec "$@"', "-", *command, **options)


def share_from_inside_reads(*launcher, clock="thread", **options):
    """Of the signals. One that is raised inside a call arrives at the instruction after it."""
    run(*launcher, *recorder("time", "--clock", clock), "strace", "-i", "-o", "trace", "-e", "read", SCENES, "calls",
        **options)
    trace = Path("trace").read_text()
    after_read = re.findall(r"^\[(\w+)\] read", trace, re.M)[-1]
    return trace.count(f"[{after_read}] --- SIGPROF") / trace.count("--- SIGPROF")


@VERSIONS
def test_no_timer_fires_inside_a_system_call(version):
    """On a real old kernel, one that did would also fail the subject."""
    assert share_from_inside_reads(OLD_KERNEL, version) < 0.1


def test_nor_under_a_tracer_on_any_kernel():
    assert share_from_inside_reads() < 0.1
    assert "under a tracer" in finished_notes()


def test_the_process_clock_does_fire_there():
    """And so may fail the subject. It shows that the two tests above can fail."""
    assert share_from_inside_reads(clock="process", status=None) > 0.1


@VERSIONS
def test_time_in_the_kernel_is_kept_apart(version):
    run(OLD_KERNEL, version, *recorder(), SCENES, "calls")
    stacks = folded()
    # On a busy machine some time dodges the ticks, and goes to the function that reads its clock.
    assert under(stacks, "[kernel]") + under(stacks, "call_kernel") == approx(400, rel=0.2)
    assert under(stacks, "[kernel]") > under(stacks, "call_kernel")
    assert under(stacks, "compute") == approx(300, rel=0.2)
    assert sum(stacks.values()) == approx(710, rel=0.05)
    assert "under [kernel]" in finished_notes()


def test_the_process_clock_still_samples_system_calls():
    run(OLD_KERNEL, "4.18", *recorder("time", "--clock", "process"), "dd", "if=/dev/zero", "of=/dev/null", "bs=1M",
        "count=5000")
    assert "[kernel]" not in listing() and under(folded(), "read") > 0


def test_the_report_says_why_there_is_no_perf_clock():
    run(OLD_KERNEL, "4.18", *recorder("time", "-F", 10000), SCENES, "calls")
    assert re.search("would outlive an exec|filter forbids perf", finished_notes())


@needs_kernel_samples
def test_a_kernel_with_the_later_timers_added_is_sampled_in_full():
    after("mount -t tmpfs none /boot; echo CONFIG_POSIX_CPU_TIMERS_TASK_WORK=y > /boot/config-$(uname -r)",
          *recorder(), SCENES, "calls")
    assert under(folded(), "call_kernel") == approx(400, rel=0.2)


def test_time_is_refused_on_old_tickless_processors():
    tickless = "mount -t tmpfs none /sys/devices/system/cpu; echo 1-3 > /sys/devices/system/cpu/nohz_full"
    assert "nohz_full" in after(tickless, *recorder(), "true", status=125).stderr
    assert "runs unprofiled" in after(tickless, *preloader(), "true").stderr
    said = after(tickless, "env", *map("=".join, IDLE.items()), SUBJECTS / "inside_scopes", "time", "once").stderr
    assert "EINTR" in said and "returned" in said
    after(tickless, *recorder("allocations"), SCENES, "forks")
    assert under(folded(), "in_parent") == 500_000


@VERSIONS
@pytest.mark.parametrize("start", [recorder, preloader])
def test_the_child_of_any_fork_has_rings_of_its_own(version, start):
    run(OLD_KERNEL, version, *start("time,allocations"), SCENES, "forks")
    finished_notes()
    allocated = folded("--metric", "bytes")
    assert (under(allocated, "in_parent"), under(allocated, "in_child")) == (500_000, 28_000)
    assert under(folded("--metric", "time"), "in_child") == approx(200, rel=0.25)
    processes = ringprof("report", "--view", "processes", "--metric", "bytes", "out.rprof").stdout
    assert processes.count("6.84 KiB") == 4


def test_hooks_with_nothing_to_do_make_no_system_call():
    run(OLD_KERNEL, "3.10", *recorder(), "strace", "-f", "-o", "trace", "-e", "getpid", SCENES, "forks")
    assert 0 < Path("trace").read_text().count("getpid(") < 500


@VERSIONS
def test_ends_are_seen_without_pidfds(version):
    run(OLD_KERNEL, version, *recorder("wall"), SCENES, "ends", status=137)
    report = ringprof("report", "--view", "processes", "out.rprof")
    assert "SIGTERM" in report.stdout and "SIGKILL" in report.stdout and "still being" not in report.stderr


@pytest.mark.skipif(WITH_ASAN, reason="AddressSanitizer itself needs more")
def test_an_end_is_seen_with_no_descriptor_to_spare():
    for limit in range(12, 17):
        run(OLD_KERNEL, "3.10", "prlimit", f"--nofile={limit}", *recorder("time,allocations"), SCENES, "forks",
            timeout=30)


def test_scopes_do_without_memfds():
    said = run(OLD_KERNEL, "3.10", SUBJECTS / "inside_scopes", "allocations", "once", env=IDLE).stderr
    assert parse_listings(said.replace("returned", ""))["profile_allocations:"]["in_call"] == 1000


@pytest.mark.parametrize("options, note", [("size=5m", "shared memory or address space was short"),
                                           ("size=64k", "No space left"), ("ro", None)])
def test_shared_memory_never_outgrows_its_file_system(options, note):
    after(f"mount -t tmpfs -o {options} none /dev/shm", *recorder("allocations"), "sh", "-c",
          'for i in 1 2 3 4 5 6; do "$0" forks & done; wait', SCENES)
    assert note in finished_notes() if note else under(folded(), "in_parent") == 3_000_000


def test_a_signal_of_ours_that_the_kernel_could_not_queue_is_still_ours():
    record(SCENES, "no_queue")


@pytest.mark.skipif(WITH_ASAN or not shutil.which("runsc"), reason="needs gVisor, and no sanitizer")
def test_gvisor_records_allocations_and_refuses_time():
    gvisor = ["runsc", "--rootless", "--network=none", f"--root={Path.cwd()}/state", "do"]
    need(*gvisor, "true")
    script = '"$0" record -o /tmp/p true; "$0" record -q -m allocations -o /tmp/p "$1" forks; "$0" report /tmp/p'
    result = run(*gvisor, "sh", "-c", script, RINGPROF, SCENES)
    assert "cannot sample time" in result.stderr and "profiled" not in result.stderr
    assert parse_listings(result.stdout)["profile_allocations:"]["allocate"] == 528_000
    said = run(*gvisor, "env", *map("=".join, IDLE.items()), SUBJECTS / "inside_scopes", "allocations", "once").stderr
    assert "1000 in_call" in said
