"""naming addresses: agreement with llvm-symbolizer, and time beside it and addr2line"""

import itertools
import json
import os
import platform
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..measure import BUILD, Command, Failure, in_turns, run, wall_s
from ..results import Options, Row, Table, at_most, number

COUNT = 10_000
LIBRARIES = Path("/usr/lib", f"{platform.machine()}-linux-gnu")
BINARIES = {"libc": LIBRARIES / "libc.so.6", "libstdc++": LIBRARIES / "debug/libstdc++.so.6",
            "python3": Path("/usr/bin/python3")}

IDENTICAL = "identical"
SPELLING = "another name of the same function"
PIECE = "a `.part` inlined back into its function, here one frame"
NO_NAME = "llvm-symbolizer has no name, and ours is the symbol table's"
NO_FUNCTION = "outside every function, where llvm-symbolizer borrows a name"
UNEXPLAINED = "unexplained"
VERDICTS = (IDENTICAL, SPELLING, PIECE, NO_NAME, NO_FUNCTION, UNEXPLAINED)


class Frame(NamedTuple):
    name: str
    place: tuple[str, int] | None


def frame(name: str, file: str, line: int) -> Frame:
    return Frame(name, (os.path.basename(file), line) if line else None)


def fed(*command: str | Path) -> Command:
    return ["sh", "-c", 'exec "$@" < addresses', "sh", *command]


def write_addresses(binary: Path) -> list[int]:
    text = re.search(r" \.text +\w+ +(\w+) \w+ (\w+)", run(["readelf", "-SW", binary]).stdout)
    if not text:
        raise Failure(f"{binary} has no code")
    choose = random.Random(binary.name)
    addresses = [int(text[1], 16) + choose.randrange(int(text[2], 16)) for _ in range(COUNT)]
    Path("addresses").write_text("".join(f"{address:#x}\n" for address in addresses))
    return addresses


class Symbols:
    """The symbol table, as binutils reads it."""

    def __init__(self, binary: Path):
        found = re.search(r"Build ID: (\w\w)(\w+)", run(["readelf", "-n", binary]).stdout)
        separate = Path(f"/usr/lib/debug/.build-id/{found[1]}/{found[2]}.debug") if found else binary
        self.starts: dict[str, set[int]] = defaultdict(set)
        self.ranges: dict[str, list[range]] = defaultdict(list)
        listing = run(["nm", "-S", separate if separate.exists() else binary]).stdout
        for start, size, name in re.findall(r"^(\w+) (?:(\w{16}) )?[tTwWi] ([^@\n]+)", listing, re.M):
            self.starts[name.split(".")[0]].add(int(start, 16))
            self.ranges[name.split(".")[0]].append(range(int(start, 16), int(start, 16) + int(size or "0", 16)))

    def same_function(self, ours: str, theirs: str) -> bool:
        ours, theirs = (re.sub(r"\.(cold|part|isra|constprop|lto_priv|localalias).*|@.*", "", name)
                        for name in (ours, theirs))
        return (ours == theirs or ours.endswith(f"::{theirs}") or bool(self.starts[ours] & self.starts[theirs])
                or ours.lstrip("_") == theirs.removeprefix("__GI_").lstrip("_")
                or self.spelled(ours) == self.spelled(theirs))

    @staticmethod
    def spelled(name: str) -> str:
        """gcc mangles constructors, destructors and argument packs in several ways."""
        return re.sub(r"(CI?|D)[0-5]", r"\1", name).replace("J", "I") if name.startswith("_Z") else name

    def same_chain(self, ours: list[Frame], theirs: list[Frame]) -> bool:
        return len(ours) == len(theirs) and all(
            a.place == b.place and self.same_function(a.name, b.name) for a, b in zip(ours, theirs))


def without_repeats(chain: list[Frame], symbols: Symbols) -> list[Frame]:
    return chain[:1] + [outer for inner, outer in itertools.pairwise(chain)
                        if not symbols.same_function(outer.name, inner.name)]


def judge(address: int, ours: list[Frame], theirs: list[Frame], symbols: Symbols) -> str:
    if ours == theirs:
        return IDENTICAL
    if symbols.same_chain(ours, theirs):
        return SPELLING
    if not theirs[-1].name and any(address in each for each in symbols.ranges[ours[-1].name]):
        theirs = [*theirs[:-1], theirs[-1]._replace(name=ours[-1].name)]
        if symbols.same_chain(ours, theirs):
            return NO_NAME
    if len(ours) < len(theirs) and symbols.same_chain(*(without_repeats(chain, symbols) for chain in (ours, theirs))):
        return PIECE
    if not ours[-1].name and not any(address in each for each in itertools.chain(*symbols.ranges.values())):
        return NO_FUNCTION
    return UNEXPLAINED


def compare(binary: Path, addresses: list[int], command: Command) -> Counter[str]:
    ours = [[frame(name, file, int(line)) for name, file, line, *_ in (row.split("\t") for row in chain.split("\n"))]
            for chain in run(command).stdout.split("\n\n")[:-1]]
    printed = run(fed("llvm-symbolizer", "--no-demangle", "--output-style=JSON", "-e", binary)).stdout
    theirs = [[frame(each["FunctionName"], each["FileName"], each["Line"]) for each in json.loads(line)["Symbol"]]
              for line in printed.splitlines()]
    if sum(bool(chain[0].place) for chain in theirs) < COUNT / 2:
        raise Failure(f"the debug information of {binary} is not installed")
    symbols = Symbols(binary)
    return Counter(judge(*case, symbols) for case in zip(addresses, ours, theirs, strict=True))


def rows(options: Options) -> Iterator[Row | Table]:
    verdicts = {}
    for name, binary in BINARIES.items():
        ours = fed(BUILD / "tests/symbolize/name_addresses", binary)
        counts = verdicts[name] = compare(binary, write_addresses(binary), ours)
        agreed = 100 * (counts[IDENTICAL] + counts[SPELLING] + counts[PIECE]) / (COUNT - counts[NO_NAME])
        yield Row(f"{COUNT:,} addresses in {name} with llvm-symbolizer's functions, files and lines",
                  f"{agreed:.2f}% of the {COUNT - counts[NO_NAME]:,} that it names; {counts[UNEXPLAINED]} unexplained",
                  "99.9%, and the rest explained", agreed >= 99.9 and not counts[UNEXPLAINED])

        # Nobody demangles, so that all three do the same work.
        peers = {"llvm-symbolizer": fed("llvm-symbolizer", "--no-demangle", "-e", binary),
                 "addr2line": fed("addr2line", "-fie", binary)}
        times = in_turns(options.rounds, {"ringprof": ours} | peers, wall_s)
        yield at_most(f"time to name them in {name}, against the faster peer",
                      times["ringprof"] / min(times[peer] for peer in peers), 0.5, "×",
                      ", ".join(f"{who} {number(1000 * time)} ms" for who, time in times.items()))
    yield Table("How the names compare with llvm-symbolizer's. The first three rows count as agreement.",
                ["", *verdicts], [[kind, *(str(counts[kind]) for counts in verdicts.values())] for kind in VERDICTS])
