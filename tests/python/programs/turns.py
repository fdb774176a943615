"""One thread holds the GIL through a long call while another wants it. Prints how long that one waited."""

import ctypes
import threading
import time

waited = []


def wait():
    read(pipe[0], ctypes.create_string_buffer(1), 1)  # wait
    waited.append(time.monotonic())


def hold():
    held.write(pipe[1], b"x", 1)
    start = time.monotonic()
    held.usleep(400_000)  # hold
    thread.join()
    return waited[0] - start


pipe, read, held = (ctypes.c_int * 2)(), ctypes.CDLL(None).read, ctypes.PyDLL(None)
held.pipe(pipe)
thread = threading.Thread(target=wait, name="patient")
thread.start()
time.sleep(0.2)
print(hold())
