"""The GPU's PNG encoder. Every reply is also compared with the CPU back end's, by the harness."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference as ref
from PIL import Image
from profiles import WIDE
from reference import noise, png

GPU = "pinpix-cuda"


def mixed(width, height, channels):
    """A photograph above, and a drawing below."""
    pixels = ref.smooth(width, height, channels) // 2 + noise(width, height, channels) // 16
    cells = noise(width // 5 + 1, height // 3 + 1, channels) // 128 * 200
    pixels[height // 2 :] = cells.repeat(3, 0).repeat(5, 1)[height // 2 : height, :width]
    return pixels


@pytest.fixture(scope="module")
def forced(target, start_for_module):
    if target.backend != "cuda":
        pytest.skip("the CPU back end has no PNG encoder for the GPU")
    return start_for_module("--png-codec=gpu")


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("size", [(1, 1), (64, 64), (331, 217), (12000, 3), (2, 5000)])
def test_the_gpu_encodes_every_kind(forced, size, channels):
    pixels = mixed(*size, channels)
    reply = forced.process(png(pixels))
    assert reply.stats["encoder"] == GPU
    assert np.array_equal(reply.pixels(), pixels)
    Image.open(io.BytesIO(reply.body)).verify()


def test_only_the_pixel_data_comes_back(forced):
    reply = forced.process(png(mixed(400, 300, 3)))
    moved = reply.stats["bytes"]
    assert moved["host_copied"] == 0
    assert moved["d2h"] == (0 if forced.target.in_place else len(reply.body) - 33)


def test_the_profile_is_kept(forced):
    file = io.BytesIO()
    Image.fromarray(mixed(200, 150, 3)).save(file, "PNG", icc_profile=WIDE)
    reply = forced.process(file.getvalue(), icc="keep")
    assert reply.stats["encoder"] == GPU
    assert Image.open(io.BytesIO(reply.body)).info["icc_profile"] == WIDE


def test_results_of_different_sizes_at_once(forced):
    file = png(mixed(300, 200, 4))
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda width: forced.process(file, width=width), range(5, 300, 19))
    assert {reply.stats["encoder"] for reply in replies} == {GPU}


def test_the_flag_keeps_it_on_the_cpu(start):
    assert start("--png-codec=cpu").process(png(mixed(400, 300, 3))).stats["encoder"] == "pinpix"
