"""Builds a table with pandas, and works on it by row and by group."""

import numpy  # type: ignore
import pandas  # type: ignore

chance = numpy.random.default_rng(1)
count = 200_000
table = pandas.DataFrame({"shop": chance.integers(0, 1500, count), "price": chance.random(count),
                          "item": [f"item {n % 5003}" for n in range(count)]})
taxed = table.head(40_000).apply(lambda row: row["price"] * 1.2 + len(row["item"]), axis=1)
best = table.groupby("shop")["price"].apply(lambda prices: prices.nlargest(3).mean())
print(taxed.sum(), best.sum(), table["item"].str.upper().nunique())
