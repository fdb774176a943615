"""Runs the manual's commands, page by page and in order, and follows its links."""

import os
import re
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, SUBJECTS, record, ringprof, run, skip_without_tools

PAGES = {page.name: page for page in [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]}

# A line that profiles or reads a profile, unless it is a synopsis or needs a server of the reader's own.
OURS = re.compile(r"^(?!\.? ?PREFIX|sudo)(\S+=\S+ )*(ringprof |LD_PRELOAD=libringprof|go tool|callgrind_ann|grep -q)")
NOT_RUNNABLE = re.compile(r"FORMAT|DEBUGINFOD_URLS|PID")

# What a person's pause between two commands gives: a recording that was put in the background has begun.
AFTER_BACKGROUND = """
trap "kill $!; wait" EXIT
until ringprof control stop app.rprof 2> /dev/null; do sleep 0.05; done"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if OURS.search(line) and not NOT_RUNNABLE.search(line)]


def furnish():
    for name in "app", "server":
        os.symlink(SUBJECTS / "manual_app", name)
    Path("script.py").write_text("import json\nfor _ in range(9000): json.dumps([[] for _ in range(50)])\n")
    Path("work.sql").write_text("with c(n) as (select 1 union all select n + 1 from c limit 100000)\n"
                                "select count(*) from c;\n")
    Path("lsan.supp").write_text("leak:libfontconfig\n")
    Path("large.c").write_text(blocks(PAGES["monitors.md"], "c")[0])
    os.makedirs("build/unstripped")
    run("cc", "-shared", "-fPIC", "-I", BUILD / "include", SOURCE / "docs/examples/sizes.c", "-o", "sizes.so")
    for name in "base", "new", "app":
        record("./app", mode="time,allocations", output=f"{name}.rprof")


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if commands(page)])
def test_commands_succeed(name):
    skip_without_tools(line.split()[0] for line in commands(PAGES[name]))
    furnish()
    script = "\n".join(line + AFTER_BACKGROUND * line.endswith("&") for line in commands(PAGES[name]))
    path = os.pathsep.join([str(BUILD / "bin"), "/usr/bin", os.environ["PATH"]])
    result = run("bash", "-euxo", "pipefail", "-c", script, env={"PATH": path, "LD_LIBRARY_PATH": str(BUILD / "lib")})
    assert "ld.so" not in result.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[name].read_text()):
        target = PAGES[name].parent / file if file else PAGES[name]
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), (file, anchor)


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text()
    assert [name for name in PAGES if f"(docs/{name})" not in readme] == ["README.md"]


def test_the_reference_has_every_setting():
    variables = set(re.findall(r"RINGPROF_\w+", ringprof("record", "--help").stdout))
    assert variables == set(re.findall(r"^\| `(RINGPROF_\w+)`", PAGES["reference.md"].read_text(), re.M))
