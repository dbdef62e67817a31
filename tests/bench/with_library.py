"""Setups that use a build's own libpinpix or Python package, as each has its own frame protocol."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import serving
from machine import HERE, Absent, Child, cpu_seconds, program

VARIED_QUERIES = 200  # used in turn, as a detector's boxes differ from frame to frame


def lay_out(job, folder):
    for index, file in enumerate(job.files):
        (folder / f"{index}.input").symlink_to(file)
    for index in range(VARIED_QUERIES if any(map(callable, job.params.values())) else 1):
        (folder / f"{index}.query").write_text(job.query(index))


def start_clients(stack, build, way, address, clients, in_flight, folder):
    library = program("libpinpix.so.0", build)
    if not way.startswith("python"):
        command = [program("bench-frames"), way, address, clients, in_flight, folder]
        (folder / "library").symlink_to(library)  # as LD_PRELOAD takes no path with a space
        return Child(stack, command, LD_PRELOAD=str(folder / "library"))
    if sys.version_info < (3, 8):
        raise Absent("the package needs Python 3.8")
    module = "pinpix/_many.py" if way == "python_batch" else "pinpix/__init__.py"
    packages = os.path.dirname(os.path.dirname(program(module, build)))
    return Child(stack, [sys.executable, "-B", HERE / f"{way}.py", address, folder],
                 PYTHONPATH=packages, PINPIX_LIBRARY=library)  # fmt: skip


def measure(job, seconds, build, way, clients=1, in_flight=1, flags=()):
    """`way` is one of bench-frames's, or the name of a Python program here."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        lay_out(job, folder)
        socket = folder / "socket"
        server = stack.enter_context(serving.pinpixd(f"--frame-socket={socket}", *flags,
                                                     build=build))
        address = f"http://127.0.0.1:{server.port}" if way == "tcp" else socket
        child = start_clients(stack, build, way, address, clients, in_flight, folder)
        while True:
            before = cpu_seconds(server.pids)
            child.send(seconds)
            figures = child.receive()
            yield dict(figures, cpu_seconds=cpu_seconds(server.pids) - before,
                       alone=figures["p50"] if clients * in_flight == 1 else None,
                       setting=figures.get("setting", f"{clients} x {in_flight} in flight"))
