"""Finds the pictures, and makes from a workload a job: its files, its requests and its check."""

import os
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import likeness
import serving
from machine import CORES, HERE, Absent, Failure, program
from PIL import Image
from workloads import WORKLOADS

PUBLIC = Path(os.environ.get("TEST_IMAGES", str(HERE.parent.parent.parent / "shared" / "images")))
PUBLIC_FILES = {
    "camera": ["bench/camera-*.jpg"],
    "photo": [f"photos/*{name}.jpg" for name in ("sky", "tomatoes", "flower", "shore")],
    "square": ["bench/square-*.jpg"],
    "heic": ["../heif/iphone-sign.heic"],
    "avif": ["../heif/rot0mir0.avif"],
}
DRAWN = {"camera": (6, 1920, 1080), "photo": (4, 3264, 2448)}  # count, width, height
PHOTO_PIXELS = 4000000  # where a user's pictures stop counting as camera frames


def in_parallel(function, *lists):
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(function, *lists))


def users_files(folder):
    files = {name: sorted(folder.glob(f"*.{name}")) for name in ("heic", "avif")}
    for path in sorted(folder.glob("*.[jJ][pP]*[gG]")):
        try:
            with Image.open(path) as image:
                (width, height), mode = image.size, image.mode
        except OSError:
            continue
        if mode == "RGB" and (width >= 640 or height >= 360):
            name = "photo" if width * height > PHOTO_PIXELS else "camera"
            files.setdefault(name, []).append(path)
    if not any(files.values()):
        raise Failure(f"{folder} has no colour JPEG of 640x360 or more")
    return files


def drawn_files(scratch):
    def draw(name, view):
        path = scratch / f"drawn-{name}-{view}.jpg"
        command = [program("make-sample"), *map(str, (view, *DRAWN[name][1:]))]
        path.write_bytes(subprocess.check_output(command))
        return path

    return {name: in_parallel(draw, [name] * count, range(1, count + 1))
            for name, (count, _, _) in DRAWN.items()}  # fmt: skip


class Pictures:
    """Those of the folder if one is named, else the public images, else drawn ones."""

    def __init__(self, folder, scratch):
        self.scratch, self.origin = scratch, "the public test images"
        self.files = {
            name: sorted(path for each in patterns for path in (folder or PUBLIC).glob(each))
            for name, patterns in PUBLIC_FILES.items()
        }
        if not (self.files["camera"] and self.files["photo"]):
            self.files = users_files(folder) if folder else drawn_files(scratch)
            self.origin = "your own folder" if folder else "fractals drawn for this run"
        self.files["square"] = self.files.get("square") or self.files.get("camera", [])[:4]


class Job:
    """Raises Absent if the workload has no pictures. Several threads may use it."""

    def __init__(self, name, pictures):
        self.workload = workload = WORKLOADS[name]
        # The peers and the check ignore the orientation, which a user's pictures may have.
        own = dict(orient=False) if pictures.origin == "your own folder" else {}
        self.pictures, self.params = pictures, dict(workload.params, **own)
        self.box = self.params.get("width"), self.params.get("height")
        sources = pictures.files.get(workload.source, []) if workload.source else [Path()]
        self.files = sources = [str(path.resolve()) for path in sources[: workload.most]]
        if not sources:
            raise Absent("none of the pictures suits it")
        if workload.make:
            folder = tempfile.mkdtemp(dir=str(pictures.scratch))
            self.files = [os.path.join(folder, str(index)) for index in range(len(sources))]
            in_parallel(workload.make, sources, self.files)
        # Most setups give the same bytes, which are then checked once.
        self.lock, self.psnr = threading.Lock(), lru_cache()(self.psnr)
        self.images = workload.source and in_parallel(likeness.read_source, self.files)

    def query(self, number=0):
        def spell(value):
            return ",".join(map(str, value)) if isinstance(value, tuple) else str(value).lower()

        values = {k: v(number) if callable(v) else v for k, v in self.params.items()}
        lists = {k: v if isinstance(v, list) else [v] for k, v in values.items()}
        return urlencode([(k, spell(each)) for k, v in lists.items() for each in v], safe=",")

    def requests(self):
        """A URL and a body for each file."""
        return [("/v1/process?" + self.query(), Path(file).read_bytes()) for file in self.files]

    def check_frames(self, results):
        """Demands a peer's f16 tensors of raw frames to be pinpix's, nearly all within 2 levels."""
        direct = build_opener(ProxyHandler({}))
        with serving.pinpixd("--backend=cpu") as server:
            for (url, body), result in zip(self.requests(), results):
                with direct.open(f"http://127.0.0.1:{server.port}{url}", body) as reply:
                    likeness.check_same_tensor(reply.read(), result)
        return {}

    def psnr(self, results, slack):
        return min(in_parallel(lambda *pair: likeness.psnr(*pair, self.params, slack),
                               self.images, results))  # fmt: skip

    def check(self, results, slack=0):
        """Demands the right pictures. Gives the lowest PSNR, as a figure."""
        with self.lock:
            return dict(psnr=self.psnr(tuple(results), slack))
