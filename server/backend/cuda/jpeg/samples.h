/* From coefficients to the samples of a plane, as libjpeg-turbo does it. */
#ifndef PINPIX_BACKEND_CUDA_JPEG_SAMPLES_H
#define PINPIX_BACKEND_CUDA_JPEG_SAMPLES_H

#include "backend/cuda/jpeg/dct.h"
#include "backend/cuda/jpeg/huffman.h"

/* Aligned, so that a row of a block is stored in one access. */
struct __attribute__((aligned(8))) eight_samples {
    uint32_t fours[2];
};

/* What a thread makes blocks with. In a kernel, all of it is in shared memory. */
struct block_maker {
    const struct decode_item *item;
    const struct code_tables *codes;
    const int (*steps)[64];
    union eight_coefficients *coefficients; /* room for one block, in eight parts */
    int stride;                             /* from one part to the next */
};

/* Puts the coefficients of block (x, y) of a component in m->coefficients: at side 1, only DC. */
PIXEL_FN void fetch_block(const struct block_maker *m, int index, int x, int y)
{
    const struct decode_item *item = m->item;
    const struct decode_component *c = &item->component[index];
    const int x_shift = index ? 0 : item->luma_x - 1, y_shift = index ? 0 : item->luma_y - 1;
    const uint32_t mcu = (y >> y_shift) * item->mcu_columns + (x >> x_shift);
    const int own = ((y & y_shift) << x_shift) + (x & x_shift); /* of its component's in the MCU */

    if (item->unpacked) {
        const union eight_coefficients *from =
            (const union eight_coefficients *)(item->unpacked + c->coefficients) +
            8 * (size_t)((mcu << x_shift << y_shift) + own);
        UNROLL
        for (int i = 0; i < 8; i++)
            if (i == 0 || c->side > 1)
                m->coefficients[i * m->stride] = from[i];
        return;
    }

    const int in_mcu = index ? item->luma_x * item->luma_y + index - 1 : own;
    const struct block_start start =
        ITEM_AT(item, const struct block_start, block_starts)[mcu * item->mcu_blocks + in_mcu];
    const union eight_coefficients zeros = {{0, 0, 0, 0}};
    UNROLL
    for (int i = 0; i < 8; i++)
        m->coefficients[i * m->stride] = zeros;
    m->coefficients->values[0] = (int16_t)start.dc;
    if (c->side > 1)
        decode_block(item, m->codes, item->ac_tables >> 4 * in_mcu & 15, start.position,
                     m->coefficients, m->stride);
}

/* Dequantises the block that was fetched, as inverse_dct() takes it. */
PIXEL_FN void load_block(int block[64], const struct block_maker *m, const int *steps, int side)
{
    if (side == 1) {
        block[0] = m->coefficients->values[0] * steps[0] + COEFFICIENT_BIAS;
        return;
    }
    UNROLL
    for (int i = 0; i < 8; i++) {
        const union eight_coefficients eight = m->coefficients[i * m->stride];
        UNROLL
        for (int k = 0; k < 8; k++) {
            const int place = zigzag(8 * i + k);
            block[place] =
                (int16_t)(eight.pairs[k / 2] >> k % 2 * 16) * steps[place] + COEFFICIENT_BIAS;
        }
    }
}

PIXEL_FN void store_row(uint8_t *to, const int *samples, int side)
{
    struct eight_samples row = {{0, 0}};
    UNROLL
    for (int x = 0; x < side; x++)
        row.fours[x / 4] += (uint32_t)samples[x] << x % 4 * 8;
    if (side == 8)
        *(struct eight_samples *)to = row;
    else if (side == 4)
        *(uint32_t *)to = row.fours[0];
    else if (side == 2)
        *(uint16_t *)to = (uint16_t)row.fours[0];
    else
        *to = (uint8_t)row.fours[0];
}

PIXEL_FN bool make_samples_of(const struct block_maker *m, int index, uint8_t *to, int side)
{
    const size_t pitch = m->item->component[index].plane.pitch;
    int block[64];
    load_block(block, m, m->steps[index], side);
    if (!inverse_dct(block, side))
        return false;
    UNROLL
    for (int row = 0; row < side; row++)
        store_row(to + row * pitch, block + 8 * row, side);
    return true;
}

PIXEL_FN bool try_samples(const struct block_maker *m, int index, uint8_t *to)
{
    switch (m->item->component[index].side) {
    case 8:
        return make_samples_of(m, index, to, 8);
    case 4:
        return make_samples_of(m, index, to, 4);
    case 2:
        return make_samples_of(m, index, to, 2);
    default:
        return make_samples_of(m, index, to, 1);
    }
}

/*
 * Makes block `number`, counted row by row, of one component's plane. False if it is out of range.
 * Such a block gets zeros, as do all of an item that has a fallback, because the steps that follow
 * would otherwise read what an earlier request left there.
 */
PIXEL_FN bool make_samples(const struct block_maker *m, int index, int number)
{
    const struct decode_item *item = m->item;
    const struct decode_component *c = &item->component[index];
    const int y = number / c->columns, x = number - y * c->columns;
    uint8_t *to = item->work + c->plane.offset + y * c->side * c->plane.pitch + x * c->side;
    if (!item->fallback) {
        fetch_block(m, index, x, y);
        if (try_samples(m, index, to))
            return true;
    }
    for (int i = 0; i < c->side * c->side; i++)
        to[i / c->side * c->plane.pitch + i % c->side] = 0;
    return item->fallback != FALLBACK_NONE;
}

#endif
