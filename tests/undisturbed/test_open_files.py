"""The collector keeps a program's file open for as long as it may have to name code in it, and no longer."""

import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from harness import folded, record, under
from recordings import PROCESSES, finished_notes, need, recording, session_of, wait_for


@pytest.mark.parametrize("mode", ["time", "wall"])
def test_file_system_can_be_unmounted_after_its_program_has_run(mode):
    unshare = ["unshare", "--map-root-user", "--mount"]
    Path("disk").mkdir()
    need(*unshare, "mount", "-t", "tmpfs", "none", "disk")
    script = 'mount -t tmpfs none disk && cp "$0" /bin/sleep disk && disk/sleep 0.1 && "disk/$1" just_marker'
    record(*unshare, "sh", "-c", script + " && umount disk", PROCESSES, PROCESSES.name, mode=mode)
    finished_notes()
    assert under(folded(), "marker") > 0


def open_files(pid):
    names = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            names.add(link.readlink().name)
    return names


def test_unused_program_is_closed_and_opened_again_when_it_is_next_run():
    shutil.copy(shutil.which("sort"), "tool")
    script = "echo | ./tool; echo $$; read line; ./tool"
    with recording("sh", "-c", script, mode="allocations") as process:
        process.stdout.readline()
        collector = session_of(int(process.stdout.readline()))[1]
        wait_for(lambda: "tool" in open_files(collector))
        wait_for(lambda: "tool" not in open_files(collector))
        assert any(name.startswith(("libc.so", "libc-2.")) for name in open_files(collector))
        print(file=process.stdin, flush=True)
        wait_for(lambda: "tool" in open_files(collector))
