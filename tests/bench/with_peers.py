"""The setup of a peer library. It runs in processes of worker.py, at the best of its settings."""

import base64
import itertools
import sys
from contextlib import ExitStack

import likeness
import numpy as np
from machine import HERE, Absent, Child, cpu_seconds, forget_peaks, peak_megabytes
from peers.pillow import has_avif


def replies(crew):
    found = [worker.receive() for worker in crew]
    if "absent" in found[0]:
        raise Absent(found[0]["absent"])
    return found


def ask(crew, verb, **arguments):
    """Has all the workers do it at once."""
    for index, worker in enumerate(crew):
        worker.send([verb, {"index": index, **arguments}])
    return replies(crew)


def rate(lanes, batch):
    """From each lane's milliseconds a batch. Batches queue for one GPU, so the last one counts."""
    if batch > 1:
        return 1e3 * batch * sum(map(len, lanes)) / max(map(sum, lanes))
    return 1e3 * sum(len(lane) / sum(lane) for lane in lanes)


def turns(crew, job, setting, seconds):
    crew = crew[: setting.processes]
    pids = [worker.process.pid for worker in crew]
    forget_peaks(pids)
    # A JPEG's `layer` has the sampling factors of each channel.
    sources = [(file, image.size, str([each[1:3] for each in getattr(image, "layer", [])]),
                likeness.fitted(image.size, job.box))
               for file, image in zip(job.files, job.images or [])]  # fmt: skip
    if not job.images:  # a raw frame
        size = job.params["src_width"], job.params["src_height"]
        sources = [(file, size, "", likeness.fitted(size, job.box)) for file in job.files]
    ask(crew, "prepare", sources=sources, params=job.params, setting=setting)
    while True:
        before = cpu_seconds(pids)
        lanes = [lane for reply in ask(crew, "measure", seconds=seconds) for lane in reply["lanes"]]
        times = [ms for lane in lanes for ms in lane]
        yield dict(cpu_seconds=cpu_seconds(pids) - before, requests=len(times) * setting.batch,
                   rate=rate(lanes, setting.batch), p50=np.percentile(times, 50),
                   p99=np.percentile(times, 99), peak=peak_megabytes(pids),
                   setting=setting.describe())  # fmt: skip


def check(worker, library, job):
    """Checks the results of the setting that was prepared last."""
    results = [base64.b64decode(each) for each in ask([worker], "results")[0]]
    if not job.images:
        return job.check_frames(results)
    if library.KIND == "peer":
        return job.check(results, slack=1)  # each rounds sizes its own way
    for image, luma in zip(job.images, results):
        likeness.check_mean_luma(image, float(luma))
    return {}


def measure(job, seconds, library):
    with ExitStack() as stack:
        command = [sys.executable, "-B", HERE / "worker.py", library.__module__, library.__name__]
        crew = [Child(stack, command) for _ in range(max(s.processes for s in library.LOADED))]
        about = replies(crew)[0]
        if job.params["format"] == "avif" and not has_avif():  # only Pillow is asked for it
            raise Absent("this Pillow writes no AVIF")
        yield {}  # the settings are tried in its first turn, when nothing else runs

        alone = min(next(turns(crew, job, each, seconds / 2))["p50"] for each in library.ALONE)
        best = library.LOADED[0]
        if len(library.LOADED) > 1:
            best = max(library.LOADED, key=lambda s: next(turns(crew, job, s, seconds))["rate"])
        rounds = turns(crew, job, best, seconds)
        first = next(rounds)
        about.update(check(crew[0], library, job), alone=alone)
        for figures in itertools.chain([first], rounds):
            yield dict(figures, **about)
