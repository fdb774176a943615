"""Makes blocks of one size under one native stack, from Python stacks that differ only a little. Later functions get
the addresses of earlier ones."""

import random
import sys


def leaf(is_first):
    if is_first:
        return bytes(1000)
    return bytes(1000)


def left(is_first):
    return leaf(is_first)


def right(is_first):
    return leaf(is_first)


chance = random.Random(1)
counts = {}
for number in range(40):
    space = {}
    exec(f"def made_{number}(through, is_first): return through(is_first)", space)
    for _ in range(2000):
        through, is_first = chance.choice([left, right]), chance.random() < 0.5
        space[f"made_{number}"](through, is_first)
        key = f"made_{number} {through.__name__} {10 if is_first else 11}"
        counts[key] = counts.get(key, 0) + 1
    space.clear()
for key, count in counts.items():
    print(key, count * sys.getsizeof(bytes(1000)))
