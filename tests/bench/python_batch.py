"""python_batch.py SOCKET FOLDER: one thread fills a batch on the GPU, again and again."""

import json
import statistics
import sys
import time
from pathlib import Path
from urllib.parse import parse_qsl

import pinpix

BATCH = 64


def main(socket, folder):
    params = dict(parse_qsl(Path(folder, "0.query").read_text()))
    files = ([path.read_bytes() for path in Path(folder).glob("*.input")] * BATCH)[:BATCH]
    with pinpix.Client(frame_socket=socket) as client:
        expected = client.process_many(files, **params)
        size, shape = expected[0].size, expected[0].array.shape
        buffer = client.buffer(BATCH * size, device=True)
        batch = buffer.array((BATCH, *shape), "f32")
        for seconds in map(float, sys.stdin):
            times, deadline = [], time.perf_counter() + seconds
            while not times or time.perf_counter() < deadline:
                start = time.perf_counter()
                if any(result.error for result in client.process_many(files, batch, **params)):
                    sys.exit("a file failed")
                times.append(time.perf_counter() - start)
            found = client.process(buffer, src_format="gray", src_width=size // shape[1],
                                   src_height=BATCH * shape[1], color="gray", format="raw")
            if found.data != b"".join(result.data for result in expected):
                sys.exit("a file got another result in GPU memory")
            print(json.dumps(dict(p50=1e3 * statistics.median(times), requests=BATCH * len(times),
                                  rate=BATCH * len(times) / sum(times),
                                  setting=f"batches of {BATCH}")), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
