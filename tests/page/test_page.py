"""How the page looks, and what the pointer and the keys do in it."""

import os
import re
from pathlib import Path

import pytest
from exports.readers import page_document
from harness import BUILD, SUBJECTS, listing, record, ringprof
from report.forge import MEMORY, MS, PEAK, TIMER, Forge, everything, simple

ROW = 19  # Pixels.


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
    forge.time("main:7 solve:21", 400, thread=2)
    forge.time("main:8 solve:22 hash", 200)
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
    page.choose("metric", "bytes")
    assert box_at(page, 0.99, 2) == ["parse", "3.00 KiB (75.0%)"]
    page.click("#zoom")
    assert page.text("#zoom") == "" and box_at(page, 0.99, 2)[0] == "solve"


def test_the_inverse_starts_at_the_innermost_functions(page):
    page.click("#inverted")
    assert [box_at(page, 0.1, depth) for depth in (1, 2)] == [["hash", "500 ms (50.0%)"], ["parse", "300 ms (30.0%)"]]
    assert [box_at(page, 0.4, depth)[0] for depth in (2, 3)] == ["solve", "main"]


@pytest.mark.parametrize("text, total, matched", [
    ("hash", "500 ms", "1 function, box 1 of 2"), ("parse|hash", "500 ms", "2 functions, box 1 of 3"),
    ("HASH", "0", "no match with these capitals"), ("(", "0", "no match")])
def test_search_counts_each_stack_once(page, text, total, matched):
    before = colour_at(page, 0.95, 2)
    page.press("/", *text)
    assert (page.text(".headline"), page.text("#matched")) == (f"{total} CPU time, of 1.00 s", matched)
    assert colour_at(page, 0.95, 2) != before
    page.press("Escape")
    assert page.text("#matched") == "" and colour_at(page, 0.95, 2) == before


@pytest.mark.both
def test_a_search_scrolls_to_its_matches_and_steps_through_them(show):
    forge = simple(BUILD)
    forge.time(["main", *["recurse"] * 300, "leaf_deep"], 900)
    forge.time("main other leaf_thin", 0.01)
    forge.save()
    page = show()
    page.press("/", *"leaf")
    assert page.place("#flame")[1] < page.place("#outline")[1] < page.place("footer")[1]
    seen = []
    for shift in False, False, False, True:
        page.press("Enter", shift=shift)
        assert page.text("#status code") == page.text("#details-name") and page.texts("#outline") == [""]
        seen.append((page.text("#details-name"), page.text("#matched")[-6:]))
    assert seen == [("leaf_deep", "1 of 2"), ("leaf_thin", "2 of 2")] * 2


def test_a_function_shows_its_callers_callees_and_lines(page):
    assert page.rows()[1][-2:] == ["solve", "app.c:21"]
    page.click("#boxes", 0.1, 2 * ROW + 9)
    assert page.texts("#status > *")[2] == "/src/app.c:21 · app"
    assert page.text("#details .costs") == "self 400 ms (40.0%), total 600 ms (60.0%) · app"
    assert page.rows(".line.bar") == [["400 ms", "400 ms", "21", ""], ["", "200 ms", "22", ""]]
    assert page.rows(".callers button") == [["600 ms (60.0%)", "main"]]
    page.click(".callees button")
    assert page.rows(".callers button") == [["300 ms (30.0%)", "parse"], ["200 ms (20.0%)", "solve"]]
    page.click(".callers button")
    assert page.rows(".callers button") == [["300 ms (30.0%)", "main"], ["300 ms (30.0%)", "parse"]]


def test_source_text_is_there_only_when_asked_for(show):
    Path("app.c").write_text("".join(f"text <b>{number}\n" for number in range(1, 99)))
    forge = simple(BUILD)
    forge.time("main:50", 5)
    forge.save()
    for flags, texts in ([], [""]), (["--source", "--source-dir", "."], [f"text <b>{n}" for n in range(47, 54)]):
        page = show("export", *flags)
        page.click("td.name")
        assert [row[3] for row in page.rows(".line.bar")] == texts
        assert re.findall(r"b>(\d+)", str(page_document(Path("out.html")))) == [text[8:] for text in texts if text]
    assert "only -f html" in ringprof("export", "-f", "json", "--source", status=2).stderr


def test_a_long_name_keeps_its_end(show):
    forge = simple(BUILD)
    forge.time(["_ZN" + "9wordiness" * 30 + "6finishEv"], 5)
    forge.save()
    page = show()
    page.evaluate("window.drawn = []; CanvasRenderingContext2D.prototype.fillText = text => drawn.push(text); 0")
    page.press("t")
    assert any(re.fullmatch("….*::finish", text) for text in page.evaluate("drawn"))
    assert page.place("td.name bdi", 0)[0] < page.place("td.name", 0)[0]
    assert page.place("td.name", 0)[0] < page.place("td.name bdi", 1)[0] <= page.place("td.name", 1)[0]


def test_the_table_sorts_and_picks(page):
    assert names(page) == ["hash", "solve", "emit", "main", "parse"]
    assert page.texts("tbody tr:last-child td")[:4] == ["0", "0.0%", "300 ms", "30.0%"]
    page.click("[data-title=Total]")
    assert names(page) == ["main", "solve", "hash", "parse", "emit"]
    page.click("th.name")
    assert names(page) == sorted(names(page))
    page.click("th.name")
    assert names(page) == sorted(names(page), reverse=True)
    page.click("td.name")
    assert page.text("#details-name") == "solve"


def test_menus_narrow_as_the_filters_do(page):
    for menu, label, flags in [("timer", "reading", ["--timer", "reading"]), ("timer", "all timers", []),
                               ("thread", "worker (101)", ["--thread", "worker"]),
                               ("process", "child (200)", ["--process", "child"])]:
        page.choose(menu, label)
        assert page.text("#total") == (f"{listing(*flags)['TOTAL']} ms" if flags else "1.00 s")
    page.choose("metric", "calls")
    assert page.text("#total") == "0" and page.text("#empty")


def test_a_range_of_time_is_dragged(page):
    page.drag(page.place("#lanes", 0.55), page.place("#lanes", 0.95))
    assert (page.text("#total"), page.text("#range")) == ("700 ms", "0.550 s to 0.950 s")
    page.choose("metric", "peak")
    assert "no effect on peak" in page.text("#range")
    page.press("Escape")
    assert page.text("#range") == ""


def test_the_keys_move_a_range_evenly_across_an_idle_gap(show):
    forge = simple(BUILD)
    forge.time("main early", 100)
    forge.now += 18000 * MS
    forge.slice()
    forge.time("main late", 200)
    forge.save()
    page = show()
    page.click("#lanes")
    for second in range(20):
        page.press("ArrowRight")
        assert page.text("#range") == f"{second}.000 s to {second + 1}.000 s"
        assert names(page)[:1] == {0: ["early"], 19: ["late"]}.get(second, [])
    page.press("ArrowRight", "ArrowLeft")
    page.press("ArrowRight", shift=True)
    assert page.text("#range") == "18.000 s to 20.000 s"


@pytest.mark.both
def test_back_and_forward_restore_the_menus_with_the_graph(page):
    def seen():
        return page.evaluate("[...document.querySelectorAll('select, input')].map(each => each.value)"), \
            page.text(".headline"), page.text("#zoom")

    steps = [seen()]
    for action in (lambda: page.choose("thread", "worker (101)"), lambda: page.click("#boxes", 0.5, 2 * ROW + 9),
                   lambda: page.press("/", *"sol"), lambda: page.choose("metric", "bytes")):
        action()
        assert seen() not in steps
        steps.append(seen())
    for direction, states in (-1, steps[-2::-1]), (1, steps[1:]):
        for state in states:
            page.go(direction)
            assert seen() == state


def test_an_address_that_makes_no_sense_opens_what_it_can(page):
    page.open("out.html", "#metric=x&process=9&thread=2&lane=1e9&zoom=9_9.x&details=.5&from=-1&to=x&tab=%&sort=x")
    assert page.text(".headline") == "400 ms CPU time" and names(page) == ["solve", "main"]


@pytest.mark.both
@pytest.mark.parametrize("width", [390, 1024, 1920])
def test_every_control_has_room_and_the_tab_key_reaches_it(show, width):
    everything(BUILD).save()
    page = show()
    page.resize(width, 800)
    page.open("out.html", "#search=solve&from=1&to=2")
    page.press("ArrowDown", "ArrowDown", "Enter")
    controls = "[...document.querySelectorAll('button, select, input, #charts, #flame, #rows tr:first-child')]" \
               ".filter(each => each.checkVisibility())"
    boxes = page.evaluate(f"{controls}.map(each => each.getBoundingClientRect().toJSON())")
    assert len(boxes) > 20 and page.evaluate("document.documentElement.scrollWidth") <= width
    assert all(0 <= box["left"] and box["right"] <= width and min(box["width"], box["height"]) >= 22 for box in boxes)
    assert min(page.evaluate("[...document.querySelectorAll('select')].map(each => each.offsetWidth)")) >= 100
    page.evaluate(f"window.unseen = new Set({controls}); document.getElementById('theme').focus();"
                  "unseen.delete(document.activeElement);"
                  "addEventListener('focusin', event => unseen.delete(event.target))")
    for _ in range(len(boxes) + 10):
        if not page.evaluate("unseen.size"):
            break
        page.press("Tab")
    assert page.evaluate("[...unseen].map(each => each.outerHTML)") == []


@pytest.mark.both
def test_the_keys_reach_everything(page):
    page.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    assert page.text("#zoom") == "parse" and page.text("#status strong") == "300 ms (30.0%)"
    page.press("Backspace")
    assert page.text("#zoom") == "main"
    page.press("i", "m", "ArrowDown")
    assert page.texts("#status > *")[:2] == ["parse", "3.00 KiB (75.0%)"]
    light = colour_at(page, 0.5, 1)
    page.press("v")
    assert page.text("#summary") == "No leaks"
    page.press("t", "f", "?")
    assert sum(colour_at(page, 0.5, 1)) < sum(light) and names(page) == [] and "zoom out" in page.text("#help")


def test_a_peak_and_its_notes_follow_the_choice(show):
    forge = Forge(BUILD, "allocations")
    forge.slice()
    for pid, size in (1, 100), (2, 200):
        forge.put(PEAK, forge.process(pid=pid), 0, MS, size)
        forge.cost("main", forge.thread(process=pid), bytes=size, peak=size)
    forge.save()
    page = show("export", "--metric", "peak")
    assert page.text(".headline") == "200 B bytes at the peak of app (2)" and "app (2)" in page.text("#notes")
    page.choose("metric", "bytes")
    assert "peak" not in page.text("#notes")
    page.choose("metric", "peak")
    page.choose("process", "app (1)")
    assert page.text(".headline") == "100 B bytes at the peak of app (1)" and "app (2)" not in page.text("#notes")


def test_the_thread_menu_lists_only_threads(show):
    forge = Forge(BUILD)
    forge.slice()
    for pid in 1, 2:
        forge.time("main", 5, forge.thread("app", pid, forge.process(pid=pid)))
        forge.time("[unsampled]", 5, forge.thread("[other]", 0, pid))
    forge.save()
    assert show().options("thread") == ["all threads", "app (1)", "app (2)"]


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
    page.search(cleaned)
    assert page.text("#details-name") == cleaned and "1 function" in page.text("#matched")
    page.open("out.html", page.evaluate("location.hash"))
    assert "1 function" in page.text("#matched")
    assert page.evaluate("[document.images.length, document.scripts.length]") == [0, 2]


@pytest.mark.parametrize("command", [["export"], ["diff", "out.rprof", "out.rprof"]])
def test_the_heading_owns_up_to_filters(show, command):
    everything(BUILD).save()
    page = show(*command, "--memory", "mapped", "--process", "child", "--ignore", "a b|c", "--to", "2500ms", "--own")
    assert page.text("#measure-title") == "bytes allocated (mapped)" and page.text("#total").startswith("8.00 KiB")
    assert page.text("#subtitle").startswith("with --memory mapped --process child --ignore 'a b|c' --to 2.5 --own · ")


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
    start, end = re.fullmatch(r"([\d.]+) s to ([\d.]+) s", page.text("#range")).groups()
    assert page.text("#measure-title") == "wall time"
    assert page.evaluate("document.getElementById('thread').selectedOptions[0].text") == flusher
    heading = ringprof("report", "-v", "top", "-m", "wall", "--thread", "flusher", "--from", start, "--to", end).stdout
    assert heading.startswith(f"Wall time: {page.text('#total')}")
    page.press("Escape")
    assert page.text("#range") == ""


def test_like_threads_share_a_lane(show):
    record(SUBJECTS / "stalls_stalls", "crowded", mode="time,wall")
    assert any(re.fullmatch(r"[3-6]\d threads like fidget", label) for label in show().texts("#lane-labels .thread"))
