"""the unwinder alone, from a signal and from a hook"""

import statistics
from collections.abc import Iterator

from ..measure import run, subject
from ..results import Options, Row, at_most, number


def rows(options: Options) -> Iterator[Row]:
    rounds = [dict(map(str.split, run([subject("unwinder")]).stdout.splitlines())) for _ in range(options.rounds)]
    ns = {name: statistics.median(float(times[name]) for times in rounds) for name in rounds[0]}
    yield at_most("a walk from a signal, 32 frames deep, cache warm", ns["signal"], 1000, "ns")
    yield Row("a walk from a hook, 32 frames deep", f"{number(ns['hook'])} ns")
    yield Row("the same in a coroutine", f"{number(ns['coroutine'])} ns")
    yield Row("the same 10,000 frames deep", f"{number(ns['recursion'])} ns")
    yield Row("starting the unwinder", f"{number(ns['start'] / 1e6)} ms")
