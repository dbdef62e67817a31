"""Other software on the same jobs. A library runs in worker.py, at the best of its settings."""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import workloads
from machine import HERE, Absent, Failure, cpu_seconds, forget_peaks, peak_megabytes, stop
from peers import libvips, nginx, nvjpeg, opencv, pillow, torchvision

CPU_LIBRARIES = [libvips.Libvips, opencv.OpenCV, pillow.Pillow]
GPU_LIBRARIES = [torchvision.Torchvision, nvjpeg.Hardware, nvjpeg.CudaHuffman]


class Worker:
    """A process of worker.py."""

    def __init__(self, stack, library):
        self.log = stack.enter_context(tempfile.TemporaryFile())
        command = [sys.executable, "-B", str(HERE / "worker.py")]
        self.child = subprocess.Popen(
            [*command, library.__module__, library.__name__],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self.log, bufsize=0,
        )  # fmt: skip
        self.replies = stack.enter_context(open(self.child.stdout.fileno(), closefd=False))
        stack.callback(stop, self.child)

    def send(self, verb, arguments):
        try:
            self.child.stdin.write(json.dumps([verb, arguments]).encode() + b"\n")
        except BrokenPipeError:
            pass  # receive() tells why

    def receive(self):
        line = self.replies.readline()
        if not line:
            status = self.child.wait()
            self.log.seek(0)
            said = self.log.read().decode(errors="replace").strip().splitlines()
            raise Failure(said[-1] if said else f"its process ended with status {status}")
        reply = json.loads(line)
        if "absent" in reply:
            raise Absent(reply["absent"])
        return reply


def ask(crew, verb, **arguments):
    """Has all the workers do it at once."""
    for index, worker in enumerate(crew):
        worker.send(verb, {"index": index, **arguments})
    return [worker.receive() for worker in crew]


def quantile(values, share):
    return sorted(values)[int(share * (len(values) - 1))]


def rate(lanes, batch):
    """From each lane's milliseconds a batch. Batches queue for one GPU, so the last one counts."""
    if batch > 1:
        return 1e3 * batch * sum(map(len, lanes)) / max(map(sum, lanes))
    return 1e3 * sum(len(lane) / sum(lane) for lane in lanes)


def attempt(crew, workload, setting, seconds):
    crew = crew[: setting.processes]
    pids = [worker.child.pid for worker in crew]
    forget_peaks(pids)
    ask(crew, "prepare", files=workload.files, box=workload.box, params=workload.params,
        setting=setting)  # fmt: skip
    before = cpu_seconds(pids)
    replies = ask(crew, "measure", seconds=seconds)
    cpu = cpu_seconds(pids) - before
    lanes = [lane for reply in replies for lane in reply["lanes"]]
    times = [ms for lane in lanes for ms in lane]
    return {
        "rate": rate(lanes, setting.batch),
        "p50": quantile(times, 0.5),
        "p99": quantile(times, 0.99),
        "cpu": cpu * 1e3 / (len(times) * setting.batch),
        "peak": peak_megabytes(pids),
        "setting": setting.describe(),
    }


def check(worker, library, workload):
    """Checks the results of the setting that was prepared last."""
    with tempfile.TemporaryDirectory() as folder:
        (reply,) = ask([worker], "save", folder=folder)
        results = [Path(path).read_bytes() for path in reply["paths"]]
    return library.check(workload, results)


def measure_library(library, crew, workload, seconds):
    trial = partial(attempt, crew, workload)
    alone = None
    if workload.name in library.TIMED_ALONE:
        alone = min(trial(each, seconds / 6)["p50"] for each in library.ALONE)
    finalists = library.LOADED
    if len(finalists) > 2:
        finalists = [max(finalists, key=lambda each: trial(each, seconds / 10)["rate"])]
    results = [
        dict(trial(each, seconds * 2 / 3), **check(crew[0], library, workload))
        for each in finalists
    ]
    return dict(max(results, key=lambda each: each["rate"]), alone=alone)


@contextmanager
def opened(library):
    """Gives the library's version, and a function that measures it on a workload."""
    with ExitStack() as stack:
        crew = [Worker(stack, library) for _ in range(max(s.processes for s in library.LOADED))]
        versions = [worker.receive()["version"] for worker in crew]
        yield versions[0], partial(measure_library, library, crew)


def as_peer(library):
    return library.NAME, library.KIND, library.WORKLOADS, partial(opened, library)


def measure_peer(peer, jobs, seconds):
    """Yields a row for each workload that the peer can do, or one that says why it has none."""
    name, kind, names, open_peer = peer
    its_jobs = [job for job in jobs if job.name in names]
    if not its_jobs:
        return
    try:
        with open_peer() as (version, measure_job):
            for job in its_jobs:
                figures = measure_job(job, seconds)
                yield dict(figures, name=name, version=version, kind=kind, workload=job.name)
    except Absent as why:
        yield dict(name=name, kind="absent", why=str(why))
    except Failure as why:
        yield dict(name=name, kind="failed", why=str(why))


def cpu_libraries(jobs, seconds):
    """A generator of rows for each."""
    return [measure_peer(as_peer(each), jobs, seconds) for each in CPU_LIBRARIES]


def measure_others(jobs, has_gpu, seconds):
    peers = [(nginx.NAME, "peer", workloads.HEADLINE, nginx.opened)]
    for each in GPU_LIBRARIES:
        if has_gpu:
            peers.append(as_peer(each))
        else:
            yield dict(name=each.NAME, kind="absent", why="there is no GPU")

    for peer in peers:
        yield from measure_peer(peer, jobs, seconds)
