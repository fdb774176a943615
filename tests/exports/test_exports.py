"""Every export holds what the listing holds, as other tools read it."""

import os
import random
import re
from collections import Counter

import jsonschema
import pytest
from harness import BUILD, SOURCE, SUBJECTS, folded, listing, record, ringprof
from readers import (READERS, annotate, export, load, page_document, page_stacks, pprof, pprof_metrics, read_json,
                     speedscope_profiles)
from report.forge import MEMORY, MS, PEAK, TIMER, TIMER_TOTAL, Forge, simple
from report.reading import choices, on_terminal

SPEEDSCOPE_SCHEMA = SOURCE / "report/page/node_modules/speedscope/dist/release/file-format-schema.json"
TIMES = ("time", "wall", "lock_wait", "lock_release")
every_format = pytest.mark.parametrize("name", READERS)


def mixed():
    """Two processes and three threads in every mode, with recursion, inlining, a library and timers."""
    chance = random.Random(6)
    forge = Forge(BUILD, "time,allocations,timers,wall,locks,leaks,faults")
    forge.thread("app", process=forge.process(), main=True)
    forge.thread("worker", 101)
    forge.thread("child", 200, forge.process("child", 200, parent=1), main=True)
    forge.put(TIMER, forge.put(TIMER, 0, "parse"), "lex")
    forge.put(PEAK, 1, 0, MS, 10**6)
    forge.put(PEAK, 1, 3, MS, 10**6)
    names = ["solve:3", "solve:4", "emit:9", "step:20", "~inner:30", "libz.so!inflate", "[ringprof]"]
    for _ in range(4):
        forge.slice(250 * MS)
        for _ in range(40):
            size, time = chance.randint(1, 5000), chance.randint(1, 9) * MS
            forge.cost(["main:1", *chance.choices(names[:-1], k=chance.randint(0, 5)), chance.choice(names)],
                       chance.randint(1, 3), chance.randint(0, 2), time=time, samples=1, bytes=size, calls=2,
                       temporary=1, live=size - 1500, peak=size, wall=2 * time, lock_wait=time, lock_count=1,
                       lock_release=time, faults=4096, resident=size // 2 + 1, lost=size // 3 + 1)
    forge.save()


def selves(stacks):
    found = Counter()
    for stack, value in stacks.items():
        found[stack[-1]] += value
    return found


def assert_holds(name, expected, *flags):
    found = READERS[name](export(name, *flags))
    assert (selves(found), name, flags) == (selves(expected), name, flags)
    assert name == "callgrind" or found == expected


def test_each_format_has_a_reader_here():
    assert set(choices("export", "format")) == {"folded", *READERS}


@pytest.mark.parametrize("metric", choices("export", "metric"))
def test_every_metric_is_exported_exactly(metric):
    mixed()
    scale = MS if metric in TIMES else 1
    expected = {stack: count * scale for stack, count in folded("--metric", metric).items()}
    assert sum(expected.values()) == listing("--metric", metric)["TOTAL"] * scale
    for name in READERS:
        assert_holds(name, expected, "--metric", metric)


@pytest.mark.parametrize("flags", ["--focus emit --ignore inflate", "--hide solve --own", "--raw --thread worker",
                                   "--process child --from 0.25 --to 0.75", "--timer lex",
                                   "--metric live --from 0.5"])
def test_filters_apply_to_every_format(flags):
    mixed()
    scale = 1 if "live" in flags else MS
    expected = {stack: count * scale for stack, count in folded(*flags.split()).items()}
    for name in READERS:
        assert_holds(name, expected, *flags.split())


@every_format
def test_a_limit_keeps_the_total(name):
    mixed()
    stacks = READERS[name](export(name, "-n", 3))
    assert len(stacks) <= 4 and stacks[("[other]",)] and sum(stacks.values()) == listing()["TOTAL"] * MS


def test_a_real_run_has_the_listings_top_function_and_total():
    record(SUBJECTS / "steps", 200)
    rows = listing()
    total = rows.pop("TOTAL")
    for name, read in READERS.items():
        functions = selves(read(export(name)))
        assert functions.most_common(1)[0][0] == max(rows, key=rows.get) == "solve"
        assert (sum(functions.values()) + MS // 2) // MS == total
    top = pprof("out.pprof", "-top", "-unit=ns")
    assert f"of {sum(functions.values())}ns total" in top and "File: steps" in top
    assert re.search(r"cum%\n.* solve\n", top)
    assert "STEPS(millions" in pprof("out.pprof", "-list", "solve")


@every_format
def test_nothing_is_still_a_valid_file(name):
    simple(BUILD).save()
    assert READERS[name](export(name)) == {}


@every_format
def test_deep_stacks_with_many_functions_survive(name):
    forge = simple(BUILD)
    frames = tuple(f"f{index}" for index in range(300))
    expected = {frames[:depth] + ("leaf",): depth * MS for depth in (1, 130, 300)}
    for stack, value in expected.items():
        forge.cost(stack, time=value)
    forge.save()
    assert_holds(name, expected)


@every_format
def test_hostile_names_stay_text(name):
    hostile = os.fsdecode(b"(1) </script>;\"'\\\n\x1b[2J\xff%s\xc3\xa9")
    forge = Forge(BUILD, source="/" + hostile, host=hostile)
    forge.thread(hostile, process=forge.process(hostile, arguments=hostile))
    forge.slice()
    timer = forge.put(TIMER, 0, hostile)
    forge.put(TIMER_TOTAL, 1, timer, 1, MS, MS, 0)
    forge.time(["main", f"{hostile}:3"], 5, timer=timer)
    forge.note("text", text=hostile)
    forge.save()
    assert_holds(name, {("main", "(1) </script>;\"'\\_\\x1b[2J\\xff%sé"): 5 * MS}, "--raw")


@pytest.mark.parametrize("flags", [[], ["-o", "-"], ["-o", "/dev/stdout"]])
def test_binary_output_is_refused_on_a_terminal(flags):
    mixed()
    assert re.fullmatch("ringprof: pprof is not for a terminal.*\n", on_terminal("export", "-f", "pprof", *flags))


@every_format
def test_a_full_disk_is_a_failure(name):
    mixed()
    assert "No space left" in ringprof("export", "-f", name, "-o", "/dev/full", status=1).stderr


def test_callgrind_counts_recursion_once():
    mixed()
    totals = Counter()
    for stack, value in read_json(export("json")).items():
        totals.update(dict.fromkeys(stack, value))
    assert annotate(export("callgrind"), "--inclusive=yes")[0] == totals
    assert {function["name"]: function["total"] for function in load(export("json"))["functions"]} == totals


@pytest.mark.parametrize("label, value", [("thread", "worker"), ("process", "child"), ("timer", "lex")])
def test_pprof_labels_select_as_the_filters_do(label, value):
    mixed()
    top = pprof(export("pprof"), "-top", "-nodefraction=0", "-unit=ms", f"-tagfocus={label}={value}")
    assert f"accounting for {listing(f'--{label}', value)['TOTAL']}ms" in top


@pytest.mark.parametrize("flags", ["", "--hide solve|inner --from 0.25 --process app", "-n 3 --own"])
def test_pprof_holds_every_metric_under_the_same_filter(flags):
    mixed()
    found = pprof_metrics(export("pprof", "--metric", "calls", *flags.split()))
    assert list(found)[:4] == ["alloc_objects/count[dflt]", "cpu/nanoseconds", "lost/bytes", "alloc_space/bytes"]
    order = ["calls", *(metric for metric in choices("export", "metric") if metric != "calls")]
    assert len(found) == len(order)
    for stacks, metric in zip(found.values(), order):
        if "-n" in flags:  # Stacks that differ in an address count apart.
            assert len(stacks) <= 4
            assert sum(stacks.values()) == sum(read_json(export("json", "-m", metric)).values())
        else:
            assert stacks == read_json(export("json", "--metric", metric, *flags.split())), metric


def test_the_page_holds_every_metric_under_the_same_filter():
    mixed()
    document = page_document(export("html", "--thread", "worker", "--metric", "calls"))
    assert document["metrics"][0]["name"] == "calls"
    assert sorted(metric["name"] for metric in document["metrics"]) == sorted(choices("export", "metric"))
    for metric in document["metrics"]:
        alone = read_json(export("json", "--thread", "worker", "--metric", metric["name"]))
        assert page_stacks(document, metric) == alone


@pytest.mark.skipif(not SPEEDSCOPE_SCHEMA.exists(), reason="needs `npm ci` in report/page")
@pytest.mark.parametrize("metric", ["time", "bytes", "calls"])
def test_speedscope_meets_its_schema(metric):
    mixed()
    jsonschema.validate(load(export("speedscope", "--metric", metric)), load(SPEEDSCOPE_SCHEMA))


def timed(modes):
    forge = simple(BUILD, modes)
    lex = forge.put(TIMER, parse := forge.put(TIMER, 0, "parse"), "lex")
    forge.put(TIMER_TOTAL, 1, parse, 2, 500 * MS, 300 * MS, 0)
    forge.put(TIMER_TOTAL, 1, lex, 7, 200 * MS, 200 * MS, 0)
    if "time," in modes:
        forge.time("main", 10)
        forge.time("main next", 190, timer=lex)
    forge.save()


@pytest.mark.parametrize("modes", ["time,timers", "timers"])
def test_timers_are_shown(modes):
    timed(modes)
    profiles = speedscope_profiles(export("speedscope"))
    assert profiles["timers"] == {("parse",): 300 * MS, ("parse", "lex"): 200 * MS}
    if "time," in modes:
        assert profiles["CPU time, by timer"] == {("main",): 10 * MS, ("parse", "lex", "main", "next"): 190 * MS}
    document = load(export("firefox"))
    markers = document["threads"][0]["markers"]
    assert [document["shared"]["stringArray"][name] for name in markers["name"]] == ["parse", "lex"]
    assert [end - start for start, end in zip(markers["startTime"], markers["endTime"])] == [500, 200]
    assert [data["calls"] for data in markers["data"]] == [2, 7]


def test_threads_time_and_memory_are_kept():
    forge = Forge(BUILD, "time,allocations")
    forge.thread("app", process=forge.process(), main=True)
    forge.thread("worker", 101)
    for function, thread, heap in ("early", 1, 300), ("other", 2, 900), ("late", 1, 100):
        forge.slice(100 * MS)
        forge.time(function, 50, thread)
        forge.put(MEMORY, 1, 4096, heap, 0, 0)
    forge.save()
    profiles = speedscope_profiles(export("speedscope"))
    assert [list(stacks) for stacks in profiles.values()][1:] == [[("early",), ("late",)], [("other",)]]
    document = load(export("firefox"))
    assert [[time // 100 for time in thread["samples"]["time"]] for thread in document["threads"]] == [[0, 2], [1]]
    assert document["counters"][0]["samples"]["count"] == [300, 600, -800]
    document = load(export("json"))
    assert [(document["threads"][group["thread"]]["tid"], document["slices"][group["slice"]]["start_ns"] // MS)
            for group in document["metrics"][0]["costs"]] == [(100, 0), (100, 200), (101, 100)]
    assert [sample["heap"] for sample in document["memory"]] == [300, 900, 100]
