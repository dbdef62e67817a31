"""The setup in which `pinpix process` does a folder. Each turn is one run, into a new folder."""

import itertools
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import serving
from machine import CORES, Failure, program

FILES = 375 * CORES


def measure(job, seconds, build):
    with tempfile.TemporaryDirectory() as scratch, serving.pinpixd(build=build) as server:
        folder = Path(scratch, "in")
        folder.mkdir()
        for index, file in zip(range(FILES), itertools.cycle(job.files)):
            shutil.copy(file, folder / f"{index}.jpg")
        command = [program("pinpix", build), f"--server=127.0.0.1:{server.port}", "process", folder,
                   *(f"--{word}" for word in job.query().split("&")), "-q", "-o"]
        for turn in itertools.count():
            out, start = Path(scratch, str(turn)), time.perf_counter()
            done = subprocess.run([*command, out], stderr=subprocess.PIPE)
            rate = FILES / (time.perf_counter() - start)
            if done.returncode:
                raise Failure(f"pinpix failed: {done.stderr[-300:]!r}")
            results = [(out / f"{index}.jpg").read_bytes() for index in range(len(job.files))]
            yield dict(job.check(results), rate=rate, setting=f"{FILES:,} files")
