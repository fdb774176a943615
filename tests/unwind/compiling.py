"""Builds the programs in programs/."""

from pathlib import Path

from harness import SOURCE, run

PROGRAMS = Path(__file__).resolve().parent / "programs"


def build(compiler, *words):
    run(compiler, "-O2", "-g", "-fomit-frame-pointer", "-D_GNU_SOURCE", "-pthread", f"-I{SOURCE}",
        *(PROGRAMS / word if word.endswith(".c") else word for word in words), "-ldl")
