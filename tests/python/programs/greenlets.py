"""All the work is in greenlets, whose native stacks begin with their parent's."""

import time

import greenlet


def work():
    total = 0
    for number in range(20000):
        total += number * number


def body():
    while True:
        work()
        MAIN.switch()


MAIN = greenlet.getcurrent()
workers = [greenlet.greenlet(body) for _ in range(3)]
while time.process_time() < 0.6:
    for worker in workers:
        worker.switch()
