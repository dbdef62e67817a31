#include "backend/cuda/jpeg/setup.h"

#include <string.h>

#include "backend/cuda/jpeg/huffman.h"

/* Positions in a stream are 32-bit counts of bits. */
#define MAX_DATA_SIZE (256 * MIB)
enum { MAX_ENCODED_BLOCKS = 1 << 21 };

static size_t book(size_t *used, size_t size)
{
    const size_t offset = *used;
    *used += ROUND_UP(size, 256);
    return offset;
}

/* Where a table's long entries would lie, from `first` on. False for one that libjpeg refuses. */
static bool measure_code(const struct jpeg_code *code, bool is_dc, size_t first,
                         struct long_codes *long_codes)
{
    uint32_t next = 0, least = 0; /* codes as the top of 16 bits */
    size_t count = 0;
    for (int length = 1; length <= 16; length++) {
        next += (uint32_t)code->counts[length] << (16 - length);
        count += code->counts[length];
        if (length == SHORT_CODE_BITS)
            least = next;
    }
    const size_t last = first + (next - least);
    if (next > UINT16_MAX || count > COUNT_OF(code->symbols) || last >= MAX_ENTRIES)
        return false;
    for (size_t i = 0; is_dc && i < count; i++)
        if (code->symbols[i] > 15)
            return false;
    *long_codes = (struct long_codes){(uint16_t)first, (uint16_t)last, (uint16_t)least, 0};
    return true;
}

static void write_entries(uint16_t *shorts, uint16_t *longs, const struct jpeg_code *code,
                          bool is_dc)
{
    const uint8_t *symbol = code->symbols;
    memset(shorts, 0, SHORT_ENTRIES * sizeof *shorts);
    for (int length = 1; length <= 16; length++) {
        const bool is_short = length <= SHORT_CODE_BITS;
        const int copies = 1 << ((is_short ? SHORT_CODE_BITS : 16) - length);
        uint16_t **next = is_short ? &shorts : &longs;
        for (int i = 0; i < code->counts[length]; i++, symbol++, *next += copies) {
            const int size = *symbol & 15, run = *symbol >> 4;
            const int advance = is_dc || size || run == 15 ? run + 1 : 64;
            for (int k = 0; k < copies; k++)
                (*next)[k] = (uint16_t)((length + size) | size << 5 | advance << 9);
        }
    }
    *longs = 31 | BAD_SIZE << 5 | 1 << 9;
}

/* A file's different Huffman tables. */
struct code_list {
    const struct jpeg_code *codes[MAX_CODE_TABLES];
    struct long_codes long_codes[MAX_CODE_TABLES];
    int count, dc_count;
    uint32_t by_block[2]; /* DC and AC */
    uint32_t entry_count;
};

static bool list_codes(struct code_list *list, const struct jpeg_header *header)
{
    const int luma_blocks = header->luma_x * header->luma_y;
    *list = (struct code_list){0};
    for (int is_ac = 0; is_ac < 2; is_ac++) {
        list->dc_count = list->count;
        for (int block = 0; block < luma_blocks + header->components - 1; block++) {
            const struct jpeg_component *c = &header->component[MAX(block + 1 - luma_blocks, 0)];
            const struct jpeg_code *code = is_ac ? &c->ac : &c->dc;
            if (!block || memcmp(code, list->codes[list->count - 1], sizeof *code) != 0)
                list->codes[list->count++] = code;
            list->by_block[is_ac] |= (list->count - 1U) << 4 * block;
        }
    }

    list->entry_count = list->count * SHORT_ENTRIES;
    for (int i = 0; i < list->count; i++) {
        if (!measure_code(list->codes[i], i < list->dc_count, list->entry_count,
                          &list->long_codes[i]))
            return false;
        list->entry_count = list->long_codes[i].last + 1U;
    }
    return true;
}

bool decode_is_possible(const struct jpeg_header *header, size_t data_size)
{
    /* A block takes two bits at least. With fewer, a small file would cost a large work area. */
    const size_t blocks = (size_t)DIV_UP(header->width, 8) * DIV_UP(header->height, 8);
    struct code_list list;
    return data_size >= DIV_UP(blocks, 4) && data_size <= MAX_DATA_SIZE &&
           list_codes(&list, header);
}

void decode_tables_write(struct decode_tables *tables, const struct jpeg_header *header)
{
    struct code_list list;
    list_codes(&list, header);
    memcpy(tables->long_codes, list.long_codes, sizeof list.long_codes);
    for (int i = 0; i < list.count; i++)
        write_entries(tables->entries + i * SHORT_ENTRIES,
                      tables->entries + list.long_codes[i].first, list.codes[i], i < list.dc_count);
    for (int c = 0; c < header->components; c++)
        memcpy(tables->steps[c], header->component[c].steps, sizeof tables->steps[c]);
}

static void add_components(struct decode_job *job, const struct jpeg_header *header, int shrink,
                           size_t *used)
{
    /* libjpeg shrinks 4:2:0 chroma by half as much as luma, and never smooths single samples. */
    const bool levelled = shrink > 1 && job->luma_x == 2 && job->luma_y == 2;
    const int count = job->layout.format == PIXEL_GRAY ? 1 : 3;
    job->chroma_x = levelled ? 1 : job->luma_x;
    job->chroma_y = levelled ? 1 : job->luma_y;

    job->coefficients = *used;
    for (int i = 0; i < count; i++) {
        struct decode_component *c = &job->component[i];
        const size_t blocks = (size_t)job->mcu_count * (i ? 1 : job->luma_x * job->luma_y);
        c->side = 8 / shrink << (i && levelled);
        c->kept = c->side == 1 ? 1 : 64;
        c->coefficients = book(used, blocks * c->kept * sizeof(int16_t));
    }
    job->coefficient_size = *used - job->coefficients;

    for (int i = 0; i < count; i++) {
        struct decode_component *c = &job->component[i];
        const uint32_t width = DIV_UP(header->width, shrink * (i ? job->chroma_x : 1));
        const uint32_t height = DIV_UP(header->height, shrink * (i ? job->chroma_y : 1));
        c->columns = (int)DIV_UP(width, c->side);
        c->blocks = c->columns * (int)DIV_UP(height, c->side);
        c->plane = (struct plane){0, ROUND_UP((size_t)width, 16), width, height};
        c->plane.offset = job->layout.format == PIXEL_YCBCR
                              ? job->pixels + job->layout.planes[i].offset
                              : book(used, c->plane.pitch * ROUND_UP((size_t)height, 8));
    }
    job->smooth = shrink < 8 &&
                  (job->chroma_x == 2 ? job->component[1].plane.row_bytes > 2 : job->chroma_y == 2);
}

size_t decode_job_make(struct decode_job *job, const struct jpeg_header *header,
                       const struct decode *decode, size_t skip, size_t data_size)
{
    const uint32_t columns = DIV_UP(header->width, 8 * header->luma_x);
    const uint32_t mcus = columns * DIV_UP(header->height, 8 * header->luma_y);
    struct code_list codes;
    list_codes(&codes, header);
    *job = (struct decode_job){
        .begin = skip,
        .end = skip + data_size,
        .chunk_count = (skip + data_size) / JPEG_CHUNK + 1, /* the last holds the end itself */
        .group_count = DIV_UP(data_size * 8, (size_t)PIECE_BITS * GROUP_PIECES),
        .mcu_columns = columns,
        .mcu_count = mcus,
        .restart_interval = header->restart_interval,
        .restart_count = header->restart_interval ? (mcus - 1) / header->restart_interval : 0,
        .entry_count = codes.entry_count,
        .dc_tables = codes.by_block[0],
        .ac_tables = codes.by_block[1],
        .luma_x = header->luma_x,
        .luma_y = header->luma_y,
        .mcu_blocks = header->luma_x * header->luma_y + header->components - 1,
        .layout = decode->layout,
    };

    const size_t pieces = (size_t)job->group_count * GROUP_PIECES;
    size_t used = 0;
    job->pixels = book(&used, decode->layout.size + 16); /* made four at a time */
    job->file = book(&used, (size_t)job->chunk_count * JPEG_CHUNK + 1);
    job->stream = book(&used, (pieces * PIECE_WORDS + READ_AHEAD_WORDS) * sizeof(uint32_t));
    job->chunks = book(&used, job->chunk_count * sizeof(struct chunk));
    job->restarts = book(&used, job->restart_count * sizeof(uint32_t));
    job->pieces = book(&used, pieces * sizeof(struct piece));
    job->groups = book(&used, job->group_count * sizeof(struct group));
    add_components(job, header, decode->shrink, &used);
    return job->work_size = used;
}

static void count_blocks(struct encode_job *job, const struct layout *layout)
{
    const bool gray = layout->format == PIXEL_GRAY;
    job->mcu_blocks = gray ? 1 : MAX_MCU_BLOCKS;
    job->mcu_columns = DIV_UP(layout->width, gray ? 8 : 16);
    job->block_count = job->mcu_columns * DIV_UP(layout->height, gray ? 8 : 16) * job->mcu_blocks;
    job->group_count = DIV_UP(job->block_count, GROUP_BLOCKS);
}

bool encode_is_possible(const struct layout *layout)
{
    struct encode_job job;
    count_blocks(&job, layout);
    return job.block_count <= MAX_ENCODED_BLOCKS;
}

size_t encode_job_make(struct encode_job *job, const struct layout *layout)
{
    *job = (struct encode_job){.layout = *layout};
    count_blocks(job, layout);

    const size_t slots = (size_t)job->group_count * JPEG_THREADS;
    const size_t room = ROUND_UP((size_t)job->group_count * GROUP_BLOCKS * BLOCK_ROOM, JPEG_CHUNK);
    size_t used = 0;
    job->pixels = book(&used, layout->size);
    job->coefficients = book(&used, slots * 64 * sizeof(int16_t));
    job->blocks = book(&used, slots * sizeof(struct coded_block));
    job->group_bits = book(&used, job->group_count * sizeof(uint32_t));
    job->stream = book(&used, room);
    job->chunks = book(&used, room / JPEG_CHUNK * sizeof(uint32_t));
    return job->work_size = used;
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
