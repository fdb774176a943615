"""Compares texts in a pool of processes."""

import difflib
import multiprocessing
from pathlib import Path


def compare(turn: int) -> float:
    text = Path(difflib.__file__).read_text()
    return difflib.SequenceMatcher(None, text[500 * turn:][:4000], text[-4000:]).ratio()


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        print(sum(pool.map(compare, range(80), chunksize=1)))
