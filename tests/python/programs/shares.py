"""Spends CPU time at known lines, and prints how much."""

import ctypes
import json
import sys
import threading
import time

took = {}


def timed(name, function):
    start = time.thread_time_ns()
    function()
    took[name] = time.thread_time_ns() - start


class Worker:
    def plain(self):
        for _ in range(15_000_000): pass  # noqa: E701  # plain


def produce():
    for _ in range(10):
        for _ in range(1_200_000): pass  # noqa: E701  # generator
        yield


def compare(left, right):
    for _ in range(9_000_000): pass  # noqa: E701  # callback
    return 0


def sort():
    kind = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, kind(compare))


def background():
    threading.current_thread().name = "a name longer than the kernel's, renamé"
    for _ in range(18_000_000): pass  # noqa: E701  # thread


thread = threading.Thread(target=timed, args=["thread", background])
thread.start()
timed("plain", Worker().plain)
timed("generator", lambda: list(produce()))
timed("callback", sort)
thread.join()
json.dump(took, sys.stdout)
