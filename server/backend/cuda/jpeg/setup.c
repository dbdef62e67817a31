#include "backend/cuda/jpeg/setup.h"

#include <string.h>

#include "backend/cuda/jpeg/flat_table.h"
#include "backend/cuda/jpeg/huffman.h"
#include "codec/jpeg/progressive.h"

/* Positions in a stream are 32-bit counts of bits. */
#define MAX_DATA_SIZE (256 * MIB)
enum { MAX_ENCODED_BLOCKS = 1 << 21 };

bool decode_is_possible(const struct jpeg_header *header, size_t data_size)
{
    /*
     * A block takes at least two bits. Checking that stops a tiny file from claiming a large work
     * area.
     */
    const size_t blocks = (size_t)DIV_UP(header->width, 8) * DIV_UP(header->height, 8);
    struct code_list list;
    return data_size >= DIV_UP(blocks, 4) && data_size <= MAX_DATA_SIZE &&
           code_list_make(&list, header);
}

void decode_tables_write(struct decode_tables *tables, const struct jpeg_header *header)
{
    struct code_list list;
    code_list_make(&list, header);
    code_tables_write(&tables->codes, &list);
    flat_table_write(&tables->flat, header);
    decode_steps_write(tables, header);
}

void decode_steps_write(struct decode_tables *tables, const struct jpeg_header *header)
{
    for (int c = 0; c < header->components; c++)
        for (int i = 0; i < 64; i++)
            tables->steps[c][i] = header->component[c].steps[i];
}

static int count_components(const struct decode_item *item)
{
    return item->layout.format == PIXEL_GRAY ? 1 : 3;
}

static void add_planes(struct decode_item *item, const struct jpeg_header *header, int shrink)
{
    /* libjpeg shrinks 4:2:0 chroma half as much as luma, so it then needs no upsampling. */
    const bool full_chroma = shrink > 1 && item->luma_x == 2 && item->luma_y == 2;
    item->chroma_x = full_chroma ? 1 : item->luma_x;
    item->chroma_y = full_chroma ? 1 : item->luma_y;

    for (int i = 0; i < count_components(item); i++) {
        struct decode_component *c = &item->component[i];
        const uint32_t width = DIV_UP(header->width, shrink * (i ? item->chroma_x : 1));
        const uint32_t height = DIV_UP(header->height, shrink * (i ? item->chroma_y : 1));
        c->side = 8 / shrink << (i && full_chroma);
        c->columns = (int)DIV_UP(width, c->side);
        c->blocks = c->columns * (int)DIV_UP(height, c->side);
        c->plane = (struct plane){0, ROUND_UP((size_t)width, 16), width, height};
        c->plane.offset =
            item->layout.format != PIXEL_RGB
                ? item->pixels + item->layout.planes[i].offset
                : work_area_append(&item->work_size, c->plane.pitch * ROUND_UP((size_t)height, 8));
    }
    /* libjpeg repeats samples at 1/8 size, and in chroma planes of only one or two columns. */
    item->smooth = shrink < 8 && (item->chroma_x == 2 ? item->component[1].plane.row_bytes > 2
                                                      : item->chroma_y == 2);
}

/* Starts an item with what it takes to get from coefficients to pixels. */
static void begin_item(struct decode_item *item, const struct jpeg_header *header,
                       const struct decode *decode)
{
    const struct layout *layout = &decode->layout;
    const uint32_t columns = DIV_UP(header->width, 8 * header->luma_x);
    *item = (struct decode_item){
        .mcu_columns = columns,
        .mcu_count = columns * DIV_UP(header->height, 8 * header->luma_y),
        .luma_x = header->luma_x,
        .luma_y = header->luma_y,
        .mcu_blocks = header->luma_x * header->luma_y + header->components - 1,
        .layout = *layout,
    };
    /* The last blocks of a grey picture may reach 7 rows below it. */
    item->pixels = work_area_append(&item->work_size, layout->size + 7 * layout->planes[0].pitch);
    add_planes(item, header, decode->shrink);
}

size_t decode_item_make(struct decode_item *item, const struct jpeg_header *header,
                        const struct decode *decode, size_t skip, size_t data_size)
{
    struct code_list codes;
    code_list_make(&codes, header);
    begin_item(item, header, decode);
    item->begin = skip;
    item->end = skip + data_size;
    item->chunk_count = item->end / JPEG_CHUNK + 1; /* the last one includes byte `end` */
    item->sequence_count = DIV_UP(data_size * 8, (size_t)SUBSEQUENCE_BITS * SEQUENCE_LENGTH);
    item->restart_interval = header->restart_interval;
    item->restart_count =
        header->restart_interval ? (item->mcu_count - 1) / header->restart_interval : 0;
    item->entry_count = codes.entry_count;
    item->dc_tables = codes.by_block[0];
    item->ac_tables = codes.by_block[1];

    const size_t subsequences = (size_t)item->sequence_count * SEQUENCE_LENGTH;
    size_t used = item->work_size;
    item->file = work_area_append(&used, (size_t)item->chunk_count * JPEG_CHUNK + 1);
    item->stream = work_area_append(&used, (subsequences * SUBSEQUENCE_WORDS + READ_AHEAD_WORDS) *
                                               sizeof(uint32_t));
    item->chunks = work_area_append(&used, item->chunk_count * sizeof(struct chunk));
    item->restarts = work_area_append(&used, item->restart_count * sizeof(uint32_t));
    item->subsequences = work_area_append(&used, subsequences * sizeof(struct subsequence));
    item->flat_runs = work_area_append(&used, subsequences);
    item->sequences = work_area_append(&used, item->sequence_count * sizeof(struct sequence));
    item->block_starts = work_area_append(&used, (size_t)item->mcu_count * item->mcu_blocks *
                                                     sizeof(struct block_start));
    return item->work_size = used;
}

size_t decode_item_make_unpacked(struct decode_item *item, const struct jpeg_header *header,
                                 const struct decode *decode)
{
    const struct coefficient_layout unpacked = jpeg_coefficient_layout(header);
    begin_item(item, header, decode);
    for (int i = 0; i < count_components(item); i++)
        item->component[i].coefficients = unpacked.offsets[i];
    /* Grey from a colour file needs only the first array. */
    item->unpacked_size =
        count_components(item) < header->components ? unpacked.offsets[1] : unpacked.size;
    return item->work_size;
}

static void count_blocks(struct encode_item *item, const struct layout *layout, bool full_chroma)
{
    const bool gray = layout->format == PIXEL_GRAY;
    const int luma_side = gray || full_chroma ? 1 : 2;
    item->luma_blocks = luma_side * luma_side;
    item->mcu_blocks = item->luma_blocks + (gray ? 0 : 2);
    item->mcu_columns = DIV_UP(layout->width, 8 * luma_side);
    item->block_count =
        item->mcu_columns * DIV_UP(layout->height, 8 * luma_side) * item->mcu_blocks;
    item->group_count = DIV_UP(item->block_count, GROUP_BLOCKS);
}

bool encode_is_possible(const struct layout *layout, bool full_chroma)
{
    struct encode_item item;
    count_blocks(&item, layout, full_chroma);
    return item.block_count <= MAX_ENCODED_BLOCKS;
}

size_t encode_item_make(struct encode_item *item, const struct layout *layout, bool full_chroma)
{
    *item = (struct encode_item){.layout = *layout};
    count_blocks(item, layout, full_chroma);

    const size_t slots = (size_t)item->group_count * JPEG_THREADS;
    const size_t room =
        ROUND_UP((size_t)item->group_count * GROUP_BLOCKS * STREAM_BYTES_PER_BLOCK, JPEG_CHUNK);
    size_t used = 0;
    item->pixels = work_area_append(&used, layout->size);
    item->coefficients = work_area_append(&used, slots * 64 * sizeof(int16_t));
    item->blocks = work_area_append(&used, slots * sizeof(struct coded_block));
    item->group_bits = work_area_append(&used, item->group_count * sizeof(uint32_t));
    item->stream = work_area_append(&used, room);
    item->chunks = work_area_append(&used, room / JPEG_CHUNK * sizeof(uint32_t));
    return item->work_size = used;
}

static void write_codes(uint32_t *codes, const struct jpeg_code *code)
{
    const uint8_t *symbol = code->symbols;
    for (uint32_t length = 1, next = 0; length <= 16; length++, next *= 2)
        for (int i = 0; i < code->counts[length]; i++)
            codes[*symbol++] = next++ << 5 | length;
}

void encode_tables_write(struct encode_tables *tables, const struct jpeg_header *header)
{
    memset(tables, 0, sizeof *tables);
    for (int c = 0; c < MIN(header->components, 2); c++) {
        struct encode_table *table = &tables->of[c];
        write_codes(table->dc, &header->component[c].dc);
        write_codes(table->ac, &header->component[c].ac);
        for (int i = 0; i < 64; i++) {
            table->steps[i] = header->component[c].steps[i];
            table->reciprocals[i] = UINT32_MAX / (8U * table->steps[i]) + 1;
        }
    }
}
