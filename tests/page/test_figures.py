"""The page's figures against those of `ringprof report` under the same filters."""

import random
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, PYTHON, SUBJECTS, record, ringprof
from report.forge import COLUMNS, COSTS, MS, NODE, Forge, everything, simple

AMOUNT = r"[\d.,]+(?: (?:[nµm]?s|[KMGT]?i?B|min|h))?"
TOP_ROWS = 8

# Processes of three sizes, each with a pool of threads that wait for one lock, and then a rest.
POOLS = """
import os, threading, time
lock = threading.Lock()
def build(size):
    return [bytearray(size) for _ in range(200)]
def work(kept, size):
    for turn in range(6):
        with lock:
            kept.append(build(size))
            time.sleep(0.005)
        sum(range(50000))
        if turn % 2:
            kept.pop(0)
def pool(size):
    kept = []
    threads = [threading.Thread(target=work, args=(kept, size * (1 + n))) for n in range(3)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    time.sleep(0.2)
for size in 1000, 4000:
    if not os.fork():
        pool(size)
        os._exit(0)
pool(2000)
os.wait(), os.wait()
"""


def reported(*flags):
    """The total, and the self, total and name of the first rows that have any self."""
    heading, _, *lines = ringprof("report", "-v", "top", "-n", "all", *flags).stdout.splitlines() or ["", ""]
    rows = [re.match(rf" *({AMOUNT}) +[\d.]+% +({AMOUNT}) +[\d.]+%  (.*?)(?:  |$)", line) for line in lines[:TOP_ROWS]]
    return heading and re.search(rf": (?:about )?({AMOUNT})", heading)[1], [row.groups() for row in rows if row]


def shown(page):
    rows = [(own, total, name) for own, _, total, _, name, _ in page.rows()[:TOP_ROWS] if own != "0"]
    return page.text("#total"), rows


def check_figures(page, *flags):
    total, rows = shown(page)
    if re.fullmatch(r"0|\d+ ns|([\d.]{4}|[1-4]\d\d|500) µs", total) and not reported(*flags)[0]:
        return False  # Of less than half a millisecond a report has only a note.
    assert (total, rows) == reported(*flags), " ".join(map(str, flags))
    return True


def choose_at_random(page, chance, names):
    """Returns the flags that say the same."""
    flags = []
    for menu, often in ("metric", 1), ("process", 0.4), ("thread", 0.4), ("timer", 0.3):
        first, *others = page.options(menu)
        labels = [label for label in others if not re.match(r"\d+ threads", label)] + [first] * (menu == "metric")
        label = chance.choice(labels) if labels and chance.random() < often else first
        page.choose(menu, label)
        flags += [] if label.startswith("all ") else [f"--{menu}", re.sub(r"(\(\d+\)) .*", r"\1", label)]
    start, end = sorted(chance.sample(range(1, 20), 2)) if chance.random() < 0.6 else (1, 1)
    page.drag(page.place("#lanes", start / 20), page.place("#lanes", end / 20))
    if start < end:
        start, end = re.findall(r"[\d.]+(?= s)", page.text("#range"))
        flags += ["--from", start, "--to", end]
    text = chance.choice(names) if chance.random() < 0.5 else ""
    page.search(text)
    return flags + ["--focus", text] * bool(text)


def picture(page):
    return page.evaluate("""[document.body.innerText, document.getElementById('flame').scrollTop,
        ...[...document.querySelectorAll('select, input')].map(each => each.value),
        ...[...document.querySelectorAll('#marked, #outline')].map(each => !each.hidden && each.style.cssText),
        ...[...document.querySelectorAll('canvas')].map(each => each.toDataURL())]""")


def record_pools():
    record(PYTHON, "-c", POOLS, mode="time,allocations,wall,locks")
    return ["build", "work", "^pool", "malloc", "sleep|acquire", "[[:upper:]]{2}", "[ringprof]", "_[a-f]+_", "<module>"]


def forge_everything():
    everything(BUILD).save()
    return ["solve", "parse", "dot", "^(lex|nap)$", "[released by]", "libz", "work"]


def copy_sample(name):
    def copy():
        shutil.copy(Path(__file__).parent.parent / f"samples/{name}.rprof", "out.rprof")
        return ["main", "alloc", "^[a-m]", "e$", "pthread"]
    return copy


@pytest.mark.parametrize("flags", [[], ["--own", "--hide", "^work|main"]], ids=["plain", "own"])
@pytest.mark.parametrize("make", [record_pools, forge_everything, copy_sample("version1"),
                                  copy_sample("version1-waits"), copy_sample("version1-memory"),
                                  copy_sample("version1-parallel")])
def test_random_choices_give_the_reports_figures(show, make, flags):
    names, chance = make(), random.Random(len(flags))
    page = show("export", *flags)
    assert sum(check_figures(page, *flags, *choose_at_random(page, chance, names)) for _ in range(25)) >= 3


@pytest.mark.both
def test_any_state_opens_again_from_its_address(show):
    names, chance = record_pools(), random.Random(2)
    page = show()
    for _ in range(6):
        check_figures(page, *choose_at_random(page, chance, names))
        page.evaluate("document.getElementById('flame').focus()")
        page.mouse("Moved", (1, 1))
        page.press(*chance.sample("itvf", 2), *["ArrowDown"] * chance.randint(0, 25), "Enter")
        page.press(*"n" * chance.randint(0, 2))
        before = picture(page)
        page.open("out.html", page.evaluate("location.hash"))
        assert picture(page) == before
        page.open("out.html")


NAMES = ["parse", "Parse2", "hash_9", "a.b", "a+b", "x-y]", "ü", "d", "aab", "f(int)", "[ringprof]", "_ZN1AooEv",
         "_ZN1AorEv", "_ZN1AclEv", "_ZN1AixEi", "_ZN1AplEv", "_ZN1AppEv", "_ZN1AmlEv", "_ZZ4mainENKUlvE_clEv"]
PIECES = [*"adbP2.*+?|()^$[]-{}ü", "[^a]", "[a-d]", "[]x]", "[[:digit:]]", "[[:upper:]_]", "[[.-.]]", "{2}", "{,1}",
          "{1,}", r"\d", r"\w", r"\W", r"\<", r"\>", r"\b", r"\.", "(a|p)", r"(.)\1", "[ringprof]", "operator"]


def forge_names():
    forge = simple(BUILD, "allocations")
    for bit, name in enumerate(NAMES):
        forge.cost([name], calls=1 << bit)
    forge.save()


def test_names_with_signs_match_only_themselves(show):
    forge_names()
    page = show("export", "--metric", "calls")
    for text, count in [("[ringprof]", 1), ("operator||", 1), ("A::operator|", 2), ("operator()", 2), ("operator[]", 1),
                        ("operator++", 1), ("operator*", 1), ("operator[]|^d", 2), ("main::{lambda}::operator()", 1)]:
        page.search(text)
        assert len(page.rows()) == count and check_figures(page, "--metric", "calls", "--focus", text), text


def test_random_patterns_keep_what_focus_keeps(show):
    forge_names()
    page, chance, kept = show("export", "--metric", "calls"), random.Random(3), set()
    for _ in range(250):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 4)))
        page.search(text)
        result = ringprof("report", "--metric", "calls", f"--focus={text}", status=None)
        if not result.returncode:
            kept.add(total := page.text("#total").replace(",", ""))
            assert total == (result.stdout.split()[-2:] or ["0"])[0], text
    assert len(kept) > 15


def test_one_stacks_loss_takes_nothing_from_anothers_growth(show):
    forge = simple(BUILD, "allocations")
    forge.cost("main keep libc.so.6!malloc", live=700)
    forge.slice()
    forge.cost("main keep libc.so.6!malloc", live=-700)
    forge.cost("main keep libc.so.6!calloc", live=200)
    forge.cost("main keep", live=100)
    forge.save()
    page = show()
    page.open("out.html", "#metric=live&from=1&to=2")
    assert page.text(".headline") == "300 B live bytes gained" and check_figures(page, "-m", "live", "--from", 1)


def test_memory_stays_level_while_the_program_sleeps(show):
    record(PYTHON, "-c", "import time; kept = b'1' * 2**26; len(b'1' * 2**27); time.sleep(4)", mode="allocations")
    end = float(re.findall(r"^ *([\d.]+) s", timeline := ringprof("report", "-v", "timeline").stdout, re.M)[-1])
    page = show()
    for before_end in 1.5, 2, 2.5:
        page.mouse("Moved", page.place("#lanes", 1 - before_end / end))
        sizes = dict(re.findall(r"(heap|resident): ([\d.]+) MiB", page.text("#tip")))
        assert 64 <= float(sizes["heap"]) < 80 and 64 <= float(sizes["resident"]) < 100
    assert len(re.findall(r" [67]\d\.\d MiB +[6-9]\d\.\d MiB", timeline)) >= len(timeline.splitlines()) / 3


@pytest.mark.parametrize("mode", ["leaks", "allocations"])
def test_leaks_are_those_of_the_report(show, mode):
    record(SUBJECTS / "memory_leaks", "shapes", mode=mode)
    page = show()
    page.click("#tab-leaks")
    text = ringprof("report", "-v", "leaks").stdout
    assert page.text("#summary").split(" · ")[0] == text.splitlines()[0]
    name, place = re.search(r"^ +at +(\S+) +(?:\S*/)?(\S+)", text, re.M).groups()
    assert page.rows()[0][2].removeprefix("Not freed: ").startswith(f"{name} ({place})")
    assert re.findall(r"of which (.*) hang", page.rows()[0][2]) == re.findall("holds (.*) from", text.split("\n\n")[1])
    page.click("#rows td")
    assert page.text("#details-name") == name and place.split(":")[1] in [row[2] for row in page.rows(".line.bar")]


def test_a_stall_leads_to_its_flame_graph(show):
    shutil.copy(Path(__file__).parent.parent / "samples/version1-waits.rprof", "out.rprof")
    page = show()
    page.click("#tab-waits")
    name, summary = re.search(r"\n\n(.*): (~?[\d,]+ waits?, .*)", ringprof("report", "-v", "waits").stdout).groups()
    _, _, thread, text, like = page.rows()[0]
    assert text.startswith(f"{name}, in ") and like == summary
    page.click("#rows td")
    page.click("#tab-functions")
    start, end = re.findall(r"[\d.]+(?= s)", page.text("#range"))
    assert check_figures(page, "-m", "wall", "--thread", thread, "--from", start, "--to", end)


def test_the_processes_have_their_own_peaks_and_their_parts_of_the_trees(show):
    record_pools()
    page = show()
    page.click("#tab-processes")
    assert page.texts("th")[1:3] == ["heap then", "heap peak"]
    assert f"heap: at most {reported('-m', 'peak')[0]} together" in page.text("#summary")
    rows = page.rows()
    assert len(rows) == 3
    for row in rows:
        assert row[2] == reported("-m", "peak", "--process", re.search(r"\((\d+)\)", row[-1])[1])[0]


def forge_wide(path, stacks, depth, pid=100):
    """Each stack has frames of its own, and one in a thousand is heavy."""
    chance, forge = random.Random(1), Forge(BUILD)
    forge.thread("app", pid, forge.process(pid=pid), main=True)
    forge.slice()
    places = [forge.location((f"f{index}:{line}",)) for index in range(300) for line in (1, 2)]
    costs = []
    for index in range(stacks):
        node = forge.stack("main")
        for _ in range(depth):
            node = forge.put(NODE, node, chance.choice(places))
        costs.append((node, (1 + index % 7 if index % 1000 else 500) * MS))
    forge.put(COSTS, 1, 0, 0, COLUMNS.index("time"), costs)
    forge.save(path)
    return forge


def check_merged(page, *flags):
    """The total and each function's own cost are still exact, and the totals that are not say so."""
    (total, rows), (true_total, true_rows) = shown(page), reported(*flags)
    assert total == true_total and sorted(row[0] for row in rows) == sorted(row[0] for row in true_rows)
    assert rows[0][2] == true_rows[0][2] and all(row[1].startswith("≥ ") for row in rows)
    assert "[merged]" in page.text("#notes") and Path("out.html").stat().st_size < 10**7


def test_too_many_frames_are_merged_and_marked(show):
    forge_wide("out.rprof", 44_000, 25)
    page = show()
    assert check_figures(page) and "[merged]" in page.text("#notes")
    page.open("out.html", "#from=0.2&to=0.8")
    check_merged(page, "--from", 0.2, "--to", 0.8)


def test_too_many_processes_lose_only_their_own_light_stacks(show):
    forge_wide("first", 10_000, 2, pid=7)
    files, forge = ["first"], forge_wide("other", 10_000, 2)
    for index in range(160):
        forge.numbers[0] = Forge(BUILD, start=index).numbers[0]
        files.append(forge.save(f"other{index}"))
    page = show("export", *files)
    assert check_figures(page, *files) and "[merged]" not in page.text("#notes")
    page.choose("process", "app (7)")
    check_merged(page, "--process", 7, *files)
