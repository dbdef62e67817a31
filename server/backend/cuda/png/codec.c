/* Which PNGs the GPU takes. */
#include "backend/cuda/png/decode_setup.h"
#include "backend/gpu_codec.h"

extern const struct launcher png_decode_launcher;

static const char *read_header(struct gpu_source *found)
{
    struct png_header *header = found->header;
    if (!png_read_gpu_header(found->file, found->source, header))
        return "other_kind";
    found->data = header->stream.chunks;
    found->pixels = header->storage.filtered_size + 2 * (uint64_t)header->stream.size;
    return NULL;
}

const struct gpu_codec png_gpu_codec = {.name = "pinpix-cuda",
                                        .header_size = sizeof(struct png_header),
                                        .read_header = read_header,
                                        .decoder = &png_decode_launcher};
