"""Allocates while another thread makes and destroys sub-interpreters."""

import threading

import _interpreters as interpreters

done = threading.Event()


def churn():
    while not done.is_set():
        [str(number) for number in range(100)]


thread = threading.Thread(target=churn)
thread.start()
for _ in range(10):
    interpreters.destroy(interpreters.create())
done.set()
thread.join()
