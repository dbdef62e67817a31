"""Writes the results as Markdown. The tables are those of docs/performance.md."""

from collections import namedtuple

# The setups that do a workload's job in the usual way, so that their rates can be set side by side.
SIDE_BY_SIDE = ("gpu cpu-jpeg cpu libvips opencv pillow nginx torchvision libjpeg nvjpeg-engines "
                "nvjpeg-cuda").split()  # fmt: skip
FALL = 0.95  # a rate under this share of the other build's is flagged, and a time as much slower

HEADINGS = dict(
    workload="", title="", label="", setting="Setting", rate="A second", p50="p50 ms", p99="p99 ms",
    alone="Alone, ms", cpu="CPU ms", peak="Peak MB", psnr="PSNR dB", batch="Mean batch",
    decoders="Decoders", refused="503s", refusal_p50="A 503's p50 ms",
    beside_p50="Its p50 ms", beside_p99="Its p99 ms", beside_requests="Served",
    beside_refused="Dropped", rate_without="A second without it", server="In the server, ms",
    h2d="h2d ms", decode="Decode ms", kernel="Kernel ms", d2h="d2h ms", up_gb_s="GB/s up",
    host_copied="Bytes copied", requests="Served", slowest="Slowest, s", status="Status",
    ms="Wall ms", cpu_ms="CPU ms", mb="MB above idle", bytes="Bytes", other="Against",
    other_bytes="Its bytes", share="Ratio", ssim="SSIM", other_ssim="Its SSIM",
)  # fmt: skip

Table = namedtuple("Table", "title setups columns workload")
IN_FULL = "label setting rate p50 p99 alone cpu peak psnr"
TABLES = [
    Table("camera", " ".join(SIDE_BY_SIDE), IN_FULL, "camera"),
    Table("photo", " ".join(SIDE_BY_SIDE), IN_FULL, "photo"),
    Table("On the GPU, under load", "gpu", "workload batch decoders cpu", None),
    Table("On 8 multiprocessors", "small small-png", "workload label rate p50 p99 alone batch",
          None),
    Table("Stored files", "gpu get nginx not-modified", "label setting rate p50 alone cpu",
          "camera"),
    Table("Sizes of results", "avif-size webp-size",
          "workload label bytes other other_bytes share ssim other_ssim", None),
    Table("Beside a camera", "mixed", "workload rate_without rate beside_p50 beside_p99", None),
    Table("On two cores, beside a camera at 30 frames a second", "two-cores",
          "workload rate beside_p50 beside_p99 beside_requests beside_refused", None),
    Table("Slow phones through nginx", "phones", "title requests slowest", None),
    Table("Overload, beside a health checker", "overload cold",
          "label setting rate p50 p99 refused refusal_p50 beside_p50 beside_p99", None),
    Table("Tensors that stay on the GPU", "device device-few device-alone torchvision-tensors",
          "workload label setting rate p50 alone server h2d decode kernel", None),
    Table("From a sensor", "device device-alone device-small shared-cpu opencv-lens",
          "label setting rate p50 alone kernel cpu", "bayer"),
    Table("Many small files", "python-batch torchvision-batch cli", "title label setting rate p50",
          None),
    Table("Raw frames", "shared tcp c python", "workload label setting rate p50 host_copied", None),
    Table("Stages", "stages overlap", "title setting rate h2d kernel d2h up_gb_s cpu", None),
    Table("HEIC and AVIF", "heif libheif", "title label rate alone cpu", None),
    Table("Hostile requests, under a memory cap", "hostile", "title status ms cpu_ms mb", None),
    Table("Growth with the pixels, on the CPU back end", "growth", "title ms cpu_ms mb", None),
]  # fmt: skip


def number(value):
    """About three digits."""
    digits = 0 if isinstance(value, int) or value == 0 else 3 - sum(
        value >= limit for limit in (0.9995, 9.995, 99.95))  # fmt: skip
    return f"{value:,.{digits}f}"


def cell(value):
    if isinstance(value, dict):  # counts
        return ", ".join(f"{name} {n / sum(value.values()):.0%}" for name, n in value.items())
    return "" if value is None else value if isinstance(value, str) else number(value)


def label(row):
    return row["name"].format(row.get("version")) + ", decode alone" * (row["kind"] == "decode")


def table(title, headings, rows):
    lines = ["| " + " | ".join(map(cell, row)) + " |" for row in [headings, *rows]]
    lines.insert(1, "|" + "---|" * len(headings))
    return f"\n## {title}\n\n" + "\n".join(lines) + "\n" if rows else ""


def ratio(one, other):
    return one / other if one is not None and other else None


def listed(spec, rows):
    columns = spec.columns.split()
    rows = [row for row in rows
            if row["setup"] in spec.setups.split() and spec.workload in (None, row.get("workload"))]
    cells = [[label(row) if key == "label" else row.get(key) for key in columns] for row in rows]
    return table(spec.title, [HEADINGS[key] for key in columns], cells)


def against_peers(rows):
    lines, rows = [], [row for row in rows if row["setup"] in SIDE_BY_SIDE]
    for workload, title in {row["workload"]: row["title"] for row in rows}.items():
        its = {row["setup"]: row for row in rows if row["workload"] == workload}
        peer = max((row for row in its.values() if row["kind"] == "peer"),
                   key=lambda row: row["rate"], default={})  # fmt: skip
        gpu, cpu, best = (row.get("rate") for row in (its.get("gpu", {}), its.get("cpu", {}), peer))
        lines.append([workload, title, gpu, its.get("gpu", {}).get("alone"), cpu, best,
                      ratio(gpu, best), ratio(cpu, best), label(peer) if peer else ""])
    headings = ["", "Input and request", "GPU", "Alone, ms", "CPU back end", "Best peer",
                "GPU / peer", "CPU / peer", "Which peer"]  # fmt: skip
    return table("Workloads, a second", headings, lines)


def bus_shares(rows):
    """The bus allows one frame in the time that a lone frame's upload takes."""
    uploads = {row["workload"]: row.get("h2d") for row in rows if row["setup"] == "device-alone"}
    return table("Share of what the bus allows", ["", "A second", "The bus allows", "Share"], [
        [row["title"], row["rate"], 1e3 / ms, f"{row['rate'] * ms / 1e3:.0%}"]
        for row in rows for ms in [uploads.get(row.get("workload"))]
        if row["setup"] == "device-few" and ms])  # fmt: skip


def compared(ours, theirs, key):
    """Both figures and their ratio. After a fall, also in how many of the rounds it was seen."""
    def fell(one, other):
        times = ratio(one.get(key), other.get(key))
        return times is not None and (times < FALL if key == "rate" else times > 1 / FALL)

    times = ratio(ours.get(key), theirs.get(key))
    text = "" if times is None else f"{times:.2f}"
    if fell(ours, theirs):
        rounds = list(map(fell, ours["turns"], theirs["turns"]))
        text += f" WORSE {sum(rounds)}/{len(rounds)}"
    return [ours.get(key), theirs.get(key), text]


def against_build(rows, other_rows):
    others, lines = {(row["workload"], row["setup"]): row for row in other_rows}, []
    for row in rows:
        other = others.get((row.get("workload"), row["setup"]))
        if other and "rate" in row:
            lines.append([row["workload"], row["setup"], *compared(row, other, "rate"),
                          *compared(row, other, "camera" if "camera" in row else "alone")])
    headings = ["", "Setup", "A second", "Other", "Ratio", "Alone or camera, ms", "Other", "Ratio"]
    return table("Against the other build", headings, lines)


def markdown(results):
    measured = [row for row in results["rows"] if "why" not in row]
    rows, other_rows = ([r for r in measured if r["against"] == side] for side in (False, True))
    lacking = {}
    for row in results["rows"]:
        if "why" in row:
            reason = "FAILED" if row["failed"] else "absent", row["why"]
            names = [row["workload"], row["setup"]] + ["of the other build"] * row["against"]
            lacking.setdefault(reason, []).append(" ".join(names))
    about = results["machine"]
    return "".join([
        f"{about['processor']}\n{about['probe']}\n\nPictures: {results['pictures']}.\n",
        against_peers(rows),
        *(listed(spec, rows) for spec in TABLES),
        bus_shares(rows),
        table("Not measured", ["", "", "Why"], [[", ".join(v), *k] for k, v in lacking.items()]),
        against_build(rows, other_rows),
    ])  # fmt: skip
