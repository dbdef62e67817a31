"""Seeded random batches, whose outputs and defaults mix all the kinds of operation."""

import json
import random

import cv2
import deep_files
import numpy as np
import reference as ref
from forms import batch, parts_of
from image_files import save
from PIL import Image
from sensors import as_frame, lens_for

DEPTH = np.random.default_rng(0).integers(0, 4096, (31, 41)).astype("<u2")
SOURCES = [
    (ref.jpeg(ref.smooth(67, 45), orientation=6), {}),
    (ref.png(ref.noise(30, 20)), {}),
    (ref.png(ref.noise(30, 20, 4)), {}),
    (cv2.imencode(".png", DEPTH)[1].tobytes(), {}),
    (save(Image.fromarray(ref.noise(30, 20)).quantize(9), "PNG", transparency=1), {}),
    (save(Image.fromarray((DEPTH % 9).astype(np.uint8)), "PNG", transparency=1), {}),
    (deep_files.pam(np.dstack([DEPTH, DEPTH * 16])), {}),
    (deep_files.tiff(np.dstack([DEPTH, DEPTH * 16])), {}),
    as_frame(DEPTH, "rggb16"),
    (ref.noise(32, 36, 1).tobytes(), dict(src_format="nv12", src_width=32, src_height=24)),
]

BOXES = [dict(width=32, height=20), dict(width=18, height=41)]

# Each row gives how often one of its choices is made.
CHOICES = [
    (0.2, [dict(width=32), dict(width=33), dict(short_side=24), *BOXES]),
    (0.2, [dict(box, fit=fit) for box in BOXES for fit in ("fill", "cover", "contain")]
     + [dict(box, warp=(1, 0.1, 0, 0, 1, 0)) for box in BOXES]),
    (0.1, [dict(crop=(1, 1, 10, 13)), dict(crop=(-5, -5, 20, 20), clip=False), dict(stack=True)]),
    (0.6, [dict(format=name) for name in ("raw", "npy", "png", "jpeg")]
     + [dict(format="raw", color="nv12"), dict(format="raw", color="i420", stride=128)]
     + [dict(format="npy", dtype=name) for name in ("u16", "f16", "f32")]),
    (0.1, [dict(color=name) for name in ("gray", "rgb", "rgba")]),
    (0.1, [dict(palette="index"), dict(bit_depth=16), dict(src_window=(0, 4095)),
           dict(palette="index", src_window=(0, 4095))]),
    (0.05, [dict(preset=name) for name in ("clip", "qwen-vl")]),
    (0.2, [lens_for(40, 30)]),
    (0.3, [dict(filter="nearest"), dict(rotate=90), dict(background="transparent"),
           dict(background="f80")]),
]


def choose(dice, eagerness=1):
    return {name: value for chance, choices in CHOICES if dice.random() < chance * eagerness
            for name, value in dice.choice(choices).items()}


def refuse(constant):
    raise AssertionError(f"the stats hold {constant}")


def test_each_output_is_what_process_gives(server):
    dice, compared = random.Random(1), 0
    for _ in range(300):
        file, frame = dice.choice(SOURCES)
        defaults = dict(frame, **choose(dice, 0.4))
        outputs = [choose(dice) for _ in range(dice.randint(1, 4))]
        reply = batch(server, [file], outputs, **defaults)
        if reply.status != 200:
            reply.refused(400, "bad_parameter")
            continue
        for output, part in zip(outputs, parts_of(reply).values()):
            json.loads(part.headers.get("Pinpix-Stats", "{}"), parse_constant=refuse)
            alone = server.process(file, **{**defaults, **output})
            if alone.status == 200:  # else the batch may have dropped a default
                assert part.body == alone.body, (defaults, outputs, output)
                compared += 1
    assert compared > 200
