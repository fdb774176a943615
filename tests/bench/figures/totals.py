"""TOTAL against the kernel's CPU time, for short-lived processes and threads"""

from collections.abc import Iterator

from ..measure import SOURCE, Command, preloaded, run, subject, total
from ..results import Options, Row, within


def against_kernel(what: str, command: Command) -> Row:
    # Preloaded, so that the command's own CPU time holds neither the collector's nor that of `record`.
    kernel_ms = 1000 * run(command, preloaded("time")).own_cpu_s
    return within(f"TOTAL of {what} against the kernel's CPU time", total("time"), kernel_ms, 5, "ms")


def rows(options: Options) -> Iterator[Row]:
    yield against_kernel("1,000 threads of 0.5 ms", [subject("starts"), "spin", 1000])
    run(["cmake", "-S", SOURCE, "-B", "build", "-G", "Unix Makefiles", "-DBUILD_TESTING=OFF"])
    yield against_kernel("`make -j2` on ringprof", ["make", "-C", "build", "-j2"])
