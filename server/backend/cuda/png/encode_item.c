#include "backend/cuda/png/encode_item.h"

#include "codec/png/encode.h"
#include "codec/png/method/adler.h"
#include "codec/png/method/codes.h"

struct png_encode_item png_encode_item_make(const struct layout *layout)
{
    struct png_encode_item item = {.picture = png_picture_of(layout, NULL)};
    const size_t size = png_filtered_size(&item.picture);
    const size_t pieces = item.piece_count = DIV_UP(size, PNG_PIECE_BYTES);
    const size_t blocks = item.max_block_count = DIV_UP(size, PNG_BLOCK_UNITS);

    size_t *work = &item.work_size;
    work_area_append(work, layout->size + PNG_MARGIN + PNG_MARGIN);
    item.filtered = work_area_append(work, size + PNG_MARGIN);
    item.units = work_area_append(work, size * sizeof(uint16_t));
    item.unit_starts = work_area_append(work, (pieces + 1) * sizeof(uint32_t));
    item.adler_sums = work_area_append(work, pieces * sizeof(struct png_adler));
    item.blocks = work_area_append(work, blocks * sizeof(struct png_block));
    item.chunk_sizes = work_area_append(work, blocks * sizeof(uint32_t));
    return item;
}
