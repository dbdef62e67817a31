"""Setups that load a server over HTTP, with bench-load."""

import shutil
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import serving
from jobs import Job
from machine import CORES, Child, cpu_seconds, peak_megabytes, pinned_to, program

CLIENTS = 4 * CORES
MOST_CLIENTS = 192


class Traffic:
    """A folder of requests for bench-load, with the reply that each got alone.

    A request is a URL and a body, which is None for a GET. Only under load does it have `query`
    after its URL, and `headers`.
    """

    def __init__(self, server, requests, query="", headers=""):
        self.folder = tempfile.TemporaryDirectory()
        self.replies = [serving.fetch(server.port, *request) for request in requests]
        for index, (url, body) in enumerate(requests):
            head = f"{'POST' if body else 'GET'} {url}{query} HTTP/1.1\r\nHost: bench\r\n{headers}"
            head += f"Content-Length: {len(body)}\r\n\r\n" if body else "\r\n"
            Path(self.folder.name, f"{index}.request").write_bytes(head.encode() + (body or b""))
            Path(self.folder.name, f"{index}.reply").write_bytes(self.replies[index])

    def by(self, clients, fps=0):
        return clients, fps, self.folder.name


def checked(server, job):
    traffic = Traffic(server, job.requests())
    job.check(traffic.replies)
    return traffic


def load(server, seconds, main, beside=()):
    """The figures of the main group of clients. Those of a group beside it begin with `beside_`."""
    before = cpu_seconds(server.pids)
    with ExitStack() as stack:
        child = Child(stack, [program("bench-load"), server.port, seconds, *main, *beside])
        figures, other = child.receive(), child.receive() if beside else {}
    figures.update(cpu_seconds=cpu_seconds(server.pids) - before, setting=f"{main[0]} clients")
    figures.update({"beside_" + key: value for key, value in other.items()})
    return figures


def turns(server, traffic, clients, seconds):
    """At full load, then with one client."""
    while True:
        figures = load(server, seconds, traffic.by(clients))
        alone = load(server, seconds / 8, traffic.by(1)).get("p50")
        yield dict(figures, alone=alone, peak=peak_megabytes(server.pids))


def plain(job, seconds, build, flags, clients=None):
    """By default, with as many clients as the workload needs to keep a GPU busy."""
    with serving.pinpixd(*flags, build=build) as server:
        traffic = checked(server, job)
        clients = clients or min(job.workload.load * CORES, MOST_CLIENTS)
        if "--backend=cuda" in flags:  # pinning the buffers can take longer than the first turn
            load(server, seconds, traffic.by(clients))
        for figures in turns(server, traffic, clients, seconds):
            yield dict(figures, **job.check(traffic.replies))


def stored(job, seconds, build, status=200):
    """The job's files by GET, on the GPU if there is one. For a 304, only the first of them."""
    with tempfile.TemporaryDirectory() as root:
        names = [Path(shutil.copy(file, f"{root}/{i}")).name for i, file in enumerate(job.files)]
        urls = [f"/v1/files/{name}?{job.query()}" for name in names]
        with serving.pinpixd("--root", root, build=build) as server:
            traffic = Traffic(server, [(url, None) for url in urls])
            job.check(traffic.replies)
            if status == 304:
                tag = serving.exchange(server.port, urls[0])[0].headers["ETag"]
                traffic = Traffic(server, [(urls[0], None)], headers=f"If-None-Match: {tag}\r\n")
                Path(traffic.folder.name, "0.reply").write_bytes(b"")
            clients = min(job.workload.load * CORES, MOST_CLIENTS)
            load(server, seconds, traffic.by(clients))
            yield from turns(server, traffic, clients, seconds)


def overload(job, seconds, build):
    """Ten times the usual clients, with a queue for a fifth of them, beside a health checker."""
    with serving.pinpixd(f"--queue-size={2 * CLIENTS}", build=build) as server:
        crowd = checked(server, job)
        health = Traffic(server, [("/healthz", None)], headers="Connection: close\r\n")
        while True:  # by default long enough for the refused to come back
            yield load(server, 8 * seconds, crowd.by(10 * CLIENTS), health.by(1, fps=50))


def cold_overload(job, seconds, build):
    """Each turn meets a new server, which has yet to pin its buffers."""
    yield {}
    while True:
        with closing(overload(job, seconds, build)) as first_turns:
            figures = next(first_turns)
        yield figures


def mixed(job, seconds, build):
    """The job's clients alone, then beside a camera that sends a frame when it has the last."""
    with serving.pinpixd(build=build) as server:
        others, camera = checked(server, job), checked(server, Job("camera", job.pictures))
        clients = others.by(min(8 * CORES, 128))
        while True:
            without = load(server, seconds, clients)["rate"]
            figures = load(server, seconds, clients, camera.by(1))
            yield dict(figures, rate_without=without, camera=figures.get("beside_p50"))


def two_cores(job, seconds, build):
    """A camera at 30 frames a second that would rather drop a frame than wait 30 ms."""
    with ExitStack() as stack:
        with pinned_to(2):
            server = stack.enter_context(serving.pinpixd("--backend=cpu", build=build))
        others = checked(server, job)
        camera = Traffic(server, Job("nv12-720p", job.pictures).requests(), query="&max_wait=30")
        while True:
            with pinned_to(2):  # 16 senders, so that unanswered frames do not delay the next
                figures = load(server, 10 * seconds, others.by(8), camera.by(16, fps=30))
            yield dict(figures, camera=figures.get("beside_p50"))
