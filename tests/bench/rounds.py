"""Measures the programs that are to be compared in turn, over several short rounds.

A shared host's speed can change by half within seconds, which is more than some programs differ.
Taking turns exposes them all to the same changes.
"""

from contextlib import ExitStack, closing
from itertools import zip_longest
from statistics import mean, median

ROUNDS = 5
COMBINED_BY = {"rate": mean, "peak": max}


def summary(rows):
    """The mean rate, the highest peak memory, and the median of each other figure.

    If a round has no figures, it is the row that tells why.
    """
    for row in rows:
        if "why" in row:
            return row
    fastest = max(rows, key=lambda row: row["rate"])
    figures = {
        key: COMBINED_BY.get(key, median)([row[key] for row in rows])
        for key, value in fastest.items()
        if isinstance(value, (int, float))
    }
    return {**fastest, **figures}


def take_turns(programs):
    """Each program is a generator that measures a round and yields its row. Gives the summaries."""
    with ExitStack() as stack:
        rounds = list(zip_longest(*(stack.enter_context(closing(each)) for each in programs)))
    return [summary(list(filter(None, rows))) for rows in zip(*rounds) if any(rows)]
