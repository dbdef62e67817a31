"""worker.py MODULE CLASS: runs one peer library for with_peers.py, on commands in JSON lines."""

import base64
import importlib
import itertools
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from machine import Absent
from peers.library import Picture, Setting


def shape(picture):
    return picture.size, picture.sampling


def batch_from(pictures, start, count):
    """Pictures of one shape, as batched decoders are much slower on a mixture."""
    alike = [p for p in pictures[start:] + pictures[:start] if shape(p) == shape(pictures[start])]
    return list(itertools.islice(itertools.cycle(alike), count))


class Commands:
    def __init__(self, library):
        self.library = library

    def prepare(self, index, sources, params, setting):
        """Makes a lane for each thread, and warms it up."""
        setting = Setting(*setting)
        pictures = [Picture(Path(file).read_bytes(), tuple(size), sampling, tuple(fitted))
                    for file, size, sampling, fitted in sources]  # fmt: skip
        self.batches = [batch_from(pictures, i, setting.batch) for i in range(len(pictures))]
        self.pool = ThreadPoolExecutor(setting.threads)
        self.library.params = params
        self.lanes = self.library.lanes(setting, pictures)
        shapes = {shape(batch[0]): batch for batch in self.batches}
        self.least = len(self.batches) if len(shapes) > 1 or setting.batch == 1 else 1
        list(self.pool.map(lambda lane: list(map(lane, shapes.values())), self.lanes))
        return {}

    def repeat(self, lane, start, seconds):
        """The milliseconds that each batch took. Every picture counts equally."""
        times, now = [], time.perf_counter()
        deadline = now + seconds
        while now < deadline or len(times) % self.least:
            lane(self.batches[(start + len(times)) % len(self.batches)])
            before, now = now, time.perf_counter()
            times.append((now - before) * 1e3)
        return times

    def measure(self, index, seconds):
        starts = itertools.count(index * len(self.lanes))
        times = list(self.pool.map(self.repeat, self.lanes, starts, itertools.repeat(seconds)))
        return {"lanes": times}

    def results(self, index):
        results = (self.library.read(self.lanes[0](batch)[0]) for batch in self.batches)
        return [base64.b64encode(each).decode() for each in results]


def main(module, name):
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # a library may print
    try:
        library = getattr(importlib.import_module(module), name)()
        print(json.dumps({"version": library.version}), file=replies)
        commands = Commands(library)
        for verb, arguments in map(json.loads, sys.stdin):
            print(json.dumps(getattr(commands, verb)(**arguments)), file=replies)
    except (Absent, ImportError) as why:
        print(json.dumps({"absent": str(why)}), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])
