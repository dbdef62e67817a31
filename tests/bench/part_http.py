"""pinpix over HTTP, beside what libjpeg-turbo can decode on the same cores."""

import json
from collections import namedtuple
from pathlib import Path

import serving
import workloads
from machine import CORES, Absent, Failure, run

GPU, CPU_CODEC, CPU = "pinpix, GPU", "pinpix, GPU with --jpeg-codec=cpu", "pinpix, CPU"
SMALL_GPU = "pinpix, 8 multiprocessors"
LIBJPEG = "libjpeg-turbo"
GPU_CAMERA_CLIENTS = min(12 * CORES, 192)  # the GPU needs many small frames in flight to be busy
SMALL_FRAMES = ["camera", "black-bars", "flat"]
MOST_WARM_UPS = 5

Setup = namedtuple("Setup", "backend flags workloads")
SETUPS = {
    GPU: Setup("cuda", [], list(workloads.RECIPES)),
    CPU_CODEC: Setup("cuda", ["--jpeg-codec=cpu"], workloads.HEADLINE),
    CPU: Setup("cpu", ["--backend=cpu"], list(workloads.RECIPES)),
    SMALL_GPU: Setup("cuda", ["--multiprocessors=8"], [*workloads.HEADLINE, "detector-u8"]),
}


def allocations(port):
    status = json.loads(serving.fetch(port, "/v1/status")[0].decode())
    return sum(status[pool]["allocations"] for pool in ("pool", "device_pool") if pool in status)


def warm_up(port, url, files, clients, seconds):
    """Runs the load until the pools, which may hold another workload's buffers, have settled."""
    for _ in range(MOST_WARM_UPS):
        before = allocations(port)
        requests = serving.load(port, url, files, clients, seconds)["requests"]
        if allocations(port) - before <= requests / 10:
            break


def measure_job(name, port, pid, job, seconds):
    url = workloads.url(job)
    clients = GPU_CAMERA_CLIENTS if name == GPU and job.name in SMALL_FRAMES else serving.CLIENTS
    replies = [serving.fetch(port, url, Path(file).read_bytes()) for file in job.files]
    if any(stats["backend"] != SETUPS[name].backend for _, stats in replies):
        raise Failure(f"the server did not use its {SETUPS[name].backend} back end")
    checked = workloads.check(job, [body for body, _ in replies])
    warm_up(port, url, job.files, clients, seconds / 6)
    figures = serving.measure(port, [pid], url, job.files, seconds, clients)
    return dict(figures, **checked, name=name, kind="pinpix", workload=job.name,
                setting=f"HTTP, {clients} clients")  # fmt: skip


def measure_server(name, jobs, seconds):
    """Yields a row for each job, from one server. A job that fails does not stop the others."""
    jobs = [job for job in jobs if job.name in SETUPS[name].workloads]
    if jobs:
        with serving.pinpixd(*SETUPS[name].flags) as (port, pid):
            for job in jobs:
                try:
                    yield measure_job(name, port, pid, job, seconds)
                except Failure as why:
                    yield dict(name=f"{name}, {job.name}", kind="FAILED", why=str(why))


def measure_decoding(jobs, seconds):
    for job in jobs:
        if job.name in workloads.HEADLINE:
            (figures,) = run("bench-decode", CORES, seconds, *job.files)
            yield dict(figures, name=LIBJPEG, kind="decode", workload=job.name,
                       setting=f"to RGB, {CORES} threads")  # fmt: skip


def programs(jobs, has_gpu, seconds):
    """A generator of rows for each way of running the server, and one for decoding alone."""
    names = [GPU, CPU_CODEC, CPU] if has_gpu else [CPU]
    return [*(measure_server(name, jobs, seconds) for name in names),
            measure_decoding(jobs, seconds)]  # fmt: skip


def measure_small_gpu(jobs, has_gpu, seconds):
    """The same on a part of the GPU that is as large as a Jetson's."""
    try:
        if not has_gpu:
            raise Absent("there is no GPU")
        yield from measure_server(SMALL_GPU, jobs, seconds * 2 / 3)
    except (Absent, Failure) as why:  # the GPU is smaller, or its CUDA too old
        yield dict(name=SMALL_GPU, kind="absent", why=" ".join(str(why).split()))
