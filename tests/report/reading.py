"""Ways to run the reading commands on out.rprof, and to take their text apart."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import termios

from harness import RINGPROF, ringprof

UNITS = {"ns": 1e-6, "µs": 1e-3, "ms": 1, "s": 1e3, "B": 1, "KiB": 2**10, "MiB": 2**20, None: 1}
AMOUNT = r"([-+]?[\d.,]+)(?: (ns|µs|ms|s|B|KiB|MiB)\b)?"


def view(name, *flags, profile="out.rprof"):
    return ringprof("report", "--view", name, *flags, profile).stdout


def notes(*flags, profile="out.rprof"):
    return ringprof("report", *flags, profile).stderr


def squeezed(text):
    """The lines, with one space between their words."""
    return [" ".join(line.split()) for line in text.splitlines()]


def value_of(text):
    """The amount that the text starts with, in the listing's unit."""
    number, unit = re.match(AMOUNT, text.strip()).groups()
    return float(number.replace(",", "")) * UNITS[unit]


def choices(command, option):
    """What --help offers for an option."""
    listed = re.search(rf"--{option} .*\n((?: {{10}}.*\n)+)", ringprof(command, "--help").stdout)
    return [line.split()[0] for line in listed[1].splitlines()]


def on_terminal(*arguments, columns=80, rows=24, env=None, stdin_later=None):
    """What the command prints on a terminal, on both streams. It gets `stdin_later` once it has printed."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    settings = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS")}
    with subprocess.Popen([RINGPROF, *arguments], stdin=subprocess.PIPE, stdout=theirs, stderr=theirs,
                          env=settings | {"TERM": "xterm"} | (env or {})) as command:
        os.close(theirs)
        text = b""
        try:
            while part := os.read(ours, 65536):
                if stdin_later and not text:
                    command.stdin.write(stdin_later)
                    command.stdin.close()
                text += part
        except OSError:  # The other end has closed.
            pass
    os.close(ours)
    return text.decode().replace("\r\n", "\n")
