"""Prints the usual length of an interruption in nanoseconds, under 45 frames of functions, generators and C."""

import statistics
from collections.abc import Iterator
from time import perf_counter_ns


def listen() -> float:
    gaps, last = [], perf_counter_ns()
    for _ in range(8_000_000):
        now = perf_counter_ns()
        if now - last > 3000:
            gaps.append(now - last)
        last = now
    return statistics.median(gaps)


def produce(depth: int) -> Iterator[float]:
    yield relay(depth)


def relay(depth: int) -> float:
    return max(map(consume, [depth - 1]))


def consume(depth: int) -> float:
    return sum(produce(depth)) if depth else listen()


print(consume(15))
