"""Readers for what the subjects print, and for the views of waits."""

import json
import os
import re
from collections import defaultdict

from harness import SUBJECTS, ringprof

STALLS = SUBJECTS / "stalls_stalls"
MS = {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1000}
TIME = r"~?([\d.]+) (ns|µs|ms|s)\b"


def report(view, *flags, profile="out.rprof"):
    return ringprof("report", "--view", view, *flags, profile).stdout


def printed(result):
    """{label: [(number, number), ...]}, with the folder's name where a label has "./"."""
    found = defaultdict(list)
    for line in result.stdout.splitlines():
        label, first, second = line.rsplit(" ", 2)
        found[label.replace("./", os.getcwd() + "/")].append((int(first), int(second)))
    return found


def lengths_ms(result):
    return {label: sum(end - start for start, end in spans) / 1000 for label, spans in printed(result).items()}


def start_ms():
    return json.loads(ringprof("export", "-f", "json", "-n", 1, "out.rprof").stdout)["start_unix_ms"]


def spans_ms(result, label):
    """As the profile counts time."""
    zero = start_ms()
    return [(start / 1000 - zero, end / 1000 - zero) for start, end in printed(result)[label]]


def between(start_ms, end_ms):
    return ["--from", f"{start_ms:.3f}ms", "--to", f"{end_ms:.3f}ms"]


def things_ms(view, *flags, **options):
    """The rows of `blocked` or `locks`, as {what: milliseconds}."""
    rows = re.findall(rf"^ *{TIME} +[\d.]+% +~?[\d,]+ +(?:[\d.]+ \S*s  +)?(.+?)  ",
                      report(view, *flags, **options), re.M)
    return {name: float(number) * MS[unit] for number, unit, name in rows}


def single_waits(text):
    """{a row's first line: [(start, length, the rest), ...]}, in milliseconds."""
    return {row.split("\n")[0]: [(1000 * float(start), float(number) * MS[unit], rest)
                                 for start, number, unit, rest in re.findall(rf"at ([\d.]+) s +{TIME} +(.*)", row)]
            for row in text.split("\n\n")[1:]}
