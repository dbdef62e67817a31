"""Files of 16-bit samples, from arrays of (height, width, channels)."""

import image_files as files

ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2),
         (0, 1, 1, 2)]  # each pass's first x and y, and its steps
EXTRA_SAMPLES = 338


def png(samples, interlaced=False):
    height, width, channels = samples.shape
    passes = [samples[y::down, x::across] for x, y, across, down in ADAM7]
    rows = [row.astype(">u2").tobytes() for each in (passes if interlaced else [samples])
            for row in each if row.size]
    file = files.png(width, height, 16, {1: 0, 2: 4, 3: 2}[channels], rows)
    return files.patched(file, 8, files.png_chunk(b"IHDR", file[16:28] + bytes([interlaced])))


def pam(samples, top=65535):
    height, width, channels = samples.shape
    header = f"P7\nWIDTH {width}\nHEIGHT {height}\nDEPTH {channels}\nMAXVAL {top}\nENDHDR\n"
    return header.encode() + samples.astype(">u2").tobytes()


def ascii_pgm(samples, top=65535):
    height, width, _ = samples.shape
    return f"P2 {width} {height} {top} {' '.join(map(str, samples.ravel()))}".encode()


def tiff(samples, bits=16, **layout):
    tags = {EXTRA_SAMPLES: 2} if samples.shape[2] == 2 else {}
    return files.tiff(samples, bits, tags=tags, **layout)
