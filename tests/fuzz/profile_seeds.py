"""Usage: profile_seeds.py BUILD FOLDER. Writes profiles with every kind of record, whole and as bare records."""

import sys
from pathlib import Path

from forge import everything, records_of, simple

build, folder = map(Path, sys.argv[1:])
small = simple(build)
small.time("main:1 solve:2", 5)
for name, forge in {"small": small, "everything": everything(build)}.items():
    records = records_of(forge.save(folder / name))
    for padding in range(4):  # The size chooses the fuzzer's options. Type 99 is skipped.
        (folder / f"{name}-{padding}").write_bytes(records + bytes([99, padding] + [0] * padding))
for name in "waits", "memory", "calls", "parallel":
    records = records_of(Path(__file__).parents[1] / f"samples/version1-{name}.rprof")
    for padding in range(7):
        (folder / f"{name}-{padding}").write_bytes(records + bytes([99, padding] + [0] * padding))
