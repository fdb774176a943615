"""Builds and drops frames and code in every way, on threads that outlive the interpreter. Prints a checksum."""

import asyncio
import ctypes
import gc
import os
import sys
import threading
import warnings

warnings.simplefilter("ignore")


def count(limit):
    yield from (number for number in range(limit))


def descend(depth):
    return descend(depth - 1) + 1 if depth else sum(map(lambda number: number + 1, count(20)))


async def tick(depth):
    await asyncio.sleep(0)
    return await tick(depth - 1) + 1 if depth else 0


def churn(turns):
    total = 0
    for turn in range(turns):
        total += eval(f"(lambda: descend({turn % 400}))()") + len(sorted(range(9), key=lambda number: -number))
        total += asyncio.run(tick(10)) if turn % 50 == 0 else 0
    return total


def linger():
    libc = ctypes.CDLL(None)
    while True:
        libc.fclose(ctypes.c_void_p(fopen(b"/dev/null", b"r")))


fopen = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)(("fopen", ctypes.CDLL(None)))
sys.setrecursionlimit(6000)
totals = [descend(5000)]
if not os.fork():
    os._exit(churn(200) % 256)
totals.append(os.wait()[1])
threads = [threading.Thread(target=lambda: totals.append(churn(800))) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    gc.collect()
    thread.join()
for _ in range(2):
    threading.Thread(target=linger, daemon=True).start()
print(totals)
