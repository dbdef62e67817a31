"""The ways in which a workload can be run. Each is a row of SETUPS.

A setup's `measure(job, seconds)` is a generator. Up to its first yield it starts its programs,
checks their results and warms them up. Each later yield gives the figures of one turn of about
`seconds`. Those of pinpix also take the `build` to measure.
"""

from collections import namedtuple
from functools import partial

import over_http
import phones
import sizes
import with_cli
import with_library
import with_peers
from machine import CORES
from over_http import CLIENTS
from peers import libheif, libvips, nginx, nvjpeg, opencv, pillow, torchvision

# The user chooses setups by their `part`. `most_rounds` limits those whose turns are long.
Setup = namedtuple("Setup", "part name kind measure needs_gpu most_rounds")


def pinpix(part, name, measure, gpu=False, most_rounds=None, **arguments):
    return Setup(part, name, "pinpix", partial(measure, **arguments), gpu, most_rounds)


def peer(library, gpu=False, part="peers"):
    measure = partial(with_peers.measure, library=library)
    return Setup(part, library.NAME, library.KIND, measure, gpu, None)


http, library = over_http.plain, with_library.measure
SETUPS = {
    "gpu": pinpix("gpu", "pinpix, GPU", http, gpu=True, flags=["--backend=cuda"]),
    "cpu-jpeg": pinpix("cpu-jpeg", "pinpix, GPU with --jpeg-codec=cpu", http, gpu=True,
                       flags=["--backend=cuda", "--jpeg-codec=cpu"], clients=CLIENTS),
    "cpu": pinpix("cpu", "pinpix, CPU", http, flags=["--backend=cpu"], clients=CLIENTS),
    "small": pinpix("small", "pinpix, 8 multiprocessors", http, gpu=True,
                    flags=["--backend=cuda", "--multiprocessors=8"], clients=CLIENTS),
    "small-png": pinpix("small", "pinpix, 8 multiprocessors, --png-codec=gpu", http, gpu=True,
                        flags=["--backend=cuda", "--multiprocessors=8", "--png-codec=gpu"]),
    "libvips": peer(libvips.Libvips),
    "opencv": peer(opencv.OpenCV),
    "pillow": peer(pillow.Pillow),
    "nginx": Setup("peers", "nginx {} image_filter", "peer", nginx.measure, False, 2),
    "torchvision": peer(torchvision.Torchvision, gpu=True),
    "libjpeg": peer(opencv.OpenCVDecode),
    "nvjpeg-engines": peer(nvjpeg.Hardware, gpu=True),
    "nvjpeg-cuda": peer(nvjpeg.CudaHuffman, gpu=True),
    "get": pinpix("site", "pinpix, by GET", over_http.stored),
    "not-modified": pinpix("site", "pinpix, a 304", over_http.stored, status=304),
    "avif-size": pinpix("site", "AVIF", sizes.avif, most_rounds=1),
    "webp-size": pinpix("site", "Lossless WebP", sizes.lossless_webp, most_rounds=1),
    "overload": pinpix("overload", "warm", over_http.overload, most_rounds=2),
    "cold": pinpix("overload", "just started", over_http.cold_overload, most_rounds=2),
    "mixed": pinpix("mixed", "beside a camera", over_http.mixed),
    "two-cores": pinpix("two-cores", "two cores", over_http.two_cores, most_rounds=2),
    "device": pinpix("device", "pinpix", library, gpu=True, way="device",
                     clients=min(max(CORES // 2, 1), 8), in_flight=24),
    "device-alone": pinpix("device", "pinpix", library, gpu=True, way="device"),
    "device-few": pinpix("device", "pinpix", library, gpu=True, way="device", clients=2,
                         in_flight=4),
    "device-small": pinpix("small", "pinpix, 8 multiprocessors", library, gpu=True, way="device",
                           clients=2, in_flight=4, flags=["--multiprocessors=8"]),
    "shared-cpu": pinpix("cpu", "pinpix, CPU", library, way="shared", clients=CORES, in_flight=2,
                         flags=["--backend=cpu"]),
    "opencv-lens": peer(opencv.OpenCVLens),
    "torchvision-tensors": peer(torchvision.TorchvisionTensors, gpu=True),
    "shared": pinpix("frames", "Shared memory", library, way="shared", in_flight=8),
    "tcp": pinpix("frames", "TCP", library, way="tcp", in_flight=8),
    "c": pinpix("frames", "C", library, way="shared"),
    "python": pinpix("frames", "Python", library, way="python_frames"),
    "python-batch": pinpix("device", "pinpix from Python", library, gpu=True, way="python_batch"),
    "torchvision-batch": peer(torchvision.TorchvisionBatch, gpu=True),
    "cli": pinpix("cli", "pinpix process", with_cli.measure),
    "stages": pinpix("stages", "pinpix", library, gpu=True, way="shared"),
    "overlap": pinpix("stages", "pinpix", library, gpu=True, way="shared", in_flight=3),
    "heif": pinpix("heif", "pinpix, CPU", http, flags=["--backend=cpu"], clients=CORES),
    "libheif": peer(libheif.Libheif, part="heif"),
    "phones": pinpix("phones", "pinpix", phones.measure, most_rounds=1),
}  # fmt: skip
