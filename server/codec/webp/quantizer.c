/* Reads the start of a frame's header, as in sections 7.3 and 19.2 of RFC 6386. */
#include "codec/webp/quantizer.h"

#include <stdbool.h>

enum { UNCOMPRESSED_SIZE = 10, SEGMENTS = 4 };

/* VP8's arithmetic decoder, for bits that are as likely to be 0 as 1. */
struct reader {
    struct bytes frame;
    size_t next_bit;
    unsigned range, value;
};

static void shift_in(struct reader *r)
{
    const size_t at = r->next_bit++;
    const uint8_t byte = at / 8 < r->frame.size ? r->frame.data[at / 8] : 0;
    r->value = r->value << 1 | (byte >> (7 - at % 8) & 1);
}

static int read_bits(struct reader *r, int count)
{
    int number = 0;
    while (count--) {
        const unsigned split = (r->range + 1) / 2;
        const bool bit = r->value >= split;
        r->value -= bit ? split : 0;
        for (r->range = bit ? r->range - split : split; r->range < 128; r->range *= 2)
            shift_in(r);
        number = number << 1 | bit;
    }
    return number;
}

/* Reads numbers that each have a flag before them, and a sign after. Returns the largest. */
static int read_optional_numbers(struct reader *r, int count, int bits)
{
    int largest = INT8_MIN;
    while (count--) {
        const int stored = read_bits(r, 1) ? read_bits(r, bits + 1) : 0;
        largest = MAX(largest, stored & 1 ? -(stored >> 1) : stored >> 1);
    }
    return largest;
}

int vp8_coarsest_quantizer(struct bytes frame)
{
    struct reader r = {.frame = frame, .next_bit = UNCOMPRESSED_SIZE * 8, .range = 255};
    for (int i = 0; i < 8; i++)
        shift_in(&r);
    read_bits(&r, 2); /* the colour space, and clamping */

    int of_segments = 0;
    bool is_absolute = false;
    if (read_bits(&r, 1)) {
        const bool has_map = read_bits(&r, 1);
        if (read_bits(&r, 1)) {
            is_absolute = read_bits(&r, 1);
            of_segments = read_optional_numbers(&r, SEGMENTS, 7);
            read_optional_numbers(&r, SEGMENTS, 6); /* their filter levels */
        }
        if (has_map)
            read_optional_numbers(&r, 3, 7); /* probabilities of 8 bits */
    }
    read_bits(&r, 10); /* the filter's type, level and sharpness */
    const bool has_adjustments = read_bits(&r, 1);
    if (has_adjustments && read_bits(&r, 1))
        read_optional_numbers(&r, 8, 6);
    read_bits(&r, 2); /* the number of partitions */
    return of_segments + (is_absolute ? 0 : read_bits(&r, 7));
}
