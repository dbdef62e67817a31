/*
 * Huffman decoding takes most of the time that the CPU spends on a photo, and much of that goes to
 * mispredicted branches. This decoder's only unpredictable branches are those that end a block.
 * It also takes two symbols at a time where they are short: see pairs.h.
 *
 * libjpeg calls its "coefficient controller" through a struct of function pointers, once for each
 * row of MCUs (minimum coded units: a few blocks that cover one area of the picture). We copy that
 * struct, replace decompress_data, and point libjpeg at the copy. Our function decodes a batch of
 * MCUs at a time, and has idct.h turn them into samples. libjpeg still does the upsampling and the
 * colour conversion, so the pixels are the same as with its own decoder.
 *
 * We do not imitate how libjpeg recovers from damage: on anything irregular we stop, and the caller
 * decodes the file again with libjpeg alone.
 *
 * The struct is declared in libjpeg's internal header, so any release may change it.
 * JPEG_HAS_OWN_HUFFMAN says where we rely on it; elsewhere libjpeg's own decoder stays in place.
 */
#include "codec/jpeg/huffman.h"

#if JPEG_HAS_OWN_HUFFMAN
#include <jpegint.h>
#include <string.h>

#include "codec/jpeg/bits.h"
#include "codec/jpeg/errors.h"
#include "codec/jpeg/idct.h"
#include "codec/jpeg/pairs.h"

enum {
    BUFFER_SIZE = 16384,
    MAX_SYMBOL_BITS = 28, /* of a code and its value; no valid symbol has more */
    MAX_MCU_BLOCKS = 6,
    MAX_MCU_BYTES = MAX_MCU_BLOCKS * 64 * 4 + 16, /* the most that decoding one MCU may read */
    BATCH_MCUS = 16, /* few enough that their blocks stay in the first-level cache */
};

struct component_decoder {
    struct idct idct;
    uint32_t dc_table, ac_table;
    const struct pair_table *ac_pairs;
    struct single_table dc_singles;
    bool needs_ac; /* not if it is unused, or its blocks shrink to 1x1 */
    int dc;        /* the latest value; the file stores differences */
};

struct huffman_decoder {
    struct jpeg_d_coef_controller methods; /* first, so that info->coef points to this struct */
    j_decompress_ptr info;
    struct code_tables tables;
    struct component_decoder components[3];
    struct component_decoder *by_block[MAX_MCU_BLOCKS + 1]; /* of an MCU; ends with NULL */
    void (*decode_mcus)(struct huffman_decoder *d, JBLOCKROW blocks, size_t count);

    struct bytes rest;  /* the part of the file that has not been copied to the buffer */
    bool at_marker;     /* `rest` begins with a marker, or is empty */
    unsigned mcus_left; /* until the next restart marker */
    unsigned restart_count;

    size_t position; /* the bits of the buffer that have been decoded */
    size_t size;     /* the bytes of data in the buffer */
    uint8_t buffer[BUFFER_SIZE + MAX_MCU_BYTES];
};

static _Noreturn void fall_back_to_libjpeg(j_decompress_ptr info)
{
    longjmp(((struct jpeg_error_handler *)info->err)->jump, 1);
}

/* Drops the decoded bytes, and copies in more without their stuffed zeros, up to a marker. */
static void fill_buffer(struct huffman_decoder *d)
{
    const size_t consumed = d->position / 8;
    memmove(d->buffer, d->buffer + consumed, d->size -= consumed);
    d->position %= 8;
    d->size += unstuff(d->buffer + d->size, BUFFER_SIZE - d->size, &d->rest);
    d->at_marker = is_at_marker(d->rest);
}

/* Steps over a restart marker. It must be the expected one, and follow the last MCU directly. */
static void process_restart(struct huffman_decoder *d)
{
    if (!d->at_marker || d->size * 8 - d->position >= 8 || d->rest.size < 2 ||
        d->rest.data[1] != JPEG_RST0 + d->restart_count++ % 8)
        fall_back_to_libjpeg(d->info);
    d->rest = bytes_after(d->rest, 2);
    d->at_marker = false;
    d->position = d->size = 0;
    d->mcus_left = d->info->restart_interval;
    for (size_t c = 0; c < COUNT_OF(d->components); c++)
        d->components[c].dc = 0;
}

struct bit_reader {
    const uint8_t *next;
    uint64_t pending; /* the next bit is the most significant */
    unsigned count;   /* of valid bits in `pending` */
};

/* Makes at least 56 bits valid, without a branch. A byte that fits partly is loaded again later. */
PIXEL_FN void refill_bits(struct bit_reader *b)
{
    b->pending |= load_be64(b->next) >> b->count;
    b->next += (63 - b->count) / 8;
    b->count |= 56;
}

PIXEL_FN void skip_bits(struct bit_reader *b, unsigned count)
{
    b->pending <<= count;
    b->count -= count;
}

/*
 * Decodes a symbol that the tables of pairs.h lack, and refills the bits. Returns how far the
 * coefficient index advances. image/jpeg_codes.h describes the table entries.
 */
PIXEL_FN unsigned decode_long_symbol(const struct huffman_decoder *d, uint32_t table,
                                     struct bit_reader *b, int *value)
{
    refill_bits(b);
    const uint32_t entry = find_entry(&d->tables, table, (uint32_t)(b->pending >> 32));
    const unsigned total = entry & 31, range = (1U << (entry >> 5 & 15)) - 1;
    if (total > MAX_SYMBOL_BITS)
        fall_back_to_libjpeg(d->info);
    *value = extend((unsigned)(b->pending >> (64 - total)) & range, range);
    skip_bits(b, total);
    refill_bits(b);
    return entry >> 9;
}

PIXEL_FN JCOEF decode_dc(const struct huffman_decoder *d, struct component_decoder *c,
                         struct bit_reader *b)
{
    const struct paired_symbol symbol = c->dc_singles.by_prefix[b->pending >> (64 - SINGLE_BITS)];
    int difference;
    if (__builtin_expect(!symbol.rest, 0)) {
        decode_long_symbol(d, c->dc_table, b, &difference);
    } else {
        difference = paired_value(&symbol, b->pending);
        skip_bits(b, 64 - symbol.rest);
    }
    c->dc += difference;
    if (c->dc != (JCOEF)c->dc)
        fall_back_to_libjpeg(d->info);
    return (JCOEF)c->dc;
}

/* The AC coefficients of a block that is being decoded. */
struct ac_block {
    const struct component_decoder *component;
    const struct pair_table *pairs;
    JCOEF *coefficients;
    bool is_needed;
    size_t k; /* the latest coefficient's index, in zigzag order */
};

/*
 * The codes for 16 zeros and for the end of the block have the value 0. Storing it like any other
 * value saves a branch, and is harmless, since that coefficient is still 0.
 */
PIXEL_FN void store_ac(struct ac_block *block, unsigned advance, int value)
{
    block->k += advance;
    if (block->is_needed)
        block->coefficients[block->component->idct.places[block->k]] = (JCOEF)value;
}

PIXEL_FN bool has_ended(const struct ac_block *block)
{
    return block->k >= 63;
}

/* Decodes one or two symbols. It needs MAX_PAIR_LENGTH valid bits. */
PIXEL_FN void decode_pair(const struct huffman_decoder *d, struct bit_reader *b,
                          struct ac_block *block)
{
    const uint64_t bits = b->pending;
    const size_t prefix = bits >> (64 - PAIR_BITS);
    const struct symbol_pair *pair = &block->pairs->by_prefix[prefix];
    const unsigned length = block->pairs->lengths[prefix];
    if (__builtin_expect(!length, 0)) {
        int value;
        const unsigned advance = decode_long_symbol(d, block->component->ac_table, b, &value);
        store_ac(block, advance, value);
        return;
    }
    store_ac(block, pair->first.advance, paired_value(&pair->first, bits));
    if (has_ended(block)) {
        skip_bits(b, 64 - pair->first.rest);
        return;
    }
    skip_bits(b, length);
    store_ac(block, pair->second.advance, paired_value(&pair->second, bits));
}

_Static_assert(3 * MAX_PAIR_LENGTH <= 56, "one refill serves three look-ups");

PIXEL_FN void decode_block(const struct huffman_decoder *d, struct component_decoder *c,
                           struct bit_reader *b, JCOEF *coefficients, bool needs_ac)
{
    struct ac_block block = {c, c->ac_pairs, coefficients, needs_ac, 0};
    refill_bits(b);
    coefficients[c->idct.places[0]] = decode_dc(d, c, b);
    do {
        decode_pair(d, b, &block);
        if (has_ended(&block))
            break;
        decode_pair(d, b, &block);
        if (has_ended(&block))
            break;
        refill_bits(b);
        decode_pair(d, b, &block);
    } while (!has_ended(&block));
}

/* Fills `blocks`, which must be zeroed, in the file's order. */
PIXEL_FN void decode_mcus_inline(struct huffman_decoder *d, JBLOCKROW blocks, size_t count)
{
    while (count--) {
        if (d->info->restart_interval && d->mcus_left == 0)
            process_restart(d);
        d->mcus_left--;
        if (!d->at_marker && d->size - d->position / 8 < MAX_MCU_BYTES)
            fill_buffer(d);
        __builtin_prefetch(d->rest.data + d->position / 8); /* for the next fill */

        struct bit_reader b = {d->buffer + d->position / 8, 0, 0};
        refill_bits(&b);
        skip_bits(&b, d->position % 8);
        for (struct component_decoder *const *c = d->by_block; *c; c++, blocks++) {
            if ((*c)->needs_ac)
                decode_block(d, *c, &b, *blocks, true);
            else
                decode_block(d, *c, &b, *blocks, false);
        }

        d->position = (size_t)(b.next - d->buffer) * 8 - b.count;
        if (d->position > d->size * 8) /* the MCU ran past the end of the data */
            fall_back_to_libjpeg(d->info);
    }
}

static void decode_mcus(struct huffman_decoder *d, JBLOCKROW blocks, size_t count)
{
    decode_mcus_inline(d, blocks, count);
}

#if defined(__x86_64__)
/* The same code compiled for BMI2, where a variable shift takes one micro-operation, not three. */
__attribute__((target("bmi2"))) static void decode_mcus_bmi2(struct huffman_decoder *d,
                                                             JBLOCKROW blocks, size_t count)
{
    decode_mcus_inline(d, blocks, count);
}
#endif

/* Decodes `count` MCUs from number `first` on, in row `mcu_row` of those that `planes` hold. */
static void decode_batch(struct huffman_decoder *d, JSAMPIMAGE planes, size_t mcu_row, size_t first,
                         size_t count)
{
    j_decompress_ptr info = d->info;
    _Alignas(32) JBLOCK batch[BATCH_MCUS * MAX_MCU_BLOCKS];
    memset(batch, 0, count * info->blocks_in_MCU * sizeof *batch);
    d->decode_mcus(d, batch, count);

    JBLOCKROW blocks = batch;
    for (int i = 0; i < info->num_components; i++) {
        const jpeg_component_info *c = &info->comp_info[i];
        const struct idct *idct = &d->components[i].idct;
        const size_t side = BLOCK_SIDE(c), width = c->MCU_width;
        for (size_t y = mcu_row; y < mcu_row + c->MCU_height; y++) {
            for (size_t x = first * width; x < (first + 1) * width; x++, blocks++) {
                /* The MCUs at the right and bottom edges may have blocks outside the picture. */
                if (!c->component_needed ||
                    (size_t)info->input_iMCU_row * c->v_samp_factor + y >= c->height_in_blocks)
                    continue;
                const size_t inside = count - (x + (count - 1) * width >= c->width_in_blocks);
                const struct block_row row = {.blocks = blocks,
                                              .count = inside,
                                              .block_step = info->blocks_in_MCU,
                                              .rows = planes[i] + y * side,
                                              .column = x * side,
                                              .column_step = width * side};
                if (!idct->run(idct, &row))
                    fall_back_to_libjpeg(info);
            }
        }
    }
}

static int decompress_data(j_decompress_ptr info, JSAMPIMAGE planes)
{
    /* In a grey file an MCU is one block, and libjpeg's row may be several of those. */
    const size_t rows = info->comp_info->v_samp_factor / info->comp_info->MCU_height;
    const size_t rows_left = info->MCU_rows_in_scan - info->input_iMCU_row * rows;
    for (size_t row = 0; row < MIN(rows, rows_left); row++)
        for (size_t first = 0; first < info->MCUs_per_row; first += BATCH_MCUS)
            decode_batch((struct huffman_decoder *)info->coef, planes, row, first,
                         MIN(BATCH_MCUS, info->MCUs_per_row - first));
    info->output_iMCU_row++;
    return ++info->input_iMCU_row < info->total_iMCU_rows ? JPEG_ROW_COMPLETED
                                                          : JPEG_SCAN_COMPLETED;
}

void jpeg_install_huffman_decoder(struct jpeg_decompress_struct *info, struct bytes file,
                                  const struct jpeg_header *header)
{
    struct code_list codes;
    if (!code_list_make(&codes, header))
        return;
    struct huffman_decoder *d = info->mem->alloc_small((j_common_ptr)info, JPOOL_IMAGE, sizeof *d);
    memset(d, 0, sizeof *d);
    d->info = info;
    code_tables_write(&d->tables, &codes);
    struct pair_table *pairs[MAX_CODE_TABLES] = {0};
    for (int i = codes.dc_count; i < codes.count; i++) {
        pairs[i] = info->mem->alloc_large((j_common_ptr)info, JPOOL_IMAGE, sizeof *pairs[i]);
        pair_table_make(pairs[i], &d->tables, i);
    }
    for (int i = 0; i < info->blocks_in_MCU; i++) {
        jpeg_component_info *from = &info->comp_info[info->MCU_membership[i]];
        struct component_decoder *c = d->by_block[i] = &d->components[from->component_index];
        if (c->ac_pairs) /* not the component's first block */
            continue;
        idct_init(&c->idct, info, from);
        c->needs_ac = from->component_needed && BLOCK_SIDE(from) > 1;
        c->dc_table = codes.by_block[0] >> 4 * i & 15;
        c->ac_table = codes.by_block[1] >> 4 * i & 15;
        c->ac_pairs = pairs[c->ac_table];
        single_table_make(&c->dc_singles, &d->tables, c->dc_table);
    }
    d->rest = bytes_after(file, header->size);
    d->mcus_left = info->restart_interval;
    d->decode_mcus = decode_mcus;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("bmi2"))
        d->decode_mcus = decode_mcus_bmi2;
#endif

    d->methods = *info->coef;
    d->methods.decompress_data = decompress_data;
    info->coef = &d->methods;
}
#else
void jpeg_install_huffman_decoder(struct jpeg_decompress_struct *info, struct bytes file,
                                  const struct jpeg_header *header)
{
    (void)info;
    (void)file;
    (void)header;
}
#endif
