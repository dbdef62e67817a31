"""The benchmark. It prints the tables of docs/performance.md, and fails if a target is missed."""

import json
import os
import random
import re
import statistics
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "http"))
from harness import BUILD, IMAGES, Server, Target, query  # noqa: E402

SECONDS = float(os.environ.get("BENCH_SECONDS", 3))
CORES = len(os.sched_getaffinity(0))
WORKLOADS = {
    "camera": (["bench/camera-*.jpg"], "width=640&height=360"),
    "photo": (
        [f"photos/*{name}.jpg" for name in ("sky", "tomatoes", "flower", "shore")],
        "width=512&height=512",
    ),
}
IMAGENET = dict(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))


def frame(pixels, columns, rows, **params):
    return dict(src_format=pixels, src_width=columns, src_height=rows, format="raw", **params)


def boxes(count):
    """As a detector might find them in a 1080p frame: 40 to 500 pixels a side."""
    dice = random.Random(1)
    sizes = [(dice.randint(40, 500), dice.randint(40, 500)) for _ in range(count)]
    return [(dice.randint(0, 1920 - w), dice.randint(0, 1080 - h), w, h) for w, h in sizes]


LANCZOS = "1080p RGB to 640x360, Lanczos"
NV12 = "4K NV12 to 960x540 RGB, Lanczos"
CROPS = "100 crops of 1080p RGB to 3x224x224 f32, linear"
KERNELS = {
    LANCZOS: frame("rgb", 1920, 1080, width=640),
    "The same, turned by 90°": frame("rgb", 1920, 1080, width=360, rotate=90),
    "1080p RGB to 512x512 grey, cubic": frame(
        "rgb", 1920, 1080, width=512, height=512, fit="fill", filter="cubic", color="gray"
    ),
    "1080p RGBA to 640x360 RGBA, Lanczos": frame("rgba", 1920, 1080, width=640, color="rgba"),
    "12 MP RGB to 512x384, Lanczos": frame("rgb", 4000, 3000, width=512),
    NV12: frame("nv12", 3840, 2160, width=960),
    "1080p NV12 to a 640x640 f16 letterbox, OpenCV's linear": frame(
        "nv12", 1920, 1080, width=640, height=640, fit="contain", filter="linear",
        antialias=False, dtype="f16", layout="chw",
    ),
    CROPS: frame(
        "rgb", 1920, 1080, crop=boxes(100), width=224, height=224, fit="fill", filter="linear",
        dtype="f32", layout="chw", **IMAGENET,
    ),
}  # fmt: skip
SLOW = frame("rgba", 3840, 2160, width=3000, color="rgba")


def run(program, *arguments):
    """The JSON values that one of the benchmark's programs prints."""
    command = [BUILD / "tests" / program, *map(str, arguments)]
    return list(map(json.loads, subprocess.check_output(command).splitlines()))


def table(title, columns, rows):
    print(f"\n## {title}\n\n| " + " | ".join(columns) + " |\n|" + "---|" * len(columns))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def cpu_seconds(server):
    fields = Path(f"/proc/{server.child.pid}/stat").read_text().rsplit(")")[-1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(server):
    status = Path(f"/proc/{server.child.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def load(target, params, files):
    """Warms a fresh server up, then measures it at full load and with one client."""
    server = Server(target)
    try:
        arguments = ("bench-load", server.port, f"/v1/process?{params}")
        run(*arguments, 4 * CORES, SECONDS / 2, *files)
        before = cpu_seconds(server)
        (full,) = run(*arguments, 4 * CORES, SECONDS, *files)
        full["cpu"] = (cpu_seconds(server) - before) * 1e3 / (full["requests"] + len(files))
        full["alone"] = run(*arguments, 1, SECONDS / 3, *files)[0]["p50"]
        return {**full, "peak": peak_megabytes(server)}
    finally:
        server.stop()


def bench_http(targets):
    rows, checks = [], []
    for name, (patterns, params) in WORKLOADS.items():
        files = sorted(path for pattern in patterns for path in IMAGES.glob(pattern))
        if not files:
            print(f"\nSkipped the {name} workload: its images are not in {IMAGES}.")
            continue
        ceiling = run("bench-decode", CORES, SECONDS, *files)[0]["rate"]
        rows.append([name, "libjpeg-turbo's full-size decode alone", f"{ceiling:.0f}", *[""] * 5])
        for target in targets:
            r = load(target, params, files)
            times = [f"{r[key]:.1f}" for key in ("p50", "p99", "alone", "cpu")]
            rows.append([name, f"pinpix, {target.backend}", f"{r['rate']:.0f}", *times])
            rows[-1].append(f"{r['peak']:.0f}")
            if name == "camera" and target.backend == "cuda":
                share = 100 * r["rate"] / ceiling
                checks.append(("Camera rate, % of decoding alone", share, ">=", 75))
    columns = ["Workload", "", "A second", "p50 ms", "p99 ms", "One client, p50 ms", "CPU ms"]
    table(f"Over HTTP, {4 * CORES} clients", [*columns, "Peak MB"], rows)
    return checks


def stages(server, params, size):
    """Median stage times and the byte counts that the server reports for a frame of noise."""
    body = os.urandom(size)
    stats = [server.process(body, **params).stats for _ in range(25)][4:]
    ms = {key: statistics.median(each["ms"][key] for each in stats) for key in stats[0]["ms"]}
    return ms, stats[0]["bytes"]


def bench_transfers(target):
    sizes = {LANCZOS: 1920 * 1080 * 3, NV12: 3840 * 2160 * 3 // 2, CROPS: 1920 * 1080 * 3}
    server = Server(target)
    try:
        measured = {name: stages(server, KERNELS[name], size) for name, size in sizes.items()}
    finally:
        server.stop()

    large = 256 << 20
    (ceiling,) = run("bench-gpu", "bus", large)
    rates = {way: large / ms / 1e6 for way, ms in ceiling.items()}
    print("\nThe bus, by 256 MiB pinned copies: {h2d:.1f} GB/s up, {d2h:.1f} down.".format(**rates))

    def on_the_bus(moved):
        return sum(moved[way] / rates[way] / 1e6 for way in rates)

    rows = [
        [name, *(f"{ms[key]:.3f}" for key in ("h2d", "kernel", "d2h")), f"{on_the_bus(moved):.3f}"]
        for name, (ms, moved) in measured.items()
    ]
    table("Stages, from the server's stats", ["", "h2d ms", "kernel ms", "d2h ms", "Bus ms"], rows)

    checks = [("100 crops, kernel ms", measured[CROPS][0]["kernel"], "<=", 1)]
    if not target.in_place:
        ms, moved = measured[LANCZOS]
        share = 100 * moved["h2d"] / ms["h2d"] / 1e6 / rates["h2d"]
        checks.append(("Pinned copy of a 1080p frame, % of the bus", share, ">=", 85))
        ms, moved = measured[NV12]
        ratio = (ms["h2d"] + ms["kernel"] + ms["d2h"]) / on_the_bus(moved)
        checks.append(("4K NV12, GPU stages over bus time", ratio, "<=", 1.5))
    return checks


def bench_kernels():
    results = run("bench-gpu", "kernels", *(query(**params) for params in KERNELS.values()))
    micros = {name: result["kernel"] * 1e3 for name, result in zip(KERNELS, results)}
    table("Kernels, from device memory", ["", "µs"], [[k, f"{v:.1f}"] for k, v in micros.items()])

    rows = []
    for lanes in (1, 4):
        (r,) = run("bench-gpu", "lanes", lanes, query(**SLOW))
        rows.append([lanes, f"{r['wall']:.2f}", f"{r['cpu']:.2f}"])
    table("Overlap and waiting: 4K RGBA to 3000 wide", ["Lanes", "Wall ms a frame", "CPU ms"], rows)
    return [("1080p Lanczos, kernel µs", micros[LANCZOS], "<=", 50)]


def main():
    probe = subprocess.check_output([BUILD / "pinpixd", "--probe"], text=True)
    print(re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1] or "")
    print(probe, end="")

    mode = re.search(r"auto picks (\w+)", probe)
    gpus = [Target.named(f"gpu:{mode[1]}")] if mode else []
    checks = bench_http([*gpus, Target.named("cpu")])
    if not gpus:
        print("\nSkipped the GPU's figures and the targets: there is no GPU.")
        return 0

    checks += bench_transfers(gpus[0]) + bench_kernels()
    met = [value >= goal if way == ">=" else value <= goal for _, value, way, goal in checks]
    rows = [
        [name, f"{value:.3g}", f"{way} {goal}", "met" if ok else "MISSED"]
        for (name, value, way, goal), ok in zip(checks, met)
    ]
    table("Targets, set for an H100", ["", "Measured", "Target", ""], rows)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
