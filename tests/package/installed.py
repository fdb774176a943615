"""The installed tree, and what its --help offers."""

import re

from harness import BUILD, ringprof, run


def install(prefix):
    run("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def commands():
    return re.findall(r"^  (\S+)", ringprof("--help").stdout.split("Commands:\n")[1].split("\n\n")[0], re.M)


def help_text(command):
    return ringprof(command, "--help").stdout


def options(command):
    """{option: [the choices that are listed under it]}"""
    text = help_text("record" if command == "collect" else command)
    found = re.findall(r"^  (?:-\w,|   ) (--[\w-]+).*\n((?: {10}\w.*\n)*)", text, re.M)
    assert found
    return {option: re.findall(r"^ +(\S+)", choices, re.M) for option, choices in found}


def modes():
    return re.findall(r"^  (\S+)", help_text("record").split("Modes:\n")[1].split("\n\n")[0], re.M)
