"""--multiprocessors: on the CUDA double's devices, and on a real GPU."""

import io
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import Server, Target, run_server_program
from PIL import Image


def double(device):
    target = Target.named("double:card")
    if not target.program.exists():
        pytest.skip("the CUDA double was not built: it needs the CUDA toolkit's headers")
    target.flags, target.env = [], {"CUDA_DOUBLE_DEVICE": "xavier"}
    refusal = run_server_program(target, "--multiprocessors=4").stderr
    if "was built with" in refusal:
        pytest.skip(refusal)
    target.env = {"CUDA_DOUBLE_DEVICE": device}
    return target


def test_a_part_of_the_gpu_gives_the_same_bytes(target, start):
    """The server compares each reply with the CPU back end's."""
    if target.backend == "cpu":
        pytest.skip("it needs a GPU")
    try:
        server = start("--multiprocessors=8", "--jpeg-codec=gpu", "--png-codec=gpu")
    except AssertionError as refusal:
        if re.search("needs CUDA|is too many", str(refusal)):
            pytest.skip(str(refusal).splitlines()[0])
        raise

    file = io.BytesIO()
    noise = np.random.default_rng(1).integers(0, 256, (45, 80, 3), np.uint8)
    Image.fromarray(noise).resize((640, 360), Image.BICUBIC).save(file, "JPEG")
    requests = [dict(width=w, format=f) for w in (100, 333) for f in ("jpeg", "npy")] * 4
    with ThreadPoolExecutor(8) as clients:
        replies = list(clients.map(lambda p: server.process(file.getvalue(), **p), requests))

    for reply in replies:
        assert reply.stats["decoder"] == "pinpix-cuda" and "fallback" not in reply.stats


@pytest.mark.parametrize(
    "device, wanted, name",
    [
        ("card", 9, "Double of a discrete card (16 of 132 multiprocessors)"),
        ("orin", 1, "Double of a Jetson Orin (4 of 16 multiprocessors)"),
        ("card", 132, "Double of a discrete card"),
    ],
)
def test_the_number_that_the_driver_gave_is_reported(device, wanted, name):
    server = Server(double(device), env={"PINPIX_MULTIPROCESSORS": str(wanted)})
    try:
        assert server.status()["device"] == name and f"on {name}, memory" in server.log()
    finally:
        server.stop()


@pytest.mark.parametrize(
    "device, flags, fail, words",
    [
        ("none", ["8"], "", "--multiprocessors needs a GPU"),
        ("card", ["8", "--backend=cpu"], "", "--multiprocessors needs a GPU"),
        ("card", ["133"], "", "too many: Double of a discrete card has 132"),
        ("card", ["130"], "", "cannot set so many apart"),
        ("xavier", ["4"], "", "needs CUDA 12.5 or later, and the driver supports only 11.4"),
        ("card", ["8"], "cudaGetDriverEntryPointByVersion:3:801", "--multiprocessors 8"),
        ("card", ["8"], "cuGreenCtxCreate:1:801", "cuGreenCtxCreate failed"),
        ("card", ["8"], "cuGreenCtxStreamCreate:2:2", "cuGreenCtxStreamCreate failed"),
    ],
)
def test_the_server_does_not_start_without_its_part(device, flags, fail, words):
    result = run_server_program(double(device), "--multiprocessors", *flags,
                                env={"CUDA_DOUBLE_FAIL": fail})
    assert result.returncode == 1 and words in result.stderr
