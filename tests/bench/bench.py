"""Measures pinpix, and the peers that are present, on this machine.

Parts (by default all but the last two):
  gpu, cpu   each workload over HTTP, on that back end
  cpu-jpeg   camera and photo on the GPU, with --jpeg-codec=cpu
  small      some of the workloads on 8 multiprocessors, the size of a Jetson's GPU
  peers      libvips, OpenCV, Pillow, nginx, torchvision and nvJPEG, on what they can do
  site       stored files by GET, a 304, and the bytes of AVIF and lossless WebP
  overload   ten times the usual number of clients
  mixed      one camera beside other clients' slow requests
  two-cores  a camera at a fixed rate beside photos, on two cores
  device     tensors that stay in GPU memory
  cli        `pinpix process` on a folder
  frames     raw frames in shared memory and over TCP, from C and from Python
  stages     the copies and kernels of raw frames, from the server's stats
  heif       a HEIC and an AVIF thumbnail, beside libheif's own decode
  phones     300 slow phones through nginx; takes about a minute, whatever --seconds is
  limits     hostile requests, and how cost grows with the pixels

After each workload it writes bench.json, the tables bench.md and the chart bench.svg. It fails
only for a wrong result or an error, never for a speed. It needs Pillow and NumPy.

BENCH_LIBVIPS, BENCH_LIBNVJPEG, BENCH_LIBHEIF, BENCH_NGINX and BENCH_NGINX_MODULE give the paths of
peers that are not in the usual places. The Python peers are those of the Python that runs this.
"""

import argparse
import io
import json
import signal
import sys
import tempfile
import time
from pathlib import Path

import chart
import machine
import part_limits
import report
from machine import Absent, Failure
from rounds import Entrant, take_turns

try:
    from jobs import Job, Pictures
    from setups import SETUPS
    from workloads import WORKLOADS
except ImportError as why:
    sys.exit(f"The benchmark needs Pillow and NumPy (python3-pil, python3-numpy): {why}")

PARTS = [*{setup.part: None for setup in SETUPS.values()}, "limits"]


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART")
    add("--workloads", type=lambda text: text.split(","), metavar="NAME,...",
        default=list(WORKLOADS), help=", ".join(WORKLOADS))
    add("--against", type=Path, metavar="FOLDER",
        help="compare with another build folder, or another unpacked archive")
    add("--build", type=Path, metavar="FOLDER", default=machine.BUILD, help="the one to measure")
    add("--seconds", type=float, default=0.8, help="for each figure, in all (%(default)s)")
    add("--rounds", type=int, default=4, help="that those are divided into (%(default)s)")
    add("--images", type=Path, metavar="FOLDER", help="your own; JPEGs over 4 MP count as photos")
    add("--output", type=Path, metavar="FOLDER", default=machine.BUILD, help="for the results")
    options = parser.parse_args()
    if not set(options.parts) <= set(PARTS):
        parser.error(f"the parts are {', '.join(PARTS)}")
    if not set(options.workloads) <= set(WORKLOADS):
        parser.error(f"the workloads are {', '.join(WORKLOADS)}")
    if not 0 < options.seconds <= 600 or options.rounds < 1:
        parser.error("--seconds must be above 0 and at most 600, and --rounds at least 1")
    options.parts = options.parts or PARTS[:-2]
    options.builds = [options.build] + [options.against] * bool(options.against)
    return options


def measure(name, pictures, options, has_gpu):
    """The rows of one workload. All its setups take turns, pinpix's once for each build."""
    workload, entrants = WORKLOADS[name], []
    keys = [key for key, setup in SETUPS.items() if key in workload.setups
            and setup.part in options.parts and (has_gpu or not setup.needs_gpu)]  # fmt: skip
    if not keys:
        return []
    try:
        job = Job(name, pictures)
    except Absent as why:
        return [dict(workload=name, setup="", against=False, why=str(why), failed=False)]

    seconds = options.seconds / options.rounds
    for key in keys:
        setup = SETUPS[key]
        builds = [[build] for build in options.builds] if setup.kind == "pinpix" else [[]]
        for index, build in enumerate(builds):
            labels = dict(workload=name, title=workload.title, setup=key, name=setup.name,
                          kind=setup.kind, against=index > 0)  # fmt: skip
            rounds = min(options.rounds, setup.most_rounds or options.rounds)
            entrants.append(Entrant(labels, setup.measure(job, seconds, *build), rounds))
    return take_turns(entrants)


def save(results, folder):
    folder.mkdir(parents=True, exist_ok=True)
    files = {"bench.json": json.dumps(results) + "\n", "bench.md": report.markdown(results)}
    if chart.charted(results):
        files["bench.svg"] = chart.draw(results)
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")


def progress(rows):
    """Each setup's rate, and after a slash the other build's."""
    return "".join(
        ("/" if row["against"] else f" {row['setup']} ")
        + (row["why"] if row.get("failed") else report.cell(row.get("rate")) or "-")
        for row in rows
    )


def main(scratch):
    start, options = time.monotonic(), parse_arguments()
    for build in options.builds:
        machine.program("pinpixd", build)
    pictures, about = Pictures(options.images, scratch), machine.describe(options.build)
    results = dict(machine=about, pictures=pictures.origin, seconds=options.seconds, rows=[])
    if not about["gpu"]:
        print("There is no GPU, so what needs one is left out.")

    for name in options.workloads:
        rows = measure(name, pictures, options, about["gpu"])
        if rows:
            results["rows"] += rows
            print(f"[{time.monotonic() - start:3.0f} s] {name}:{progress(rows)}")
            save(results, options.output)
    if "limits" in options.parts:
        results["rows"] += [dict(row, against=False) for row in part_limits.measure(options.build)]

    save(results, options.output)
    print(f"\n{report.markdown(results)}\nThe results are in {options.output.resolve()}.")
    return int(any(row.get("failed") for row in results["rows"]))


if __name__ == "__main__":
    sys.stdout = io.TextIOWrapper(sys.stdout.detach(), "utf-8", line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    try:
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(main(Path(folder)))
    except (Absent, Failure) as why:
        sys.exit(str(why))
    except KeyboardInterrupt:
        sys.exit(130)
