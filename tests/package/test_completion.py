"""Completion, as real interactive shells give it when Tab is pressed."""

import os
import pty
import re
import select
import subprocess

import pytest

from harness import find_file, run, skip_without_tools
from installed import commands, install, modes, options

# Ctrl-T prints the line so far between marks, and empties it.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], r"""
        . "$BASH_LIBRARY"; . "$PREFIX/share/bash-completion/completions/ringprof"
        show() { printf '\1%s\2' "$READLINE_LINE"; READLINE_LINE=; }; bind -x '"\C-t": show'"""),
    "zsh": (["zsh", "-f", "-i"], r"""
        fpath=("$PREFIX/share/zsh/site-functions" $fpath); autoload compinit; compinit -u -D; bindkey -e
        show() { printf '\1%s\2' "$BUFFER"; BUFFER=; }; zle -N show; bindkey '^T' show"""),
}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("tree") / "with space")


@pytest.fixture(scope="module", params=SHELLS)
def press_tab(request, prefix, tmp_path_factory):
    command, setup = SHELLS[request.param]
    skip_without_tools(command)
    library = find_file("share/bash-completion/bash_completion")
    if request.param == "bash" and not library:
        pytest.skip("bash-completion is not installed")
    folder = tmp_path_factory.mktemp("files")
    for name in ["my app.rprof", "my notes.txt", "lsan.supp", "debug.txt", "setup"]:
        (folder / name).write_text(setup + "\nprintf '\\1ready\\2'\n")
    (folder / "debug-files").mkdir()
    ours, theirs = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=theirs, stdout=theirs, stderr=theirs, cwd=folder,
        env=os.environ | {"PREFIX": str(prefix), "PATH": f"{prefix}/bin:{os.environ['PATH']}", "TERM": "vt100",
                          "HOME": str(folder), "INPUTRC": "/dev/null", "PS1": "> ", "BASH_LIBRARY": str(library)})

    def send(keys):
        os.write(ours, keys.encode())
        seen = b""
        while not (found := re.search(b"\1([^\1]*)\2", seen)):
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)
        return found[1].decode().rstrip()

    assert send(". ./setup\n") == "ready"
    yield lambda line: send(f"{line}\t\x14")
    shell.kill()
    shell.wait()
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("typed, added", [
    ("reco", "rd"),
    ("--vers", "ion"),
    ("help ann", "otate"),
    ("record --sam", "ple-bytes"),
    ("record -m allo", "cations"),
    ("record --mode=time,allo", "cations"),
    ("record -q -F 100 sqlite", "3"),
    ("record --rate=100 -- sqlite", "3"),
    ("record --rate=100 cat my\\ n", "otes.txt"),
    ("record -o x.rprof ringprof repo", "rt"),
    ("report --view=tre", "e"),
    ("report -v lea", "ks"),
    ("report --focus my", ""),
    ("report --own my", "\\ app.rprof"),
    ("report --suppressions=ls", "an.supp"),
    ("report --debug-dir deb", "ug-files/"),
    ("export -f fol", "ded"),
    ("annotate my", ""),
    ("annotate solve my", "\\ app.rprof"),
    ("diff old.rprof my", "\\ app.rprof"),
    ("control sto", "p"),
    ("control stop my", "\\ app.rprof"),
    ("nonsense --", ""),
])
def test_tab_completes(press_tab, typed, added):
    assert press_tab(f"ringprof {typed}") == f"ringprof {typed}{added}"


def test_all_that_help_lists_is_offered(prefix):
    def offered(*words):
        kind, *lines = run(prefix / "libexec/ringprof/complete", *words).stdout.splitlines()
        assert kind == "words"
        return [line.split(":")[0] for line in lines]

    assert offered("") == [*commands(), "--help", "--version"]
    assert offered("record", "-m", "") == modes()
    for command in commands():
        assert offered(command, "--") == list(options(command))
        for option, choices in options(command).items():
            assert not choices or offered(command, option, "") == choices
