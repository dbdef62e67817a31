"""Runs the blocks of docs/recipes.md, with only the address changed, and checks the results."""

import io
import json
import os
import re
import shutil
import subprocess

import cv2
import models
import numpy as np
import pytest
import reference as ref
from frames import Frame
from harness import PATIENCE, ROOT, shared
from PIL import Image

GPS_TAG = 0x8825
SECTIONS = dict(
    section.split("\n", 1)
    for section in (ROOT / "docs" / "recipes.md").read_text("utf-8").split("\n## ")[1:]
)


@pytest.fixture
def follow(server, tmp_path, monkeypatch):
    """Runs a section among these files, and gives its Python blocks' variables."""
    monkeypatch.chdir(tmp_path)

    def follow_section(title, files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content)
        variables = {}
        for language, code in re.findall(r"```(\w*)\n(.*?)```", SECTIONS[title], re.DOTALL):
            if language == "python":
                exec(code, variables)
                continue
            assert language == "sh" and "localhost:8080" in code
            code = code.replace("localhost:8080", f"127.0.0.1:{server.port}")
            subprocess.run(["bash", "-euo", "pipefail", "-c", code], check=True, timeout=PATIENCE,
                           env={**os.environ, "no_proxy": "*"})
        return variables

    return follow_section


def test_every_recipe_has_its_test():
    assert list(SECTIONS) == ["A model's own input", "Camera to detector",
                              "A Bayer camera with a calibration",  # in tests/client/python
                              "Frames for ffmpeg",
                              "An image with its mask and depth map",  # there too
                              "Phone uploads",
                              "Detect, crop, classify", "Aligning faces", "Tiling a 4K frame",
                              "Feeding a training loop"]  # in tests/client/python


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
def test_frames_for_ffmpeg(follow):
    colours = [(200, 40, 30), (20, 180, 90)]
    follow("Frames for ffmpeg", {f"{i + 1}.jpg": ref.jpeg(ref.flat(64, 48, colour))
                                 for i, colour in enumerate(colours)})
    video = subprocess.check_output(
        "ffmpeg -v error -i slides.mkv -f rawvideo -pix_fmt rgb24 -".split())
    frames = np.frombuffer(video, np.uint8).reshape(2, 360, 640, 3)
    assert ref.distance(frames[:, 180, 320], np.array(colours)) <= 4
    assert frames[:, 180, 20].max() <= 2


def test_a_models_own_input(server, follow, tmp_path):
    photo = ref.jpeg(ref.noise(640, 427))
    follow("A model's own input", {"photo.jpg": photo})
    variants = {
        "yolo": ("ultralytics", {}),
        "yolo-rect": ("ultralytics", {"multiple": 32}),
        "yolox": ("yolox", {}),
        "yolox-tiny": ("yolox", {"width": 416, "height": 416}),
        "resnet-v1": ("torchvision", {}),
        "resnet-v2": ("torchvision", {"short_side": 232}),
        "clip": ("clip", {}),
        "clip-hf": ("clip", {"gravity": "center"}),
        "clip-336": ("clip", {"short_side": 336, "width": 336, "height": 336}),
        "qwen": ("qwen-vl", {}),
    }
    assert {path.stem for path in tmp_path.glob("*.npy")} == {*variants, "qwen3"}
    with ref.Accuracy(server) as accuracy:
        for name, (preset, sizes) in variants.items():
            models.compare(accuracy, preset, np.load(f"{name}.npy"), ref.decode(photo), **sizes)
        want = models.qwen_vl(ref.decode(photo), 32, 256 * 256, 4096 * 4096).levels
        levels = (np.moveaxis(np.load("qwen3.npy"), 0, -1) * 127.5 + 127.5).round().astype(np.uint8)
        accuracy.compare(levels, want, accuracy.limit("cubic", True), "qwen3")


def test_camera_to_detector(server, follow):
    mjpeg = ref.jpeg(ref.noise(1280, 720), subsampling="4:2:2")
    nv12, yuyv = (Frame(format, 1280, 720).lay_out()[0] for format in ("nv12", "yuyv"))
    page = follow("Camera to detector",
                  {"frame.jpg": mjpeg, "frame.nv12": nv12, "frame.yuyv": yuyv})

    def converted(body, shape, code):
        return cv2.cvtColor(np.frombuffer(body, np.uint8).reshape(shape), code)

    with ref.Accuracy(server) as accuracy:
        for name, rgb in {
            "mjpeg.npy": ref.decode(mjpeg),
            "nv12.npy": converted(nv12, (1080, 1280), cv2.COLOR_YUV2RGB_NV12),
            "yuyv.npy": converted(yuyv, (720, 1280, 2), cv2.COLOR_YUV2RGB_YUYV),
        }.items():
            small = cv2.resize(rgb, (640, 360), interpolation=cv2.INTER_LINEAR)
            want = cv2.copyMakeBorder(small, 140, 140, 0, 0, cv2.BORDER_CONSTANT, value=[114] * 3)
            tensor = np.load(name)
            assert tensor.dtype == np.float16
            accuracy.compare(ref.to_levels(tensor, "f16", "chw"), want,
                             accuracy.limit("linear", antialias=False), name)
    assert page["tensor"].shape == (1, 3, 640, 640)
    assert page["in_frame"].tolist() == [[200, 120], [600, 520]]


def with_exif(file, exif):
    """The same JPEG, with this in place of its first EXIF segment."""
    at = file.index(b"Exif\0\0") - 2
    payload, rest = exif.tobytes(), file[at + int.from_bytes(file[at : at + 2], "big") :]
    return file[:at] + (len(payload) + 2).to_bytes(2, "big") + payload + rest


@pytest.mark.cpu_only
def test_phone_uploads(follow, tmp_path):
    exif = Image.Exif()
    exif.update({ref.ORIENTATION_TAG: 6, GPS_TAG: {1: "N", 2: (51.0, 28.0, 40.0)}})
    photo = with_exif(shared("photos/pixel6pro-ultrahdr-sky.jpg"), exif)
    original = Image.open(io.BytesIO(photo))
    assert original.getexif().get_ifd(GPS_TAG)[1] == "N" and original.info["icc_profile"]
    follow("Phone uploads", {"photo.jpg": photo})

    upright = Image.fromarray(ref.decode(photo))
    stats = json.loads((tmp_path / "stats.json").read_text())
    for i, (size, mode) in enumerate([((1542, 2048), "RGB"), ((771, 1024), "RGB"),
                                      ((193, 256), "RGB"), ((771, 1024), "L")]):
        file = (tmp_path / f"0-{i}.jpg").read_bytes()
        image = Image.open(io.BytesIO(file))
        assert (image.size, image.mode, stats[f"0-{i}"]["decode_uses"]) == (size, mode, 4)
        want = np.atleast_3d(np.asarray(upright.resize(size, Image.LANCZOS).convert(mode)))
        assert ref.psnr(ref.decode(file), want) > ref.psnr(ref.decode(ref.jpeg(want)), want) - 0.1

        metadata = {marker for marker, _ in image.applist} - {"APP0"}  # all but JFIF's own
        assert metadata == ({"APP2"} if mode == "RGB" else set())
        assert mode == "L" or image.info["icc_profile"] == original.info["icc_profile"]


@pytest.mark.parametrize("count", [1, 100])
def test_detect_crop_classify(server, follow, count):
    frame = ref.jpeg(ref.noise(1280, 720))
    boxes = np.random.RandomState(0).uniform([-10, -10, 20, 20], [1200, 700, 300, 300], (count, 4))
    page = follow("Detect, crop, classify",
                  {"frame.jpg": frame, "boxes.json": json.dumps(boxes.tolist()).encode()})
    assert (page["crops"].shape, page["crops"].dtype) == ((count, 3, 224, 224), np.float32)

    pixels = ref.decode(frame)
    with ref.Accuracy(server) as accuracy:
        for box, crop in zip(boxes.tolist(), page["crops"]):
            want = Image.fromarray(ref.cut_out(pixels, box)).resize((224, 224), Image.BILINEAR)
            got = ref.to_levels(crop, "f32", "chw", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
            accuracy.compare(got, np.asarray(want), label=str(box))


@pytest.mark.parametrize("count", [0, 3])
def test_aligning_faces(follow, count):
    """Each face is five dots, which must come out at the places that the model expects."""
    places = np.array([[38.3, 51.7], [73.5, 51.5], [56.0, 71.7], [41.5, 92.4], [70.7, 92.2]])
    pixels, faces = np.zeros((400, 900, 3), np.uint8), []
    for angle, scale, left in [(0, 1, 10), (40, 2, 250), (-100, 1.5, 700)][:count]:
        turn = cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2]
        faces.append(((places - 56) @ turn.T + [left + 60, 200]).round().astype(int).tolist())
        for point in faces[-1]:
            cv2.circle(pixels, tuple(point), round(3 * scale), (255, 255, 255), cv2.FILLED)
    follow("Aligning faces",
           {"frame.jpg": ref.jpeg(pixels), "landmarks.json": json.dumps(faces).encode()})

    tensor = np.load("0-0.npy")
    assert tensor.shape == (count, 3, 112, 112)
    for face in tensor:
        dots = cv2.connectedComponentsWithStats(np.uint8(face[0] > 0))[3][1:]
        assert len(dots) == 5 and face.min() == -1
        assert np.linalg.norm(dots[:, None] - places, axis=2).min(axis=0).max() < 1


@pytest.mark.cpu_only
def test_tiling_a_4k_frame(follow):
    nv12 = np.random.RandomState(0).randint(16, 236, (3240, 3840), np.uint8)
    page = follow("Tiling a 4K frame", {"4k.nv12": nv12.tobytes()})
    rgb, tensor = cv2.cvtColor(nv12, cv2.COLOR_YUV2RGB_NV12), np.load("0-0.npy")
    assert tensor.shape == (32, 3, 640, 640)
    for tile, (x, y, _, _) in zip(tensor, np.int32(page["tiles"])):
        assert np.array_equal(tile.transpose(1, 2, 0), rgb[y : y + 640, x : x + 640])
    for side in 3840, 2160:
        starts = page["starts"](side)
        assert (starts[0], starts[-1]) == (0, side - 640) and np.diff(starts).max() <= 640 - 128
