"""Measures pinpix, and the peers that are present, on this machine.

Parts (by default all but the last):
  http      pinpix over HTTP: each workload on the GPU and on the CPU back end
  small     camera, photo and detector-u8 on 8 multiprocessors, the size of a Jetson's GPU
  peers     libvips, OpenCV, Pillow, nginx, torchvision and nvJPEG on the workloads that they can do
  gpu       the bus and the kernels
  frames    4K frames in shared memory and over TCP
  device    tensors that stay in GPU memory, beside torchvision
  python    what the Python package adds to a request in shared buffers
  heif      a HEIC and an AVIF thumbnail, beside libheif's own decode
  overload  ten times the usual number of clients
  mixed     one camera beside other clients' slow requests, also on two cores
  phones    300 slow phones through nginx; takes about a minute, whatever --seconds is
  limits    hostile requests, and how cost grows with the pixels

--workloads chooses what http, small, peers and mixed run. For example, `http --workloads flat,scan`
takes under a minute. Most workloads beyond camera and photo need Pillow and NumPy.

It prints tables, and writes bench.json and the chart bench.svg. A wrong result fails the run. So
does a missed target, where there are a GPU and the public test images.

BENCH_LIBVIPS, BENCH_LIBNVJPEG, BENCH_NGINX and BENCH_NGINX_MODULE give the paths of peers that
are not in the usual places. The Python peers are those of the Python that runs this.
"""

import argparse
import io
import json
import os
import signal
import sys
import tempfile
import time
from functools import lru_cache
from pathlib import Path

import chart
import machine
import part_device
import part_frames
import part_gpu
import part_heif
import part_http
import part_limits
import part_mixed
import part_overload
import part_peers
import part_phones
import part_python
import report
import rounds
import targets
import workloads
from machine import Absent, Failure

PARTS = "http small peers gpu frames device python heif overload mixed phones limits".split()


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--workloads", type=lambda text: text.split(","), metavar="NAME,...",
                        default=list(workloads.RECIPES), help=", ".join(workloads.RECIPES))
    parser.add_argument("--seconds", type=float, default=os.environ.get("BENCH_SECONDS", "1.5"),
                        help="of a run at full load; a round is 1/3 (%(default)s)")  # fmt: skip
    parser.add_argument("--images", type=Path, metavar="FOLDER",
                        help="your own JPEGs; those over 4 MP count as photos")  # fmt: skip
    parser.add_argument("--output", type=Path, metavar="FOLDER", default=machine.BUILD,
                        help="for bench.json and bench.svg")  # fmt: skip
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if not set(options.workloads) <= set(workloads.RECIPES):
        parser.error(f"the workloads are {', '.join(workloads.RECIPES)}")
    if not 0 < options.seconds <= 60:
        parser.error("--seconds must be above 0, and at most 60")
    options.parts = options.parts or PARTS[:-1]
    return options


def job_rows(options, jobs, has_gpu):
    """pinpix and the CPU libraries take turns, each in new processes for each job."""
    for job in jobs:
        repeats, programs = [job] * rounds.ROUNDS, []
        if "http" in options.parts:
            programs += part_http.programs(repeats, has_gpu, options.seconds / 3)
        if "peers" in options.parts:
            programs += part_peers.cpu_libraries(repeats, options.seconds / 2)
        yield from rounds.take_turns(programs)
    if "small" in options.parts:
        yield from part_http.measure_small_gpu(jobs, has_gpu, options.seconds)
    if "peers" in options.parts:
        yield from part_peers.measure_others(jobs, has_gpu, options.seconds)


def measure_jobs(results, options, has_gpu, find_jobs):
    start = time.monotonic()
    for row in job_rows(options, find_jobs(options.workloads), has_gpu):
        if row in results["rows"]:  # an absent library says so for each job
            continue
        results["rows"].append(row)
        outcome = row.get("why") or f"{row['workload']}, {row['rate']:.0f} a second"
        print(f"[{time.monotonic() - start:3.0f} s] {row['name']}: {outcome}", file=sys.stderr)
    report.jobs(results["workloads"], results["rows"])


def measure_gpu(results, options, has_gpu, find_jobs):
    if not has_gpu:
        raise Absent("there is no GPU")
    results["gpu"] = part_gpu.measure()
    report.gpu(results["gpu"])


def measure_frames(results, options, has_gpu, find_jobs):
    results["frames"] = part_frames.measure(has_gpu, options.seconds)
    report.frames(results["frames"])


def measure_device(results, options, has_gpu, find_jobs):
    if not has_gpu:
        raise Absent("there is no GPU")
    for detector in find_jobs(["detector"]):
        found = results["device"] = part_device.measure(detector, options.seconds)
        report.device(found)
        if "why" in found["peer"]:
            results["rows"].append(found["peer"])


def measure_python(results, options, has_gpu, find_jobs):
    results["python"] = part_python.measure(options.seconds)
    report.python(results["python"])


def measure_heif(results, options, has_gpu, find_jobs):
    results["heif"] = part_heif.measure(options.images, options.seconds)
    report.heif(results["heif"])


def measure_limits(results, options, has_gpu, find_jobs):
    results["limits"] = part_limits.measure()
    part_limits.show(results["limits"])


def measure_overload(results, options, has_gpu, find_jobs):
    results["overload"] = part_overload.measure(find_jobs(workloads.HEADLINE)[0], options.seconds)
    report.overload(results["overload"])


def measure_mixed(results, options, has_gpu, find_jobs):
    names = ["camera", *(name for name in options.workloads if name in part_mixed.OTHERS)]
    results["mixed"] = part_mixed.measure(find_jobs(names), options.seconds)
    report.mixed(results["mixed"])


def measure_phones(results, options, has_gpu, find_jobs):
    results["phones"] = part_phones.measure(find_jobs(["photo"]))
    report.phones(results["phones"])


def measure(options, scratch):
    """A step that breaks is recorded, and the others still run."""
    results = dict(machine=machine.describe(), parts=options.parts, seconds=options.seconds)
    results.update(workloads=[], rows=[])
    report.machine(results["machine"])

    @lru_cache()
    def find_pictures():
        """Only when a step needs them, as they may have to be drawn."""
        pictures = workloads.Pictures(options.images, scratch)
        report.pictures(pictures.origin)
        return pictures

    @lru_cache()
    def find_job(name):
        try:
            job = find_pictures().workload(name)
        except Absent as why:
            results["rows"].append(dict(name=name, kind="absent", why=str(why)))
            return None
        results["workloads"].append(dict(job._asdict(), files=[Path(f).name for f in job.files]))
        return job

    def find_jobs(names):
        return list(filter(None, map(find_job, names)))

    steps = [
        ("Pictures over HTTP and peers", {"http", "small", "peers"}, measure_jobs),
        ("The GPU's stages", {"gpu"}, measure_gpu),
        ("Shared frames", {"frames"}, measure_frames),
        ("Tensors in GPU memory", {"device"}, measure_device),
        ("Python", {"python"}, measure_python),
        ("HEIC and AVIF", {"heif"}, measure_heif),
        ("Overload", {"overload"}, measure_overload),
        ("Mixed traffic", {"mixed"}, measure_mixed),
        ("Slow phones", {"phones"}, measure_phones),
        ("Bad input and large pictures", {"limits"}, measure_limits),
    ]
    for name, parts, step in steps:
        try:
            if parts & set(options.parts):
                step(results, options, bool(results["machine"]["memory"]), find_jobs)
        except Absent as why:
            results["rows"].append(dict(name=name, kind="absent", why=str(why)))
        except Failure as why:
            results["rows"].append(dict(name=name, kind="FAILED", why=" ".join(str(why).split())))
    return results


def save(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    files = {"bench.json": json.dumps(results, indent=1) + "\n"}
    if chart.charted(results):
        files["bench.svg"] = chart.draw(results)
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")
    print(f"\nWrote {' and '.join(files)} in {folder.resolve()}.")


def main():
    sys.stdout = io.TextIOWrapper(sys.stdout.detach(), "utf-8", line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    options = parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        results = measure(options, Path(scratch))
    results["targets"] = targets.judge(results)
    report.left_out(results["rows"])
    report.targets(results["targets"])
    save(results, options.output)

    public = all(job["origin"] == "public" for job in results["workloads"])
    missed = any(each["verdict"] == "MISSED" for each in results["targets"])
    failed = any(row["kind"] == "FAILED" for row in results["rows"])
    return 1 if failed or (missed and public and results["machine"]["memory"]) else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Absent as why:
        sys.exit(str(why))
    except KeyboardInterrupt:
        sys.exit(130)
