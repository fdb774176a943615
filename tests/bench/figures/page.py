"""The HTML page in headless Chromium, on a large profile"""

import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from page.browser import Browser, find_chromium

from ..measure import RINGPROF, Failure, run
from ..results import Options, Row, at_most, number, size
from .reports import large_profile

ROW_PIXELS = 19


def ms_of(action: Callable[[], object]) -> float:
    """Each action returns once the page has been painted."""
    start = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - start)


def zoom_ms(browser: Browser) -> float:
    """The slowest of three steps in, and the step back out."""
    times = [ms_of(lambda: browser.click("#boxes", 0.0005, (depth + 0.5) * ROW_PIXELS)) for depth in (1, 2, 3)]
    if not browser.text("#zoom"):
        raise Failure("the page did not zoom")
    return max(*times, ms_of(lambda: browser.click("#zoom")))


def visit(browser: Browser) -> dict[str, float]:
    times = {"open": ms_of(lambda: browser.open("large.html")), "zoom": zoom_ms(browser)}
    times["invert"] = ms_of(lambda: browser.click("#inverted"))
    times["choose a thread"] = ms_of(lambda: browser.choose("thread", "worker (100)"))
    browser.press("/")
    times["search"] = ms_of(lambda: browser.press("7"))
    if browser.problems:
        raise Failure(f"the page had errors: {browser.problems}")
    return times


def rows(options: Options) -> Iterator[Row]:
    if not find_chromium():
        raise Failure("chromium is not installed")
    large_profile("large.rprof", 100_000, 1_000_000)
    run([RINGPROF, "export", "-f", "html", "-o", "large.html", "large.rprof"])
    browser = Browser()
    try:
        visits = [visit(browser) for _ in range(options.rounds)]
    finally:
        browser.close()
    times = {step: statistics.median(each[step] for each in visits) for step in visits[0]}
    what = "page of 1 million samples on 100,000 stacks"
    yield at_most(f"{what}: open", times.pop("open") / 1000, 2, "s", size(Path("large.html").stat().st_size))
    yield at_most(f"{what}: zoom", times.pop("zoom"), 100, "ms")
    yield Row(f"{what}: {', '.join(times)}", ", ".join(f"{number(ms)} ms" for ms in times.values()))
