"""what sampled recording takes from redis-server's throughput"""

import statistics
from collections.abc import Iterator

from ..measure import recorded
from ..redis import SAMPLED, requests_per_second, server
from ..results import Options, Row, at_most, number

REQUESTS = 5000
TURNS = 20


def rows(options: Options) -> Iterator[Row]:
    with server() as (bare, _), server(lambda command: recorded(command, *SAMPLED)) as (profiled, _):
        turns = [{port: requests_per_second(port, REQUESTS) for port in sorted((bare, profiled), reverse=turn % 2 == 1)}
                 for turn in range(TURNS * options.rounds)]
    loss = 100 * (1 - statistics.median(turn[profiled] / turn[bare] for turn in turns))
    yield at_most("redis-server's lost requests a second, `time,allocations` sampled at 512k", loss, 3, "%",
                  f"of {number(statistics.median(turn[bare] for turn in turns))}")
