"""Files, options and names that are wrong or hostile, and streams of every kind."""

import fcntl
import os
import re
import signal
import subprocess
import threading
import zlib
from pathlib import Path

import pytest
from forge import COSTS, FUNCTION, LOCATION, MODULE, NAME, NODE, TIMER, Forge, chunks_of, everything, records_of, simple
from harness import BUILD, RINGPROF, folded, listing, ringprof
from reading import choices, on_terminal


def refusal(*arguments, status):
    result = ringprof(*arguments, status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1
    return result.stderr


def test_the_bytes_are_as_documented():
    path = simple(BUILD).save()
    data = path.read_bytes()
    assert data[:12] == b"\x89RPROF\r\n\1\0\0\0"
    assert data[16:20] == zlib.crc32(chunks_of(data)[0]).to_bytes(4, "little")
    assert data[20:24] == zlib.crc32(data[12:20]).to_bytes(4, "little")
    assert records_of(path).endswith(b"\x12\5\x80\x94\xeb\xdc\3")  # The end, at 10^9 ns.


def test_a_cut_file_opens_as_far_as_it_goes_and_says_so():
    data, totals = everything(BUILD).save().read_bytes(), []
    for size in [*range(1, len(data), 23), len(data) - 1]:
        Path("cut").write_bytes(data[:size])
        assert "cut is cut short" in ringprof("report", "--view", "summary", "cut").stdout
        totals.append(listing(profile="cut").get("TOTAL", 0))
    assert totals == sorted(totals) and set(totals) == {0, 332, 715}


@pytest.mark.parametrize("change, reason", [
    (lambda data: b"", "not a ringprof profile"), (lambda data: b"\x7fELF" + data, "not a ringprof profile"),
    (lambda data: data[:8] + b"\2" + data[9:], "use a newer ringprof"),
    (lambda data: data[:-9] + b"?" + data[-8:], "checksum is wrong"),
    (lambda data: data[:13] + b"\x7f" + data[14:], "damaged in the chunk at byte 12")])
def test_a_bad_file_gets_one_line(change, reason):
    Path("bad").write_bytes(change(everything(BUILD).save().read_bytes()))
    assert re.match(f"ringprof: bad: .*{reason}", refusal("report", "out.rprof", "bad", status=1))
    assert reason in refusal("diff", "out.rprof", "bad", status=2)


def test_what_would_overflow_or_explode_is_refused():
    forge = simple(BUILD)
    forge.put(COSTS, 1, 0, 0, 0, [(forge.stack("main"), 2**61)] * 2)
    assert "add up to more than the limit" in refusal("report", forge.save(), status=1)

    forge = simple(BUILD)
    location = forge.put(LOCATION, forge.put(MODULE, 0, 0, 0, "x", ""), 1)
    forge.put(NAME, location, 3, [(forge.put(FUNCTION, 1, 0, 0, 0, 1), 0, 0)] * 1000, 0)
    for parent in range(2000):
        forge.put(NODE, parent, location)
    assert "more inlined frames than the limit" in refusal("report", forge.save(), status=1)


def test_the_deepest_stack_works_in_every_view():
    forge = simple(BUILD)
    forge.time(["ping", "pong"] * 8192, 5)
    forge.save()
    assert len(*folded()) == 16384
    for name in "summary", "top", "tree", "callers":
        assert "pong" in ringprof("report", "--view", name).stdout


def test_the_newest_file_is_the_default():
    assert "no .rprof file" in refusal("report", status=1)
    for age, name in enumerate(["z.rprof", "new one.rprof", "a.rprof.old"]):
        forge = simple(BUILD)
        forge.time("main", age + 1)
        os.utime(forge.save(name), (age, age))
    assert ringprof("report").stdout.endswith(" 2 TOTAL\n")


def test_a_locked_file_is_waited_for():
    data = everything(BUILD).save().read_bytes()
    with open("out.rprof", "wb", buffering=0) as out:
        fcntl.flock(out, fcntl.LOCK_EX)
        out.write(data[:200])
        threading.Timer(0.1, lambda: (out.write(data[200:]), fcntl.flock(out, fcntl.LOCK_UN))).start()
        assert listing()["TOTAL"] == 1147


@pytest.mark.parametrize("arguments, status, reason", [
    ("frobnicate", 2, "unknown command"), ("report --colour", 2, "unknown option --colour"),
    ("report -f html", 2, "unknown option -f"), ("report --view", 2, "--view needs a VIEW"),
    ("report --view flat", 2, "not one of listing, summary"), ("report --raw=1", 2, "takes no value"),
    ("report -n 1.5", 2, "not a number of rows"), ("report -n -1", 2, "not a number of rows"),
    ("report --from soon", 2, "not a time"), ("report --from nan", 2, "not a time"), ("report --to 0", 2, "empty"),
    ("report --from 2 --to 1", 2, "later than"), ("report --focus (", 2, "not a regular expression"),
    ("report --ignore=", 2, "empty pattern"), ("report --focus *lex*", 2, "needs no *"),
    ("report -vtop --suppressions x", 2, "for the view leaks"), ("report -vlisting --category a=b", 2, "for the views"),
    ("top a b", 2, "one file"), ("control stop missing", 1, "cannot open missing"),
    ("export", 2, "needs a format"), ("annotate", 2, "needs a function"), ("annotate out.rprof", 2, "needs a function"),
    ("diff out.rprof", 2, "needs two files"), ("diff --fail-above ten a b", 2, "not a percentage"),
    ("report missing", 1, "cannot open missing"), ("report .", 1, "Is a directory"),
    ("report --metric bytes", 1, "record -m allocations"), ("report --view leaks", 1, "record -m allocations"),
    ("report --thread x", 1, 'no thread matches "x"'), ("report --process app,x", 1, 'no process matches "x"'),
    ("report --timer x", 1, "Timer with name x not found."), ("report -o out.rprof", 1, "would overwrite"),
    ("export -f folded -o no/where", 1, "cannot write no/where"), ("report -o /dev/full", 1, "No space left")])
def test_a_mistake_gets_one_line_and_the_documented_status(arguments, status, reason):
    forge = simple(BUILD)
    forge.time("main", 5)
    forge.save()
    assert reason in refusal(*arguments.split(), status=status)


def test_options_work_as_people_type_them():
    everything(BUILD).save("-x y.rprof")
    clean = ringprof("report", "--view", "top", "--metric", "lock_wait", "--from", "1", "./-x y.rprof").stdout
    assert "40.0 ms" in clean
    assert clean == ringprof("report", "--view=TOP", "-m", " Lock-Wait ", "--from=1000 MS", "--", "-x y.rprof").stdout
    assert clean == ringprof("report", "./-x y.rprof", "-vtop", "--metric=lock wait", "--from=1.0s").stdout
    assert clean == ringprof("report", "./-x y.rprof", "-vtop", "-m", "Locks", "--from", "1 seconds").stdout
    assert clean == ringprof("report", "./-x y.rprof", "-vtop", "-mlocks", "--from", "1000000 µs").stdout


def test_a_file_that_is_named_twice_counts_once():
    Path("link").symlink_to(everything(BUILD).save())
    assert listing("link", "./out.rprof")["TOTAL"] == 1147


def test_a_dash_is_the_standard_input():
    data = everything(BUILD).save().read_bytes()
    assert b" 1147 TOTAL\n" in subprocess.run([RINGPROF, "report", "-"], input=data, capture_output=True).stdout


def test_help_has_examples_for_every_command():
    assert re.fullmatch(r"ringprof \d+\.\d+\.\d+\n", ringprof("--version").stdout)
    commands = re.findall(r"^  (\w+)  ", ringprof("--help").stdout, re.M)
    assert {"report", "export", "annotate", "diff"} <= set(commands)
    for command in commands:
        assert f"  ringprof {command} " in ringprof("help", command).stdout.partition("Examples:")[2]


HOSTILE = os.fsdecode(b"a</script>;\"'\n\x1b[2J\xff\xc2\x9b\xe2\x80\xae%s%n\xc3\xa9")
CLEANED = "a</script>;\"'_\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae%s%né"


def test_hostile_names_stay_text():
    forge = Forge(BUILD, "time,time_thread,allocations", source=HOSTILE, host=HOSTILE)
    forge.thread(HOSTILE, process=forge.process(HOSTILE, arguments=HOSTILE, status=1))
    forge.slice()
    forge.cost(["main", f"{HOSTILE}:3"], timer=forge.put(TIMER, 0, HOSTILE), time=10**9, bytes=9, live=9)
    path = forge.save(HOSTILE.replace("/", ""))
    commands = [["report", "--view", name] for name in choices("report", "view")]
    for command in *commands, ["annotate", "script"], ["diff", path], ["report", "--thread", HOSTILE + "?"]:
        result = ringprof(*command, path, status=None)
        assert result.returncode in (0, 1) and (result.stdout + result.stderr).replace("\n", "").isprintable()
    assert listing("--raw", profile=path) == {CLEANED: 1000, "TOTAL": 1000}
    assert folded("--raw", profile=path) == {("main", CLEANED.replace(";", "_")): 1000}


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_views_fit_the_terminal(columns):
    forge = simple(BUILD)
    for depth in range(1, 40):
        forge.time([f"{'wide界' * 30}{level}:1" for level in range(depth)] + ["leaf:2"], 100)
    forge.time("wide界" * 30 + ":1", 100)
    forge.save()
    for name in "top", "tree", "callers", "lines", "threads", "processes", "timeline":
        text = on_terminal("report", "--view", name, columns=columns, env={"NO_COLOR": "1"})
        assert max(len(line) + line.count("界") for line in text.splitlines()) <= columns, text


def test_colour_is_only_for_a_terminal_that_wants_it():
    everything(BUILD).save()
    assert "\x1b[" in on_terminal("report", "--view", "top")
    assert "\x1b" not in on_terminal("report", "--view", "top", env={"NO_COLOR": "1"})
    assert "\x1b" not in on_terminal("report") + ringprof("report", "--view", "top").stdout


def test_slow_work_shows_progress_on_a_terminal():
    text = on_terminal("report", "/dev/stdin", stdin_later=everything(BUILD).save().read_bytes())
    assert "reading the profile" in text and "\r\x1b[Kprofile_time:" in text


@pytest.mark.parametrize("ignored", [False, True])
def test_a_closed_pipe_is_quiet(ignored):
    forge = simple(BUILD)
    forge.time("main", 5)
    forge.save()
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([RINGPROF, "report"], stdout=writer, stderr=subprocess.PIPE, restore_signals=not ignored)
    assert result.stderr == b"" and result.returncode == (0 if ignored else -signal.SIGPIPE)


def test_a_label_is_one_threads_even_if_its_name_fills_the_kernels_room():
    forge = simple(BUILD)
    for tid, ms in (1, 10), (2, 20):
        forge.time("main", ms, forge.thread("fifteen_letters", tid))
    forge.save()
    totals = [listing("--thread", f"fifteen_letters{end}")["TOTAL"] for end in (" (1)", " (2)", "_and_more")]
    assert totals == [10, 20, 30]


@pytest.mark.parametrize("name", ["[jit]", "[MPI]", "[MPI helper thread]", "[OpenMP idle]", "[OpenMP barrier]"])
def test_a_row_in_brackets_is_no_set_of_letters(name):
    forge = simple(BUILD)
    forge.time([name], 10)
    forge.time("Main", 20)
    forge.save()
    assert listing("--focus", name) == {name: 10, "TOTAL": 10}
