"""Usage: rings_seeds.py BUILD FOLDER. Writes inputs that send each kind of event, at each plausible length."""

import re
import struct
import sys
from pathlib import Path

JOIN, SEND_HOOKS, SEND_SAMPLES, POLL, CLOSE_SLICE = range(5)
HEADER = Path(__file__).parents[2] / "common/protocol/events.h"
KINDS = re.findall(r"EVENT_(\w+),", HEADER.read_text().split("EVENT_KIND_COUNT")[0])


def step(action: int, slot: int = 0, *words: int) -> bytes:
    return struct.pack(f"<3B{len(words)}Q", action, slot, len(words), *words)


def event(kind: str, value: int, *words: int) -> list[int]:
    return [KINDS.index(kind) | (1 + len(words)) << 8 | value << 32, *words]


start = event("THREAD_START", 1, 0, 1, 1, 0x6e69616d, 0, 0)
threads = step(JOIN) + step(SEND_HOOKS, 0, *start) + step(JOIN, 1, 0) + step(SEND_HOOKS, 1, *start)
for kind in KINDS:
    seed = threads + step(SEND_HOOKS, 1, *event("ALLOCATE", 0, 4096, 8192, 77))
    for length in range(1, 6):
        seed += step(SEND_SAMPLES if kind == "SAMPLE" else SEND_HOOKS, length % 2,
                     *event(kind, length, *[4096 * length, 4096, 1 << 48 | 5, 77, 1 << 63 | 78][:length]))
    (Path(sys.argv[2]) / kind).write_bytes(seed + step(POLL) + step(CLOSE_SLICE))
