"""Every #include points down the layers that docs/architecture.md draws.

In a row of that drawing, a folder may include itself and those to its right, but not those between the same two `>`.
`.` is the files directly in the row's top folder, and `x/*` is each subfolder of x, on its own.
"""

import graphlib
import os
import re
from collections import defaultdict
from pathlib import Path, PurePath

import pytest

from harness import SOURCE

ROWS_BELOW = {
    "preload": {"common"},
    "collector": {"symbolize", "common"},
    "report": {"symbolize", "common"},
    "symbolize": {"common"},
}
SOURCE_SUFFIXES = {".c", ".h", ".S", ".cpp", ".inc", ".def"}


def read_layers(root):
    """{a folder or pattern: how far to the right it stands in its row}"""
    text = (root / "docs/architecture.md").read_text()
    block = re.search(r"^## Layers\n(?:(?!^## ).)*?^```\w*\n(.*?)^```", text, re.M | re.S)
    assert block, "docs/architecture.md has no fenced block under '## Layers'"
    layers = {}
    for top, row in (line.split(maxsplit=1) for line in block[1].splitlines() if line.strip()):
        for layer, names in enumerate(row.split(">")):
            for folder in (PurePath(top, name) for name in names.split()):
                assert folder not in layers, f"{folder} is placed twice"
                layers[folder] = layer
    return layers


def source_files(root):
    for folder, subfolders, names in os.walk(root):
        folder = Path(folder)
        subfolders[:] = sorted(name for name in subfolders if is_product(root, folder / name))
        yield from (folder / name for name in sorted(names) if Path(name).suffix in SOURCE_SUFFIXES)


def is_product(root, folder):
    return not (folder.name.startswith(".") or folder.name == "node_modules" or (folder / "CMakeCache.txt").exists()
                or folder.parent == root and re.fullmatch(r"tests|docs|build.*", folder.name))


def included_files(root, file):
    """Relative to the root. Angle brackets count if they reach a file of the project."""
    for bracket, name in re.findall(r'^\s*#\s*include\s*(["<])([^">]+)', file.read_text(), re.M):
        path = file.parent / name if bracket == '"' and (file.parent / name).exists() else root / name
        if bracket == '"' or path.exists():
            yield PurePath(os.path.relpath(path, root))


def faults(root):
    layers = read_layers(root)

    def layer(folder):
        return layers.get(folder, layers.get(folder.parent / "*"))

    def direction(folder, other):
        if layer(other) is None:
            return "outside the layers"
        if folder.parts[0] != other.parts[0]:
            return None if other.parts[0] in ROWS_BELOW.get(folder.parts[0], ()) else "across rows"
        return None if layer(other) > layer(folder) else "sideways" if layer(other) == layer(folder) else "up"

    found, uses = set(), defaultdict(set)
    for file in source_files(root):
        name = file.relative_to(root)
        if layer(name.parent) is None:
            found.add(f"{name.parent} is not placed")
        for header in included_files(root, file):
            if header.parent != name.parent:
                uses[name.parent].add(header.parent)
                if layer(name.parent) is not None and (wrong := direction(name.parent, header.parent)):
                    found.add(f"{name} includes {header}: {wrong}")
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        found.add(f"a circle: {', '.join(sorted({str(folder) for folder in error.args[1]}))}")
    return sorted(found)


def test_the_product_keeps_to_its_layers():
    found = faults(SOURCE)
    assert not found, "\n".join(found)


DOCUMENT = """# Made up

```
report/  text > .
```

## Layers

Some words.

```
preload/     .  >  safe
collector/   .  >  sources/* output  >  store
report/      .  >  text
symbolize/   .  >  elf
common/      format  >  base
```
"""


def faults_in(includes, document=DOCUMENT):
    """Of a made-up tree: {a file: what follows its #include}."""
    files = {"docs/architecture.md": document, "collector/main.h": "", "collector/store/a.h": ""}
    for name, text in (files | {name: f"#include {header}\n" for name, header in includes.items()}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return faults(Path.cwd())


def test_includes_that_point_down_pass():
    assert faults_in({
        "collector/a.c": '"collector/sources/rings/a.h"',
        "collector/b.c": '"collector/store/a.h"',
        "collector/sources/rings/a.c": '"collector/sources/rings/a.h"',
        "collector/sources/perf/a.c": '"collector/store/a.h"',
        "collector/store/a.c": '"a.h"',
        "collector/store/b.c": '"symbolize/a.h"',
        "report/a.c": '"report/text/a.h"',
        "report/text/a.c": '"common/format/a.h"',
        "preload/safe/a.c": '"common/base/a.h"',
        "symbolize/elf/a.c": '"common/base/a.h"',
        "common/base/a.c": "<sys/stat.h>",
        "tests/unit/a.c": '"collector/main.h"',
        "build/made.c": '"collector/main.h"',
    }) == []


@pytest.mark.parametrize("file, header, fault", [
    ("collector/store/a.c", '"collector/output/a.h"', "collector/output/a.h: up"),
    ("collector/store/a.S", '"collector/main.h"', "collector/main.h: up"),
    ("collector/store/b.h", '"../main.h"', "collector/main.h: up"),
    ("collector/store/a.c", "<collector/main.h>", "collector/main.h: up"),
    ("common/base/a.c", '"common/format/a.h"', "common/format/a.h: up"),
    ("collector/output/a.c", '"collector/sources/rings/a.h"', "collector/sources/rings/a.h: sideways"),
    ("collector/sources/perf/a.c", '"collector/sources/rings/a.h"', "collector/sources/rings/a.h: sideways"),
    ("report/a.c", '"collector/store/a.h"', "collector/store/a.h: across rows"),
    ("collector/a.c", '"preload/safe/a.h"', "preload/safe/a.h: across rows"),
    ("preload/a.c", '"symbolize/a.h"', "symbolize/a.h: across rows"),
    ("symbolize/a.c", '"report/text/a.h"', "report/text/a.h: across rows"),
    ("common/format/a.c", '"symbolize/elf/a.h"', "symbolize/elf/a.h: across rows"),
    ("report/a.c", '"tests/a.h"', "tests/a.h: outside the layers"),
])
def test_a_wrong_include_is_named(file, header, fault):
    assert faults_in({file: header}) == [f"{file} includes {fault}"]


@pytest.mark.parametrize("folder", ["report/new", "collector/sources", "collector/sources/rings/deep", "common", "new"])
def test_a_folder_that_is_not_placed_is_named(folder):
    assert faults_in({f"{folder}/a.c": "<stdio.h>"}) == [f"{folder} is not placed"]


def test_a_circle_is_named():
    assert "a circle: collector, collector/output, collector/store" in faults_in({
        "collector/a.c": '"collector/output/a.h"',
        "collector/output/a.c": '"collector/store/a.h"',
        "collector/store/a.c": '"collector/main.h"',
    })


@pytest.mark.parametrize("document, complaint", [
    ("## Layers\n\n## Other\n```\nreport/ .\n```\n", "no fenced block"),
    ("## Layers\n```\nreport/ text > . > text\n```\n", "report/text is placed twice"),
])
def test_a_faulty_drawing_is_refused(document, complaint):
    with pytest.raises(AssertionError, match=complaint):
        faults_in({}, document)
