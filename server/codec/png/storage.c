#include "codec/png/storage.h"

#include <png.h>

#include "codec/png/chunks.h"

/* Neither decoder can be cancelled. This much takes libdeflate a fifth of a second on x86-64. */
#define MAX_FILTERED_SIZE (64 * MIB)

/* Deflate, a window of at most 32 KiB, no preset dictionary, and the right check bits. */
static bool is_plain_zlib_header(uint32_t header)
{
    return (header & 0x8f20) == 0x0800 && header % 31 == 0;
}

/* The chunks' CRCs do not matter, since the stream's own checksum must be right (checksums.h). */
static bool find_stream(struct bytes file, size_t most, struct png_stream *stream)
{
    enum { SHORTEST = 2 + 1 + 4 }; /* zlib's header, a block and the checksum */
    struct bytes rest = from_first_idat(file);
    uint32_t header = 0;
    *stream = (struct png_stream){.chunks.data = rest.data};
    for (struct chunk chunk; BYTES_HAVE(rest, 4, "IDAT"); stream->chunk_count++) {
        if (!next_chunk(&rest, &chunk) || stream->size + chunk.body.size > most ||
            stream->chunk_count > most)
            return false;
        for (size_t i = 0; i < chunk.body.size && stream->size + i < 2; i++)
            header = header << 8 | chunk.body.data[i];
        stream->size += chunk.body.size;
    }
    stream->chunks.size = rest.data - stream->chunks.data;
    return stream->size >= SHORTEST && is_plain_zlib_header(header);
}

bool png_read_storage(struct bytes file, const struct source *source, struct png_storage *storage,
                      struct png_stream *stream)
{
    enum { COLOR_TYPE = 9, INTERLACE = 12 };
    struct bytes rest = bytes_after(file, PNG_SIGNATURE_SIZE);
    struct chunk header;
    if (!next_chunk(&rest, &header) || !BYTES_HAVE(header.type, 0, "IHDR") ||
        header.body.data[INTERLACE])
        return false;

    const int type = header.body.data[COLOR_TYPE], bits = source->bit_depth;
    const bool is_indexed = type == PNG_COLOR_TYPE_PALETTE || bits < 8;
    const int channels =
        is_indexed ? 1 : (type & PNG_COLOR_MASK_COLOR ? 3 : 1) + !!(type & PNG_COLOR_MASK_ALPHA);
    const size_t row_bytes = DIV_UP((size_t)source->width * channels * bits, 8);
    const size_t filtered_size = (1 + row_bytes) * source->height;
    *storage = (struct png_storage){
        .width = source->width,
        .height = source->height,
        .samples = {bits, channels, is_indexed, format_channels(source->pixels), false},
        .pixel_bytes = DIV_UP(channels * bits, 8),
        .row_bytes = row_bytes,
        .filtered_size = filtered_size,
    };

    /* No sane writer makes a longer stream, even if it flushes after each row. */
    const size_t most = filtered_size + filtered_size / 8 + 16 * (size_t)source->height + KIB;
    return filtered_size <= MAX_FILTERED_SIZE && find_stream(file, most, stream);
}
