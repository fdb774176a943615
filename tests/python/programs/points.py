"""points.py allocate|sleep: does that at known points, and prints what Python says of each point's stack."""

import asyncio
import contextlib
import ctypes
import functools
import json
import os
import sys
import threading
import time
import traceback

ACT = {"allocate": bytes, "sleep": lambda size: time.sleep(0.12)}[sys.argv[1]]
points = {}


def note(label):
    size = 10**6 + 1000 * len(points)
    frames = [(frame.name, frame.lineno) for frame in traceback.extract_stack()[:-1]]
    points[label] = {"size": sys.getsizeof(b"") + size, "frames": frames}
    return size


def point(label):
    ACT(note(label))


def decorate(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper


class Shape:
    """Text that is no code:

class Wrong:
    def __init__(self): pass
"""
    point("class body")

    def __init__(self):
        point("constructor")

    @decorate
    @decorate
    def method(self, size=(
1)):  # noqa: E122
        def inner():
            point("closure" * size)
        inner()

    @property
    def area(self):
        return point("property")

    class Inner:
        @staticmethod
        def größe_一_𠀀(): point("wide name")  # noqa: E704

    def __del__(self):
        point("finalizer")


def produce():
    yield point("generator")
    try:
        yield
    except KeyError:
        yield point("thrown into")


def delegate():
    yield from produce()


async def fetch():
    await asyncio.sleep(0)
    point("coroutine")
    yield


async def serve():
    async for _ in fetch():
        pass


@contextlib.contextmanager
def managed():
    yield
    point("context manager")


def descend(depth):
    return descend(depth - 1) if depth else point("deep")


def descend_through_c(depth):
    return max([depth - 1], key=descend_through_c) if depth else point("deep through C") or 0


def compare(left, right):
    point("callback")
    return 0


def main():
    shape = Shape()
    shape.method()
    shape.area
    Shape.Inner.größe_一_𠀀()
    del shape
    (lambda: point("lambda"))()
    [point("comprehension") for _ in "a"]
    list(point("expression") for _ in "a")
    values = delegate()
    next(values), next(values)
    values.throw(KeyError)
    asyncio.run(serve())
    with managed():
        pass
    descend(900)
    descend_through_c(150)
    pair = (ctypes.c_int * 2)()
    ctypes.CDLL(None).qsort(pair, 2, 4, ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare))
    exec("\n" * 5000 + "x = 1\n" * 2000 + "point('long module')")
    thread = threading.Thread(target=point, args=["thread"])
    thread.start()
    thread.join()
    if os.fork():
        os.wait()
    else:
        point("fork")
        print(json.dumps(points))


main()
