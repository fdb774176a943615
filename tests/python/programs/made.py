"""made.py COUNT: makes, runs and drops so many functions. Each allocates its own number of bytes."""

import sys

for number in range(int(sys.argv[1])):
    text = "\n" * (number % 7) + f"def f{number:06}():\n    return len(bytes({1000 + number})) + sum(range(200))\n"
    names = {}
    exec(compile(text, f"<made {number:06}>", "exec"), names)
    names.pop(f"f{number:06}")()
print(sys.getsizeof(b"") + 1000)
