"""The same unwinder in the collector, on the stacks of blocked threads."""

import pytest

from harness import RINGPROF, SUBJECTS, folded, run

BLOCKED = SUBJECTS / "unwind_blocked"


@pytest.mark.parametrize("prefix", [[], [BLOCKED]], ids=["plain", "mincore_kills"])
def test_odd_frames_have_their_callers(prefix):
    run(*prefix, RINGPROF, "record", "-q", "-m", "wall", "-o", "out.rprof", "--", BLOCKED)
    stacks = folded("--raw")
    for name in "in_huge_frame", "in_realigned_frame":
        stack = max((stack for stack in stacks if name in stack), key=stacks.get)
        assert stack[0] == "_start" and stack[stack.index(name) - 1] == "main"
        assert "sleep" in [name for name in stack if "libc.so.6+0x" not in name][-1]
