#include "reference/jpeg_reference.h"

#include <string.h>

#include "backend/cuda/jpeg/blocks.h"
#include "backend/cuda/jpeg/huffman.h"
#include "backend/cuda/jpeg/rgb.h"

static enum fallback unstuff(struct decode_item *item)
{
    const uint8_t *file = ITEM_AT(item, uint8_t, file);
    uint32_t bytes = 0, restarts = 0;
    for (uint32_t at = item->begin; at < item->end; at++) {
        const enum byte_role role = byte_role(at > item->begin ? file[at - 1] : 0, file[at],
                                              at + 1 < item->end ? file[at + 1] : 0xff);
        if (role == BYTE_END)
            break;
        if (role == BYTE_DATA)
            ITEM_AT(item, uint8_t, stream)[stream_byte(bytes++)] = file[at];
        if (role == BYTE_RESTART && record_restart(item, restarts++, at, bytes))
            return FALLBACK_RESTART_MARKERS;
    }
    item->bits = bytes * 8;
    return check_scan(item, bytes, restarts);
}

static enum fallback decode_scan(struct decode_item *item)
{
    if (item->host_file)
        memcpy(ITEM_AT(item, uint8_t, file), item->host_file, item->end);
    enum fallback fallback = unstuff(item);

    const struct code_tables *codes = &item->tables->codes;
    const struct bit_source r = {item, codes, ITEM_AT(item, uint32_t, stream),
                                 0,    false, codes->entries};
    struct subsequence last = {{0}, 0};
    for (uint32_t i = 0; !fallback && i < DIV_UP(item->bits, SUBSEQUENCE_BITS); i++) {
        const struct subsequence next = scan_subsequence(&r, i, last.end, FIND_TOTALS);
        fallback = find_blocks_in(&r, i, last.end, last.totals);
        last = (struct subsequence){totals_append(last.totals, next.totals), next.end};
    }
    return fallback;
}

void reference_decode(struct decode_item *item)
{
    union eight_coefficients coefficients[8];
    const struct block_maker maker = {item, &item->tables->codes, item->tables->steps, coefficients,
                                      1};
    item->fallback = item->unpacked ? FALLBACK_NONE : decode_scan(item);
    for (int c = 0; c < 3; c++)
        for (int i = 0; i < item->component[c].blocks; i++)
            if (!make_samples(&maker, c, i))
                item->fallback = FALLBACK_OUT_OF_RANGE;
    for (uint32_t i = 0; i < run_count(item); i++)
        make_run(item, item->srgb, i);
}

static enum fallback encode(struct encode_item *item)
{
    const size_t room = (size_t)item->block_count * STREAM_BYTES_PER_BLOCK;
    int16_t dc[MAX_MCU_BLOCKS] = {0}; /* of the latest blocks */
    uint32_t bits = 0;
    memset(ITEM_AT(item, uint8_t, stream), 0, room);

    for (uint32_t n = 0; n < item->block_count; n++) {
        const struct block_place place = place_block(item, n);
        const struct encode_table *table = &item->tables->of[place.component > 0];
        int16_t coefficients[64];
        const uint64_t nonzero = make_coefficients(item, table, place, coefficients, 1);
        const int16_t predicted =
            dc[(n + MAX_MCU_BLOCKS - predictor_distance(item, n)) % MAX_MCU_BLOCKS];
        dc[n % MAX_MCU_BLOCKS] = coefficients[0];
        coefficients[0] = (int16_t)(coefficients[0] - predicted);

        const uint32_t start = bits;
        bits += count_block(table, coefficients, 1, nonzero);
        if (DIV_UP(bits, 8) > room)
            return FALLBACK_OUTPUT_SIZE;
        write_block(item, table, coefficients, 1, nonzero, start, n + 1 == item->block_count);
    }

    item->bytes = DIV_UP(bits, 8);
    for (uint32_t i = 0; i < item->bytes; i++) {
        const uint8_t byte = ITEM_AT(item, uint8_t, stream)[stream_byte(i)];
        if (item->size + 1 + (byte == 0xff) > item->capacity)
            return FALLBACK_OUTPUT_SIZE;
        item->out[item->size++] = byte;
        if (byte == 0xff)
            item->out[item->size++] = 0;
    }
    return FALLBACK_NONE;
}

void reference_encode(struct encode_item *item)
{
    item->fallback = encode(item);
}
