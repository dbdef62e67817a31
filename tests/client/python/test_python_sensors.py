"""The recipes for sensors, as docs/recipes.md has them, and what they need of the package."""

import re

import cv2
import numpy as np
import pytest
from harness import ROOT
from PIL import Image
from sensors import develop, lens_for, undistorted


@pytest.fixture
def follow(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PINPIX_SERVER", server.url)

    def follow_section(title):
        section, names = (ROOT / "docs/recipes.md").read_text("utf-8").split(f"## {title}")[1], {}
        exec(re.search(r"```python\n(.*?)```", section, re.S)[1], names)
        return names

    return follow_section


def test_a_bayer_camera(follow):
    raw = np.random.default_rng(0).integers(0, 4096, (720, 1280)).astype("<u2")
    raw.tofile("frame.raw")
    lens = lens_for(1280, 720)
    file = cv2.FileStorage("calibration.yaml", cv2.FILE_STORAGE_WRITE)
    file.write("camera_matrix", np.reshape(lens["camera_matrix"], (3, 3)))
    file.write("distortion_coefficients", np.array([lens["distortion"]]))
    file.release()
    names = follow("A Bayer camera with a calibration")

    rgb = develop(raw, "rggb", (240, 4095), (1.9, 1, 1.6), "srgb").round().astype(np.uint8)
    expected = cv2.resize(undistorted(rgb, lens, (114,) * 3), (640, 360))
    levels = np.moveaxis(names["tensor"].array[:, 140:500], 0, -1).astype(float) * 255
    assert (np.abs(levels - expected) < 2.5).mean() > 0.999
    assert names["preview"].array.shape == (540, 640)


def test_an_image_with_its_mask_and_depth_map(follow):
    classes = np.random.default_rng(0).integers(0, 21, (12, 16), "u1").repeat(40, 0).repeat(40, 1)
    mask = Image.frombytes("P", (640, 480), classes.tobytes())
    mask.putpalette(bytes(range(100, 163)))
    mask.save("mask.png")
    mask.convert("RGB").save("image.png")
    cv2.imwrite("depth.png", 1001 + classes.astype(np.uint16) * 3)
    names = follow("An image with its mask and depth map")
    assert names["mask"].shape == (256, 256, 1) and len(np.unique(names["mask"])) > 3
    assert np.array_equal(names["depth"], 1001 + names["mask"].astype(np.uint16) * 3)
    assert (names["image"][..., :1] == 100 + 3 * names["mask"]).mean() > 0.85


def test_results_in_buffers_that_tell_their_memory(client):
    with client.buffer(64) as source, client.buffer(64) as target:
        assert source.memory == source[8:].memory == "host"
        depth = source.array((4, 6), "u16")
        depth[:] = np.arange(1000, 1024).reshape(4, 6)
        out = target.array((4, 6, 1), "u16")
        assert client.process(depth, out, dtype="u16").stats["memory"] == source.memory
        assert np.array_equal(out[..., 0], depth)

        frame = target.array((6, 8))
        frame[:] = 1
        client.process(depth, frame, color="nv12", stride=8, width=6, height=4, fit="fill")
        assert (frame[4:, :6] == 128).all() and (frame[:, 6:] == 1).all()
