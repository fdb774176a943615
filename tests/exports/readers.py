"""Reads each export back as {stack: value}, outermost frame first, in nanoseconds, bytes or counts."""

import base64
import gzip
import json
import re
from collections import Counter
from itertools import islice
from pathlib import Path

from harness import ringprof, run

# Every column of a table in the Firefox Profiler's processed format, version 60.
FIREFOX_TABLES = {
    "stackTable": "frame prefix",
    "frameTable": "address inlineDepth category subcategory func nativeSymbol innerWindowID line column",
    "funcTable": "name isJS relevantForJS resource source lineNumber columnNumber",
    "resourceTable": "type lib name host",
    "nativeSymbols": "libIndex address name functionSize",
    "sources": "filename uuid",
}


def export(name, *flags, profile="out.rprof"):
    ringprof("export", "-f", name, "-o", f"out.{name}", *flags, profile)
    return Path(f"out.{name}")


def load(path):
    return json.loads(path.read_bytes().decode())


def path_of(node, parents, name_of):
    names = []
    while node is not None and (name := name_of(node)) is not None:
        names.append(name)
        node = parents[node]
    return tuple(reversed(names))


def metric_stacks(document, metric):
    names = [function["name"] for function in document["functions"]] + [None]
    nodes, stacks = metric["nodes"], Counter()
    for group in metric["costs"]:
        assert len(group["nodes"]) == len(group["values"])
        for node, value in zip(group["nodes"], group["values"]):
            stacks[path_of(node, nodes["parent"], lambda each: names[nodes["function"][each]])] += value
    assert sum(stacks.values()) == metric["total"]
    return stacks


def read_json(path):
    document = load(path)
    [metric] = document["metrics"]
    assert sum(function["self"] for function in document["functions"]) == metric["total"]
    return metric_stacks(document, metric)


def page_document(path):
    packed = re.search(r'id="data">([^<]*)</script>\n\Z', path.read_bytes().decode())[1]
    return json.loads(gzip.decompress(base64.b64decode(packed, validate=True)))


def page_stacks(document, metric):
    """As the page opens on that metric."""
    paths, path = [()], []
    for depth, key in zip(metric["depths"], metric["keys"]):
        path[depth - 1:] = [key >= 0 and document["functions"][document["lines"]["function"][key]]["name"]]
        paths.append(tuple(name for name in path if name))
    [table], peak, values = metric["tables"], metric.get("peaks", {"shared": [None]})["shared"][0], Counter()
    cells = zip(table["nodes"], table["values"])
    for thread, step, size in zip(table["thread"], table["step"], table["size"]):
        node = 0
        for change, value in islice(cells, size):
            node += change
            if not peak or step == peak["step"] and document["run"]["threads"][thread]["process"] in peak["processes"]:
                values[node] += value
    return sum((Counter({paths[node]: max(value, 0)}) for node, value in values.items()), Counter())


def read_html(path):
    document = page_document(path)
    return page_stacks(document, document["metrics"][0])


def speedscope_profiles(path):
    document, found = load(path), {}
    frames = document["shared"]["frames"]
    for profile in document["profiles"]:
        stacks = found[profile["name"]] = Counter()
        assert len(profile["samples"]) == len(profile["weights"])
        for stack, weight in zip(profile["samples"], profile["weights"]):
            assert weight >= 0
            stacks[tuple(frames[frame]["name"] for frame in stack)] += weight
        assert sum(stacks.values()) == profile["endValue"]
    return found


def read_speedscope(path):
    stacks = next(iter(speedscope_profiles(path).values()))
    del stacks[()]  # The gaps.
    return stacks


def check_table(table, columns):
    assert {len(table[column]) for column in columns.split()} == {table["length"]}


def read_firefox(path):
    document, stacks = load(path), Counter()
    shared = document["shared"]
    assert document["meta"]["preprocessedProfileVersion"] == 60 and document["threads"]
    for name, columns in FIREFOX_TABLES.items():
        check_table(shared[name], columns)
    prefixes = shared["stackTable"]["prefix"]
    assert all(prefix is None or prefix < stack for stack, prefix in enumerate(prefixes))
    names = [shared["stringArray"][shared["funcTable"]["name"][shared["frameTable"]["func"][frame]]]
             for frame in shared["stackTable"]["frame"]]
    for thread in document["threads"]:
        samples = thread["samples"]
        check_table(samples, "stack time weight")
        check_table(thread["markers"], "name startTime endTime phase category data")
        assert samples["time"] == sorted(samples["time"]) and isinstance(thread["pid"], str)
        scale = {"tracing-ms": 10**6, "bytes": 1, "samples": 1}[samples["weightType"]]
        for stack, weight in zip(samples["stack"], samples["weight"]):
            stacks[path_of(stack, prefixes, names.__getitem__)] += round(weight * scale)
    return stacks


def pprof(path, *flags):
    result = run("go", "tool", "pprof", *flags, path)
    assert "symboliz" not in result.stderr.lower()
    return result.stdout


def pprof_metrics(path):
    """{sample type: stacks}, in the file's order. The default type ends with [dflt]."""
    samples, locations = pprof(path, "-raw").split("\nSamples:\n")[1].split("\nMappings\n")[0].split("\nLocations")
    frames = {}
    line = r"^ *(?:(\d+): 0x\w+ (?:M=\d+ )?)?(.*?) (?:\S*|/.*):\d+(?::0)? s=\d+"
    for number, name in re.findall(line, locations, re.M):
        chain = frames.setdefault(number, []) if number else frames[next(reversed(frames))]
        chain.append(name)
    found = {name: Counter() for name in samples.splitlines()[0].split()}
    for values, stack in re.findall(r"^([\d ]+): ([\d ]+)$", samples, re.M):
        names = tuple(reversed([name for number in stack.split() for name in frames[number]]))
        for stacks, value in zip(found.values(), values.split()):
            stacks[names] += int(value)
    return {name: +stacks for name, stacks in found.items()}


def read_pprof(path):
    [stacks] = [stacks for name, stacks in pprof_metrics(path).items() if name.endswith("[dflt]")]
    return stacks


def annotate(path, *flags):
    """{function: value} as callgrind_annotate prints them, and its total."""
    result = run("callgrind_annotate", "--auto=no", "--show-percs=no", "--threshold=100", *flags, path)
    assert result.stderr == ""
    functions = Counter()
    for value, name in re.findall(r"^ *([\d,]+) +[^:\n]*:(.*?)(?: \[[/?\[].*\])?$", result.stdout, re.M):
        functions[name] += int(value.replace(",", ""))
    total = re.search(r"([\d,]*)\.? +PROGRAM TOTALS", result.stdout)[1]  # A dot stands for 0.
    return +functions, int(total.replace(",", "") or 0)


def read_callgrind(path):
    """The format has no stacks, so each holds its innermost function alone."""
    functions, total = annotate(path)
    assert sum(functions.values()) == total
    return Counter({(name,): value for name, value in functions.items()})


READERS = {"html": read_html, "pprof": read_pprof, "speedscope": read_speedscope, "firefox": read_firefox,
           "callgrind": read_callgrind, "json": read_json}
