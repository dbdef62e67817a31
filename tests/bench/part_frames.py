"""4K NV12 frames to 960x540 RGB through the client library: in shared memory, and over TCP."""

import os
import tempfile

import part_gpu
import serving
from machine import program, run

FRAME_BYTES = 3840 * 2160 * 3 // 2
IN_FLIGHT = 8


def measure_way(port, path, way, seconds):
    address = path if way == "shared" else f"http://127.0.0.1:{port}"
    run("bench-frames", way, address, IN_FLIGHT, seconds / 4)  # fills the server's pools
    return run("bench-frames", way, address, IN_FLIGHT, seconds)[0]


def measure(has_gpu, seconds):
    """`bus_rate` is the frames a second that the bus can upload."""
    program("bench-frames")
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "frames.sock")
        with serving.pinpixd("--frame-socket", path) as (port, _):
            ways = {way: measure_way(port, path, way, seconds) for way in ("shared", "tcp")}
    bus_rate = part_gpu.bus()["h2d"] * 1e9 / FRAME_BYTES if has_gpu else None
    return {"ways": ways, "in_flight": IN_FLIGHT, "bus_rate": bus_rate}
