"""pinpix over HTTP, beside what libjpeg-turbo can decode on the same cores."""

from pathlib import Path

import serving
import workloads
from machine import CORES, Failure, run

GPU, CPU_CODEC, CPU = "pinpix, GPU", "pinpix, GPU with --jpeg-codec=cpu", "pinpix, CPU"
LIBJPEG = "libjpeg-turbo"
SETUPS = {
    GPU: ("cuda", []),
    CPU_CODEC: ("cuda", ["--jpeg-codec=cpu"]),
    CPU: ("cpu", ["--backend=cpu"]),
}


def measure_server(backend, flags, workload, seconds):
    url = "/v1/process?width={}&height={}".format(*workload.box)
    if workload.origin == "own":
        url += "&orient=false"  # as the peers and the reference do
    with serving.pinpixd(*flags) as (port, pid):
        replies = [serving.fetch(port, url, Path(file).read_bytes()) for file in workload.files]
        if any(stats["backend"] != backend for _, stats in replies):
            raise Failure(f"the server did not use its {backend} back end")
        psnr = workloads.check(workload, [body for body, _ in replies])
        serving.load(port, url, workload.files, serving.CLIENTS, seconds / 3)  # fills its pools
        return {**serving.measure(port, [pid], url, workload.files, seconds), "psnr": psnr}


def measure(workload, has_gpu, seconds):
    """Yields a row for each way of running the server, and one for decoding alone."""
    for name, (backend, flags) in SETUPS.items():
        if has_gpu or backend == "cpu":
            figures = measure_server(backend, flags, workload, seconds)
            yield dict(figures, name=name, kind="pinpix", workload=workload.name,
                       setting=f"HTTP, {serving.CLIENTS} clients")  # fmt: skip
    (figures,) = run("bench-decode", CORES, seconds / 2, *workload.files)
    yield dict(figures, name=LIBJPEG, kind="decode", workload=workload.name,
               setting=f"to RGB, {CORES} threads")  # fmt: skip
