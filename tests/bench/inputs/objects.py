"""Builds, serialises, parses and sorts records."""

import collections
import json
import re

words: collections.Counter[str] = collections.Counter()
for turn in range(3):
    records = [{"id": n, "name": f"user {n * 7919 % 10007} of {turn}", "scores": [n % 7, n / 3]} for n in range(30_000)]
    parsed = json.loads(json.dumps(records))
    parsed.sort(key=lambda record: (record["name"], -record["id"]))
    for record in parsed:
        words.update(re.findall(r"\w+", record["name"].upper()))
print(words.most_common(3))
