"""Prints results as Markdown."""

from part_http import CPU, GPU, SMALL_GPU
from workloads import HEADLINE

ORIGINS = {
    "public": "the public test images",
    "own": "your own folder",
    "drawn": "fractals drawn for this run (--images names a folder of your own)",
}
KINDS = ["pinpix", "peer", "decode"]


def number(value):
    """About three digits."""
    if value is None:
        return ""
    return f"{value:,.{0 if value >= 99.95 or value == 0 else 1 if value >= 9.995 else 2}f}"


def label(row):
    """The name, with any version after its first word."""
    first, *rest = row["name"].split(" ", 1)
    if row.get("version"):
        first = first.rstrip(",") + f" {row['version']}" + "," * first.endswith(",")
    return " ".join([first, *rest])


def table(title, columns, rows):
    if rows:
        print(f"\n## {title}\n\n| " + " | ".join(columns) + " |\n|" + "---|" * len(columns))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def machine(about):
    print("\n".join(filter(None, [about["processor"], about["probe"]])), flush=True)


def pictures(origin):
    print(f"\nPictures: {ORIGINS[origin]}.")


def job_title(job):
    return "{name}: {title}".format(**job)


def job_row(row):
    figures = [number(row.get(key)) for key in ("rate", "p50", "p99", "alone", "cpu", "peak")]
    name = label(row) + (", decode alone" if row["kind"] == "decode" else "")
    return [name, row["setting"], *figures, number(row.get("psnr"))]


def find(rows, workload, name):
    """A row, or else an empty one."""
    return next((r for r in rows if (r.get("workload"), r["name"]) == (workload, name)), {})


def best_peer(rows, workload):
    peers = [row for row in rows if row.get("workload") == workload and row["kind"] == "peer"]
    return max(peers, key=lambda row: row["rate"], default={})


def ratio(row, other):
    return row["rate"] / other["rate"] if row and other else None


def summary_row(job, rows):
    gpu, cpu = (find(rows, job["name"], name) for name in (GPU, CPU))
    peer = best_peer(rows, job["name"])
    figures = [gpu.get("rate"), gpu.get("alone"), cpu.get("rate"), peer.get("rate"),
               ratio(gpu, peer), ratio(cpu, peer)]  # fmt: skip
    cells = [job["name"], job["title"], *map(number, figures), peer and label(peer) or ""]
    return [cells] if any(figures) else []


def served_row(row):
    total = sum(row["decoders"].values())
    shares = [f"{name} {100 * n / total:.4g}%" for name, n in row["decoders"].items()]
    return [row["workload"], f"{row['batch']:.1f}", ", ".join(shares), number(row["cpu"]),
            number(row["kilobytes"])]  # fmt: skip


def small_gpu_row(row):
    figures = [number(row[key]) for key in ("rate", "p50", "p99", "alone")]
    return [row["workload"], *figures, f"{row['batch']:.1f}"]


def jobs(workloads, rows):
    columns = ["", "Setting", "A second", "p50 ms", "p99 ms", "One client, p50 ms", "CPU ms"]
    for job in (job for job in workloads if job["name"] in HEADLINE):
        its = [r for r in rows if r.get("workload") == job["name"] and r["name"] != SMALL_GPU]
        its.sort(key=lambda row: KINDS.index(row["kind"]))
        table(job_title(job), [*columns, "Peak MB", "PSNR dB"], list(map(job_row, its)))
    print("\nCPU time is for one picture. Peak memory is the host's. A batch's pictures all take")
    print("the batch's time. PSNR is the lowest against a box filter, as a check, not a ranking.")

    columns = ["", "Input and request", "GPU", "Alone, ms", "CPU back end", "Best peer",
               "GPU / peer", "CPU / peer", "Which peer"]  # fmt: skip
    table("Workloads, a second", columns, [r for j in workloads for r in summary_row(j, rows)])
    table("On 8 multiprocessors", ["", "A second", "p50 ms", "p99 ms", "Alone, ms", "Mean batch"],
          [small_gpu_row(row) for row in rows if row["name"] == SMALL_GPU and "rate" in row])
    table("On the GPU, under load", ["", "Mean batch", "Decoder", "CPU ms", "Result, KB"],
          [served_row(row) for row in rows if row["name"] == GPU])


def left_out(rows):
    lacking = [[row["name"], row["kind"], row["why"]] for row in rows if "why" in row]
    table("Not measured", ["", "", "Why"], lacking)


def gpu(found):
    bus = found["bus"]
    print(f"\nThe bus, by 256 MiB pinned copies: {bus['h2d']:.1f} GB/s up, {bus['d2h']:.1f} down.")
    rows = [
        [name, *(f"{each['ms'][key]:.3f}" for key in ("h2d", "kernel", "d2h", "bus"))]
        for name, each in found["stages"].items()
    ]
    table("Stages, from the server's stats", ["", "h2d ms", "kernel ms", "d2h ms", "Bus ms"], rows)
    rows = [[name, f"{us:.1f}"] for name, us in found["kernel_us"].items()]
    table("Kernels, from device memory", ["", "µs"], rows)
    rows = [[n, f"{ms['wall']:.2f}", f"{ms['cpu']:.2f}"] for n, ms in found["streams"].items()]
    table("Overlap and waiting: 4K RGBA to 3000 wide",
          ["Threads", "Wall ms a frame", "CPU ms"], rows)


def frames(found):
    names = {"shared": "Shared memory", "tcp": "TCP"}
    rows = [
        [names[way], number(r["rate"]), number(r["p50"]), r["host_copied"], r["memory"]]
        for way, r in found["ways"].items()
    ]
    if found["bus_rate"]:
        rows.append(["What the bus allows", number(found["bus_rate"]), "", "", ""])
    title = f"4K NV12 to 960x540 RGB, {found['in_flight']} frames in flight"
    table(title, ["", "A second", "p50 ms", "host_copied", "Memory"], rows)


def device(found):
    keys = ("p50", "server", "h2d", "gpu")
    rows = [
        [name, r["setting"], number(r["rate"]), *(f"{r[key]:.3f}" for key in keys), r["batch"]]
        for name, r in found["runs"].items()
    ]
    peer = found["peer"]
    if "rate" in peer:
        figures = [(peer["setting"], peer["rate"], peer["p50"]), ("alone", None, peer["alone"])]
        rows += [[label(peer), setting, number(rate), f"{ms:.3f}", "", "", "", ""]
                 for setting, rate, ms in figures]  # fmt: skip
    columns = ["", "Setting", "A second", "Round trip, ms", "In the server", "h2d", "Kernels",
               "Batch"]  # fmt: skip
    table("From shared memory to tensors in GPU memory (medians)", columns, rows)


def python(found):
    row = [f"{found[key]:.3f}" for key in ("c_ms", "python_ms", "added_ms")]
    table("A small frame in shared buffers, p50 ms", ["C", "Python", "Added"], [row])


def heif(found):
    rows = [
        [each["name"], "{}x{}".format(*each["size"]),
         *(number(each[key]) for key in ("libheif_ms", "pinpix_ms", "ratio"))]
        for each in found["files"]
    ]  # fmt: skip
    columns = ["", "Size", f"libheif {found['version']}, decode alone", "pinpix", "Ratio"]
    table("HEIC and AVIF to a 256x256 JPEG on the CPU back end, CPU ms", columns, rows)


def overload(found):
    rows = [
        [r["clients"], r["server"], *(number(r[key]) for key in ("rate", "p50", "p99")),
         r["refused"], number(r["refusal_p50"])]
        for r in found["runs"]
    ]  # fmt: skip
    columns = ["Clients", "Server", "A second", "p50 ms", "p99 ms", "503s", "A 503's p50 ms"]
    table(f"Overload: {found['workload']}", columns, rows)
    print("\n/healthz under overload: {health_p50:.1f} ms at p50, {health_max:.1f} at worst."
          .format(**found))  # fmt: skip


def mixed(found):
    keys = ("p50", "p99", "rate_alone", "rate_beside", "share")
    rows = [
        [name, r["clients"], r["frames"], *(number(r[key]) for key in keys), r["refused"]]
        for name, r in found["beside"].items()
    ]
    columns = ["The others send", "Clients", "Camera's frames", "p50 ms", "p99 ms",
               "Others a second, alone", "Beside the camera", "%", "Their 503s"]  # fmt: skip
    table("One camera beside other clients", columns, rows)

    two = found["two_cores"]
    if two:
        title = ("Two cores, CPU back end: 720p NV12 at {fps} a second with max_wait={max_wait}, "
                 "beside {clients} photos in flight").format(**two)  # fmt: skip
        figures = [number(two.get(key)) for key in ("dropped_share", "p50", "p99", "rate_beside")]
        columns = ["Frames", "Dropped", "%", "Served, p50 ms", "p99 ms", "Photos a second"]
        table(title, columns, [[two["frames"], two["dropped"], *figures]])


def phones(found):
    failures = ", ".join(f"{count} ({how})" for how, count in found["failures"].items())
    row = [number(found["upload_bytes"] / 1e3), number(found["reply_bytes"] / 1e3), failures or 0,
           number(found["slowest_seconds"]), number(found["peak_in_use_bytes"] / 2**20)]
    columns = ["Upload KB", "Reply KB", "Failures", "Slowest, s", "Peak in_use MiB, sampled"]
    speed = found["bytes_a_second"] // 1000
    table(f"{found['phones']} phones at {speed} KB/s through nginx, pool {found['pool']}",
          columns, [row])  # fmt: skip


def targets(found):
    def bound(each, key):
        return "" if each[key] is None else f"{each['way']} {each[key]:,}"

    rows = [
        [each["name"], number(each["value"]), bound(each, "must"), bound(each, "goal"),
         each["verdict"]]
        for each in found
        if each["value"] is not None
    ]  # fmt: skip
    columns = ["", "Measured", "Must reach", "Goal", ""]
    table("Targets, set for an H100 with 16 cores", columns, rows)
