"""The interpreters that the tests run, and stacks with their lines."""

import json
import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import PYTHON, SOURCE, ringprof

PROGRAMS = Path(__file__).resolve().parent / "programs"
INSTALLED = SOURCE / "build/pythons"
VERSIONS = (Path(__file__).parent / "versions.txt").read_text().split()
# The system's is stripped, and its program is not position-independent.
PYTHONS = {"system": Path(PYTHON), **{version: INSTALLED / version / "bin/python3" for version in VERSIONS}}
PYTHONS |= {path: Path(path) for path in os.environ.get("MORE_PYTHONS", "").split(":") if path}


def on(*versions):
    """Runs a test with each of these as its `python`; with none, with all."""
    return pytest.mark.parametrize("python", [
        pytest.param(path, id=name, marks=pytest.mark.skipif(not path.exists(), reason=f"CPython {name} is missing"))
        for name, path in PYTHONS.items() if name in (versions or PYTHONS) or "/" in name])


SOME = on("system", "3.9", "3.15", "3.14t")


def stacks(*flags, profile="out.rprof"):
    """{((name, line), ...): value}, outermost first, with times in nanoseconds."""
    document = json.loads(ringprof("export", "-f", "firefox", *flags, profile).stdout)
    shared, found = document["shared"], Counter()
    names = [shared["stringArray"][name] for name in shared["funcTable"]["name"]]
    frames = [(names[function], line) for function, line in zip(*map(shared["frameTable"].get, ["func", "line"]))]
    paths = []
    for frame, prefix in zip(shared["stackTable"]["frame"], shared["stackTable"]["prefix"]):
        paths.append((() if prefix is None else paths[prefix]) + (frames[frame],))
    for thread in document["threads"]:
        for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            found[paths[stack]] += weight
    return found


def is_python(name):
    return bool(re.search(r" \(.*(\.py|>)(:\d+)?\)$", name))


def python_frames(stack):
    """[(qualified name, line), ...]"""
    return [(name.rsplit(" (", 1)[0], line) for name, line in stack if is_python(name)]


def line_of(program, mark):
    [number] = [number for number, text in enumerate((PROGRAMS / program).read_text().splitlines(), 1)
                if text.endswith(f"# {mark}")]
    return number
