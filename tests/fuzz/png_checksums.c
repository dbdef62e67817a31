/* Few mutations would get past a PNG's checksums, so each is tried again with those repaired. */
#include <stdlib.h>
#define ZLIB_CONST
#include <zlib.h>

#include "codec/png/chunks.h"
#include "fuzz/fuzz.h"

enum { MAX_INFLATED = 1 << 20 };

/* Does nothing unless the whole zlib stream is in this one chunk. */
static void repair_adler(uint8_t *body, size_t size)
{
    static uint8_t inflated[MAX_INFLATED];
    if (size < 6)
        return;
    z_stream z = {.next_in = body + 2,
                  .avail_in = size - 6,
                  .next_out = inflated,
                  .avail_out = sizeof inflated};
    REQUIRE(inflateInit2(&z, -MAX_WBITS) == Z_OK);
    if (inflate(&z, Z_FINISH) == Z_STREAM_END)
        write_be32(body + 2 + z.total_in, adler32(1, inflated, z.total_out));
    inflateEnd(&z);
}

static void repair_checksums(uint8_t *file, size_t size)
{
    struct bytes rest = bytes_after((struct bytes){file, size}, PNG_SIGNATURE_SIZE);
    for (struct chunk chunk; next_chunk(&rest, &chunk);) {
        uint8_t *body = file + (chunk.body.data - file);
        if (BYTES_HAVE(chunk.type, 0, "IDAT"))
            repair_adler(body, chunk.body.size);
        write_be32(body + chunk.body.size,
                   crc32(0, chunk.type.data, CHUNK_TYPE_SIZE + chunk.body.size));
    }
}

int try_png(const uint8_t *data, size_t size, void (*compare)(struct bytes file))
{
    if (!png_codec.sniff((struct bytes){data, size}))
        return 0;
    compare((struct bytes){data, size});

    uint8_t *repaired = memcpy(filled(size, 0), data, size);
    repair_checksums(repaired, size);
    compare((struct bytes){repaired, size});
    free(repaired);
    return 0;
}
