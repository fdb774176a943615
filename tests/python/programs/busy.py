"""Does little but enter and leave the interpreter's evaluator, from C."""

import threading


class Number:
    def __add__(self, other):
        return self


def count(limit):
    yield from range(limit)


def work():
    number = Number()
    for _ in range(15000):
        sorted(count(300), key=lambda value: -value)
        for _ in range(100):
            list(map(number.__add__, count(2)))
            number + number


threading.Thread(target=work, name="busy").start()
