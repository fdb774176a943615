"""The man pages have all that --help and the headers offer, and no option that is gone."""

import re
from pathlib import Path

import pytest

from harness import SOURCE, ringprof, run
from installed import commands, help_text, modes, options

PAGES = SOURCE / "docs/man"


def plain(section):
    return re.sub(r"\\f[BIR]", "", (PAGES / f"ringprof.{section}").read_text()).replace("\\-", "-")


def entries(text):
    """The heads of the tagged paragraphs."""
    return [re.sub(r"^\.BR? ", "", head) for head in re.findall(r"^\.TP.*\n(.*)", text, re.M)]


@pytest.mark.parametrize("section", [1, 3])
def test_page_renders_without_warnings(section):
    result = run("man", "--warnings=w", "-l", PAGES / f"ringprof.{section}", env={"MANWIDTH": "80", "LC_ALL": "C"})
    assert result.stderr == "" and "SEE ALSO" in result.stdout


def test_commands_are_those_of_help():
    assert sorted(entries(plain(1).split(".SH COMMANDS")[1].split(".SH")[0])) == sorted(commands())


def test_options_and_settings_are_those_of_help():
    pattern = r"(?:-\w, )?--[a-z-]+|RINGPROF_[A-Z_]+"
    offered = {name for command in commands() for name in re.findall(rf"^  +({pattern})", help_text(command), re.M)}
    assert set(re.findall(pattern, "\n".join(entries(plain(1))))) | {"-h, --help"} == offered


def test_modes_views_metrics_and_formats_are_those_of_help():
    offered = {"--mode": set(modes())}
    for command in commands():
        for option, choices in options(command).items():
            if choices:
                offered.setdefault(option, set()).update(choices)
    lists = re.findall(r"^\.TP\n(?:-\w, )?(--[a-z-]+).*\n(?:[^.].*\n)*\.RS\n((?s:.*?))\.RE", plain(1), re.M)
    assert {option: set(entries(body)) for option, body in lists} == offered


def test_every_public_name_of_the_headers_is_described():
    headers = (SOURCE / "preload/ringprof.h").read_text() + (SOURCE / "collector/events/ringprof_monitor.h").read_text()
    names = set(re.findall(r"\b((?:ringprof|RINGPROF|monitor)_\w*[^\W_])\(", headers))
    names |= set(re.findall(r"\bRINGPROF_EVENT_\w+", headers))
    assert len(names) > 20
    assert names - set(re.findall(r"\w+", plain(3).split(".SH DESCRIPTION")[1])) == set()


def test_the_example_profiles_itself():
    Path("example.c").write_text(plain(3).split(".SH EXAMPLES\n.nf\n")[1].split(".fi\n")[0])
    run("cc", "-Wall", "-Werror", "-I", SOURCE / "preload", "example.c", "-ldl")
    assert re.search(r"\d+ solve\n +\d+ TOTAL", ringprof("record", "-q", "./a.out").stderr)
