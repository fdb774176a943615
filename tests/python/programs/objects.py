"""objects.py [trace]: keeps objects of many kinds. With `trace`, prints tracemalloc's bytes for each line."""

import array
import json
import os
import sys
import tracemalloc


class Point:
    def __init__(self, x):
        self.x, self.y = x, 1


def produce(number):
    yield number


def make(count):
    kept = []
    kept.append([str(number) * 3 for number in range(count)])
    kept.append([number * 10**12 for number in range(count)])
    kept.append({number: None for number in range(count)})
    kept.append([Point(None) for _ in range(count)])
    kept.append([produce(None) for _ in range(count)])
    kept.append([bytearray(700) for _ in range(count // 10)])
    kept.append([lambda: count for _ in range(count)])
    kept.append(array.array("d", range(count)))
    return kept


if sys.argv[1:]:
    tracemalloc.start()
kept = make(25_000)
if sys.argv[1:]:
    rows = tracemalloc.take_snapshot().statistics("lineno")
    print(json.dumps({row.traceback[0].lineno: row.size for row in rows if row.traceback[0].filename == __file__}))
    sys.stdout.flush()
os._exit(0)
