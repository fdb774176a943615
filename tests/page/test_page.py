"""The page in a real browser. Every test also fails on a console message or on any request but the file's."""

import os
import re
from pathlib import Path

import pytest
from browser import SHIFT, Browser, find_chromium, has_sandbox
from harness import BUILD, SUBJECTS, listing, record, ringprof
from report.forge import MEMORY, MS, PEAK, TIMER, Forge, everything, simple

pytestmark = pytest.mark.skipif(not find_chromium(), reason="needs chromium on PATH, or CHROMIUM")
ROW = 19  # Pixels.


@pytest.fixture(scope="module")
def browser():
    try:
        opened = Browser()
    except (OSError, RuntimeError):
        if has_sandbox():
            raise
        pytest.skip("Chromium's sandbox needs user namespaces or its setuid helper")
    yield opened
    opened.close()


@pytest.fixture
def show(browser):
    def open_page(*command):
        ringprof(*(command or ["export"]), "-f", "html", "-o", "out.html")
        browser.open("out.html")
        return browser

    yield open_page
    assert browser.problems == []
    assert browser.requests == [Path("out.html").resolve().as_uri()]


@pytest.fixture
def page(show):
    """1,000 ms: parse in the first half second, then solve, and emit in another process."""
    forge = Forge(BUILD, "time,allocations")
    forge.thread("app", process=forge.process(), main=True)
    forge.thread("worker", 101)
    forge.thread("child", 200, forge.process("child", 200, parent=1), main=True)
    forge.slice(500 * MS)
    forge.time("main parse parse hash", 300, timer=forge.put(TIMER, 0, "reading"))
    forge.cost("main parse", bytes=3072, calls=3, peak=2048)
    forge.put(MEMORY, 1, 2**20, 2048, 0, 0)
    forge.slice(500 * MS)
    forge.time("main solve", 400, thread=2)
    forge.time("main solve hash", 200)
    forge.time("main emit", 100, thread=3)
    forge.cost("main solve", bytes=1024, calls=1)
    forge.note("text", text="mind the gap")
    forge.save()
    return show()


def box_at(page, across, depth):
    """The name and the figures in the tip of a box."""
    page.mouse("Moved", page.place("#boxes", across, depth * ROW + 9))
    return page.texts("#tip > *")[:2]


def colour_at(page, across, depth):
    return page.evaluate("{ const canvas = document.getElementById('boxes'), copy = new OffscreenCanvas(1, 1)"
                         f".getContext('2d'); copy.drawImage(canvas, -Math.round({across} * canvas.width), "
                         f"{-depth * ROW - 1}); [...copy.getImageData(0, 0, 1, 1).data] }}")


def names(page):
    return page.texts("td.name")


def test_it_opens_with_the_total_the_notes_and_the_graph(page):
    assert page.text(".headline") == "1.00 s CPU time"
    assert "mind the gap" in page.texts("#notes li")
    assert page.texts("#lane-labels span") == ["CPU", "up to 1.40 cores", "heap (largest)", "up to 2.00 KiB",
                                               "resident (largest)", "up to 1.00 MiB"]
    assert [box_at(page, across, 2) for across in (0.59, 0.61, 0.95)] == [
        ["solve", "600 ms (60.0%)"], ["parse", "300 ms (30.0%)"], ["emit", "100 ms (10.0%)"]]
    assert box_at(page, 0.5, 3) == [] and colour_at(page, 0.5, 3)[3] == 0 and colour_at(page, 0.5, 2)[3] == 255


def test_one_thread_never_shows_more_than_one_core(show):
    forge = Forge(BUILD)
    forge.thread(process=forge.process(end=40 * MS), main=True)
    for ms in 2, 8, 16, 5:  # Samples that came late.
        forge.slice(10 * MS)
        forge.time("main", ms)
    forge.save()
    page = show()
    assert page.texts("#lane-labels span") == ["CPU", "up to 1.00 cores"]
    for across, cores in (0.05, "0.33"), (0.2, "1.00"), (0.9, "0.50"):
        page.mouse("Moved", page.place("#lanes", across))
        assert page.texts("#tip span") == [f"CPU: {cores} cores"]


def test_a_click_zooms_and_the_zoom_outlasts_a_change_of_metric(page):
    page.click("#boxes", 0.7, 2 * ROW + 9)
    assert page.text("#zoom") == "parse"
    assert box_at(page, 0.01, 4) == box_at(page, 0.99, 4) == ["hash", "300 ms (30.0%)"]
    page.choose("measure", "bytes")
    assert box_at(page, 0.99, 2) == ["parse", "3.00 KiB (75.0%)"]
    page.click("#zoom")
    assert page.text("#zoom") == "" and box_at(page, 0.99, 2)[0] == "solve"


def test_the_inverse_starts_at_the_innermost_functions(page):
    page.click("#inverted")
    assert [box_at(page, 0.1, depth) for depth in (1, 2)] == [["hash", "500 ms (50.0%)"], ["parse", "300 ms (30.0%)"]]
    assert [box_at(page, 0.4, depth)[0] for depth in (2, 3)] == ["solve", "main"]


@pytest.mark.parametrize("text, matched", [("HASH", "500 ms (50.0%) in 1 function"),
                                           ("parse|hash", "500 ms (50.0%) in 2 functions"),
                                           ('"solve"', "600 ms (60.0%) in 1 function"), ("(", "no match")])
def test_search_counts_each_stack_once(page, text, matched):
    before = colour_at(page, 0.5, 2)
    page.press("/", *text)
    assert page.text("#matched") == matched and colour_at(page, 0.5, 2) != before
    page.press("Escape")
    assert page.text("#matched") == "" and colour_at(page, 0.5, 2) == before


def test_the_table_sorts_and_picks(page):
    assert names(page) == ["hash", "solve", "emit", "main", "parse"]
    assert page.texts("tbody tr:last-child td")[:4] == ["0", "0.0%", "300 ms", "30.0%"]
    page.click("th.total")
    assert names(page) == ["main", "solve", "hash", "parse", "emit"]
    page.click("th.function")
    assert names(page) == sorted(names(page))
    page.click("th.function")
    assert names(page) == sorted(names(page), reverse=True)
    page.click("td.name")
    assert names(page) == ["solve"]


def test_menus_narrow_as_the_filters_do(page):
    for menu, label, flags in [("timer", "reading", ["--timer", "reading"]), ("timer", "all timers", []),
                               ("thread", "worker (101)", ["--thread", "worker"]),
                               ("process", "child (200)", ["--process", "child"])]:
        page.choose(menu, label)
        assert page.text("#total") == (f"{listing(*flags)['TOTAL']} ms" if flags else "1.00 s")
    page.choose("measure", "calls")
    assert page.text("#total") == "0" and page.text("#empty")


def test_a_range_of_time_is_dragged_or_keyed(page):
    page.drag(page.place("#lanes", 0.55), page.place("#lanes", 0.95))
    assert (page.text("#total"), page.text("#range")) == ("700 ms", "0.50 s to 1.00 s")
    page.press("ArrowLeft")
    assert page.text("#total") == "300 ms"
    page.press("ArrowRight", modifiers=SHIFT)
    assert page.text("#range") == "0.00 s to 1.00 s"
    page.choose("measure", "peak")
    assert "no effect on peak" in page.text("#range")
    page.press("Escape")
    assert page.text("#range") == ""


def test_the_keys_reach_everything(page):
    page.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert page.text("#zoom") == "parse" and page.text("#status strong") == "300 ms (30.0%)"
    page.press("Backspace")
    assert page.text("#zoom") == "main"
    page.press("i", "m", "ArrowDown")
    assert page.texts("#status > *")[:2] == ["parse", "3.00 KiB (75.0%)"]
    light = colour_at(page, 0.5, 1)
    page.press("t", "f", "?")
    assert sum(colour_at(page, 0.5, 1)) < sum(light) and names(page) == [] and "zoom out" in page.text("#help")


def test_a_peak_says_whose_it_is_only_while_it_is_shown(show):
    forge = Forge(BUILD, "allocations")
    forge.slice()
    for pid, size in (1, 100), (2, 200):
        forge.put(PEAK, forge.process(pid=pid), 0, MS, size)
        forge.cost("main", forge.thread(process=pid), bytes=size, peak=size)
    forge.save()
    page = show()
    assert "peak" not in page.text("#notes")
    page.choose("measure", "peak")
    assert page.text(".headline") == "200 B bytes at the peak of app (2)" and "peak" in page.text("#notes")


def test_a_diff_marks_growth_loss_and_noise(show):
    for path, stacks in [("base.rprof", {"grows": 300, "steady": 500, "gone": 200}),
                         ("new.rprof", {"grows": 900, "steady": 510})]:
        forge = simple(BUILD)
        for name, ms in stacks.items():
            forge.time(["main", name], ms)
        forge.save(path)
    page = show("diff", "base.rprof", "new.rprof")
    assert page.text("#total") == "1.00 s → 1.41 s (+41.0%)"
    assert [box_at(page, across, 2) for across in (0.3, 0.7, 0.97)] == [
        ["grows", "300 ms → 900 ms (+200.0%)"], ["steady", "500 ms → 510 ms (+2.0%, within noise)"],
        ["gone", "200 ms → 0 (−100.0%)"]]
    redness = [red - blue for red, _, blue, _ in (colour_at(page, across, 2) for across in (0.3, 0.7, 0.97))]
    assert redness[0] > 50 and abs(redness[1]) < 20 and redness[2] < -50
    assert page.texts("td:first-child")[:3] == ["+600 ms", "−200 ms", "~ +10.0 ms"]
    page.press("i", "m")
    assert box_at(page, 0.97, 1)[0] == "steady"


@pytest.mark.parametrize("command", [["export"], ["diff", "out.rprof", "out.rprof"]])
def test_hostile_names_stay_text(show, command):
    markup = "</script><img src=x onerror=alert(1)><script>&amp;\"'"
    hostile, cleaned = markup + os.fsdecode(b"\n\x1b\xff"), markup + "_\\x1b\\xff"
    forge = Forge(BUILD, source=hostile, host=hostile)
    forge.process(hostile, arguments=hostile)
    forge.slice()
    for thread in range(2):
        forge.time([f"{hostile}:3"], 500, forge.thread(hostile, thread), forge.put(TIMER, 0, hostile))
    forge.note("text", text=hostile + "<!--<script>")
    forge.save()
    page = show(*command, "--raw")
    assert page.text("#title") == box_at(page, 0.5, 1)[0] == cleaned and names(page) == [cleaned]
    assert cleaned in page.text("#notes")
    page.click("td.name")
    assert "in 1 function" in page.text("#matched")
    assert page.evaluate("[document.images.length, document.scripts.length]") == [0, 2]


def test_the_heading_owns_up_to_filters(show):
    everything(BUILD).save()
    page = show("export", "--memory", "mapped", "--process", "child")
    assert page.text(".headline") == "12.0 KiB bytes allocated (mapped)" and "filtered" in page.text("#subtitle")


def test_an_empty_profile_says_so(show):
    simple(BUILD).save()
    page = show()
    page.press("i", "ArrowDown", "Enter", "/", "x")
    assert page.text("#empty") and page.text("#notes")


def test_boxes_narrower_than_a_pixel_can_be_reached(show):
    forge = simple(BUILD)
    for index in range(3000):
        forge.time(["main", f"f{index:04}"], 1)
    forge.save()
    page = show()
    page.click("#boxes", 0.999, 2 * ROW + 9)
    assert page.text("#zoom").endswith(" more")
    assert box_at(page, 0.999, 2) == ["f2999", "1.00 ms (0.0%)"]
    page.press("Enter")
    assert page.text("#zoom").startswith("f2")


def test_a_deep_stack_scrolls_to_its_end(show):
    forge = simple(BUILD)
    forge.time(["recurse"] * 1000 + ["leaf"], 500)
    forge.save()
    page = show()
    page.evaluate("document.getElementById('flame').scrollTop = 1e9")
    page.click("#flame", down=page.evaluate("document.getElementById('flame').clientHeight") - 9)
    assert page.text("#zoom") == "leaf"


def test_a_real_run_shows_its_hot_function(show):
    record(SUBJECTS / "steps", 200)
    assert names(show())[0] == "solve"


def test_a_stretch_of_a_threads_lane_gives_its_flame_graph(show):
    record(SUBJECTS / "stalls_stalls", "serve", mode="time,wall")
    page = show()
    main, flusher = page.texts("#lane-labels .thread")
    assert main.startswith("stalls_stalls (") and flusher.startswith("flusher (")
    assert page.texts("#state-legend span") == ["running", "waiting for a CPU", "blocked"]
    down = page.place("#lane-labels .thread:last-child")[1] - page.place("#lanes", down=0)[1]
    page.mouse("Moved", page.place("#lanes", 0.5, down))
    assert page.texts("#tip > *")[1] == flusher and page.texts("#tip > *")[4].startswith("blocked: ")

    page.drag(page.place("#lanes", 0.2, down), page.place("#lanes", 0.6, down))
    start, end = re.fullmatch(rf"([\d.]+) s to ([\d.]+) s, {re.escape(flusher)}", page.text("#range")).groups()
    assert page.text("#measure-title") == "wall time"
    heading = ringprof("report", "-v", "top", "-m", "wall", "--thread", "flusher", "--from", start, "--to", end).stdout
    assert heading.startswith(f"Wall time: {page.text('#total')}")
    page.press("Escape")
    assert page.text("#range") == ""


def test_like_threads_share_a_lane(show):
    record(SUBJECTS / "stalls_stalls", "crowded", mode="time,wall")
    assert any(re.fullmatch(r"[3-6]\d threads like fidget", label) for label in show().texts("#lane-labels .thread"))
