"""The programs that profilers are compared on. Each is one process, because heaptrack follows no children."""

import json
import random
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from .measure import SOURCE, Command, run, subject

INPUTS = Path(__file__).resolve().parent / "inputs"

# The same allocations in every run, and all of them through malloc.
ENVIRONMENT = {"PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0", "PERL_HASH_SEED": "0", "LC_ALL": "C"}


def lines_of_words(count: int, seed: int = 1) -> list[str]:
    chance = random.Random(seed)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(50_000)]
    return [" ".join(chance.choices(words, k=10)) + "\n" for _ in range(count)]


def text(lines: int) -> Path:
    path = Path(f"text-{lines}")
    path.write_text("".join(lines_of_words(lines)))
    return path


def jq() -> Command:
    records = [{"id": index, "tags": line.split()[:4], "group": index % 97, "text": line}
               for index, line in enumerate(lines_of_words(30_000))]
    Path("records.json").write_text(json.dumps(records))
    return ["jq", "-c", "-f", INPUTS / "groups.jq", "records.json"]


def cc1plus() -> Command:
    run(["g++", "-E", INPUTS / "templates.cpp", "-o", "templates.ii"])
    compiler = run(["g++", "-print-prog-name=cc1plus"]).stdout.strip()
    return [compiler, "-quiet", "-fpreprocessed", "-O1", "templates.ii", "-o", "templates.s"]


def git() -> Command:
    chance = random.Random(2)
    pool = lines_of_words(20_000)
    files = [chance.sample(pool, 300) for _ in range(40)]
    stream = []
    for commit in range(800):
        stream.append(f"commit refs/heads/main\ncommitter A <a@example.org> {commit} +0000\ndata 0\n")
        for index in chance.sample(range(len(files)), 3):
            files[index][chance.randrange(300)] = chance.choice(pool)
            content = "".join(files[index])
            stream.append(f"M 644 inline file{index}\ndata {len(content)}\n{content}\n")
    shutil.rmtree("history.git", ignore_errors=True)
    run(["git", "init", "--bare", "history.git"])
    subprocess.run(["git", "-C", "history.git", "fast-import", "--quiet"], input="".join(stream), text=True, check=True)
    return ["git", "-C", "history.git", "log", "--stat", "--patch", "--patience", "main"]


def xsltproc() -> Command:
    records = (f'<record id="{index}">{line}</record>' for index, line in enumerate(lines_of_words(50_000)))
    Path("records.xml").write_text(f"<records>{''.join(records)}</records>")
    return ["xsltproc", INPUTS / "table.xsl", "records.xml"]


def dot() -> Command:
    chance = random.Random(3)
    edges = (f"n{chance.randrange(max(node - 40, 0), node)} -> n{node};" for node in range(1, 1500) for _ in range(2))
    Path("graph.dot").write_text(f"digraph {{ {' '.join(edges)} }}")
    return ["dot", "-Tsvg", "-Gnslimit=1", "graph.dot"]


def clang_format() -> Command:
    return ["clang-format-14", *sorted(SOURCE.glob("report/*/*.c"))]


# Each function writes its input to the current folder and returns the command.
MAIN: dict[str, Callable[[], Command]] = {
    "python": lambda: ["/usr/bin/python3", "-B", INPUTS / "objects.py"],
    "sqlite3": lambda: ["sqlite3", ":memory:", f".read '{INPUTS / 'queries.sql'}'"],
    "lua": lambda: ["lua5.4", INPUTS / "trees.lua"],
    "jq": jq,
    "cc1plus": cc1plus,
    "threads": lambda: [subject("churn")],
    "perl": lambda: ["perl", INPUTS / "index.pl", text(60_000)],
    "git": git,
    "gawk": lambda: ["gawk", "-f", INPUTS / "pairs.awk", text(90_000)],
    "bash": lambda: ["bash", INPUTS / "words.bash", text(15_000)],
    "cmake": lambda: ["cmake", "-P", INPUTS / "strings.cmake"],
}

# These show whether a gain carries over. Do not tune to them; replace one that has been tuned to.
HELD_OUT: dict[str, Callable[[], Command]] = {
    "ruby": lambda: ["ruby", INPUTS / "graph.rb", text(60_000)],
    "xsltproc": xsltproc,
    "m4": lambda: ["m4", INPUTS / "macros.m4"],
    "dot": dot,
    "clang-format": clang_format,
    "git-threads": lambda: [*git()[:3], "pack-objects", "--all", "--no-reuse-object", "--threads=4", "--window=100",
                            "-q", "again"],
}

PROGRAMS = MAIN | HELD_OUT

# Their peaks differ by several percent from run to run, with the garbage collector or the threads' order.
UNSTEADY = {"ruby", "git-threads"}
