"""The HTML page in headless browsers, on large profiles"""

import random
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from page.browser import Browser
from page.chromium import Chromium, find_chromium
from page.firefox import Firefox, find_firefox
from report.forge import COLUMNS, COSTS, MS, Forge

from ..measure import BUILD, RINGPROF, Failure, run
from ..results import Options, Row, at_most, number
from .reports import large_profile, random_stacks

ROW_PIXELS = 19
RANKS = 500

# From the event to the end of the next frame, by the page's own clock: driving a browser has delays of its own.
STOPWATCH = """window.slowest = 0;
for (const kind of ['click', 'pointerup', 'keydown', 'input', 'change', 'popstate'])
    addEventListener(kind, ({ timeStamp: start }) => {
        requestAnimationFrame(() => setTimeout(() => slowest = Math.max(slowest, performance.now() - start)));
    }, true);"""


def merged_profiles() -> list[str]:
    """The same 10,000 stacks in each, with costs that differ to the nanosecond."""
    chance = random.Random(2)
    stacks = Forge(BUILD)
    leaves = random_stacks(stacks, 10_000, chance)
    for rank in range(RANKS):
        forge = Forge(BUILD, rank=rank, start=2**60 + rank)
        forge.numbers += stacks.numbers[1:]
        forge.thread(tid=100 + rank, process=forge.process(pid=100 + rank, end=10_000 * MS), main=True)
        for first in range(0, len(leaves), 1000):
            forge.slice()
            forge.put(COSTS, 1, 0, 0, COLUMNS.index("time"),
                      [(node, chance.randrange(MS, 3 * MS)) for node in leaves[first:first + 1000]])
        forge.save(f"rank{rank}.rprof")
    return [f"rank{rank}.rprof" for rank in range(RANKS)]


def visit(browser: Browser) -> dict[str, float]:
    """Milliseconds."""
    start = time.perf_counter()
    browser.open("large.html")
    times = {"open": 1000 * (time.perf_counter() - start)}
    browser.evaluate(STOPWATCH)
    actions: dict[str, Callable[[], object]] = {
        "zoom in": lambda: browser.click("#boxes", 0.0005, 1.5 * ROW_PIXELS),
        "zoom further": lambda: browser.click("#boxes", 0.0005, 3.5 * ROW_PIXELS),
        "zoom out": lambda: browser.click("#zoom"),
        "invert": lambda: browser.click("#inverted"),
        "search": lambda: browser.press("/", "7"),
        "next match": lambda: browser.press("Enter"),
        "end the search": lambda: browser.press("Escape"),
        "turn upright": lambda: browser.click("#upright"),
        "search upright": lambda: browser.press("/", "1"),
        "range": lambda: browser.drag(browser.place("#lanes", 0.1), browser.place("#lanes", 0.9)),
        "thread": lambda: browser.choose("thread", browser.options("thread")[-1]),
        "back": lambda: browser.go(-1),
        "details": lambda: browser.click("td.name"),
    }
    for name, action in actions.items():
        address = browser.evaluate("slowest = 0, location.hash")
        action()
        times[name] = browser.evaluate("new Promise(done => setTimeout(() => done(slowest), 50))")
        if browser.problems or browser.evaluate("location.hash") == address:
            raise Failure(f"{name} did not work in the page: {browser.problems}")
    return times


def page_rows(what: str, profiles: list[str], options: Options) -> Iterator[Row]:
    wall_s = run([RINGPROF, "export", "-f", "html", "-o", "large.html", *profiles]).wall_s
    yield at_most(f"{what}: size", Path("large.html").stat().st_size / 1e6, 10, "MB", f"made in {number(wall_s)} s")
    for maker in [Chromium, Firefox] if find_firefox() else [Chromium]:
        browser: Browser = maker()
        try:
            visits = [visit(browser) for _ in range(options.rounds)]
        finally:
            browser.close()
        times = {step: statistics.median(each[step] for each in visits) for step in visits[0]}
        yield at_most(f"{what}, {maker.__name__}: open", times.pop("open") / 1000, 2, "s")
        yield at_most(f"{what}, {maker.__name__}: slowest action", max(times.values()), 100, "ms",
                      ", ".join(f"{step} {ms:.0f}" for step, ms in times.items()))


def rows(options: Options) -> Iterator[Row]:
    if not find_chromium():
        raise Failure("chromium is not installed")
    large_profile("large.rprof", 1_000_000, 1_000_000)
    yield from page_rows("page of a million stacks", ["large.rprof"], options)
    yield from page_rows(f"page of {RANKS} profiles of 10,000 stacks", merged_profiles(), options)
