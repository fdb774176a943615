"""the collector's memory with 50 million live blocks (needs 4 GB)"""

from collections.abc import Iterator

from ..measure import Failure, recorded, run, subject, total
from ..results import Options, Row, at_most, size

BLOCKS = 50_000_000


def rows(options: Options) -> Iterator[Row]:
    cost = run(recorded([subject("blocks"), "keep", BLOCKS], "allocations"), watch_memory=True)
    if total("calls") < BLOCKS:
        raise Failure(f"only {total('calls')} of {BLOCKS} allocations were recorded")
    peak = cost.peak_bytes_by_name["ringprof-collector"[:15]]
    yield at_most("the collector's peak memory for each of 50 million live blocks", peak / BLOCKS, 40, "bytes",
                  f"{size(peak)}, {cost.wall_s:.1f} s")
