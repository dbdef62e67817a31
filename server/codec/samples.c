#include "codec/samples.h"

#include "base/bytes.h"

static inline unsigned sample_at(const struct samples *s, int bits, size_t index)
{
    const size_t start = index * bits, end = start + bits;
    const uint8_t *p = s->row + start / 8;
    if (bits == 8)
        return *p;
    if (bits == 16) {
        uint16_t value;
        memcpy(&value, p, sizeof value);
        return s->host_order ? value : read_be16(p);
    }
    unsigned window = *p;
    while (8 % bits && ++p < s->row + DIV_UP(end, 8))
        window = window << 8 | *p;
    return window >> (-end % 8) & ((1u << bits) - 1);
}

unsigned samples_get(const struct samples *from, size_t index)
{
    return sample_at(from, from->bits, from->first + index * from->step);
}

static inline void scale_samples(struct samples s, int bits, uint8_t *to, size_t to_step,
                                 size_t count)
{
    const unsigned sign = (unsigned)s.is_signed << (bits - 1);
    for (size_t i = 0; i < count; i++) {
        const unsigned value = sample_at(&s, bits, s.first + i * s.step) ^ sign;
        to[i * to_step] = (uint8_t)levels_to_byte(s.levels, (int)value);
    }
}

/* Equals levels_to_byte() for 0 to 65535, but fits 16 bits, and so becomes vector code. */
static void narrow_samples(const uint8_t *restrict from, uint8_t *restrict to, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint16_t value;
        memcpy(&value, from + 2 * i, sizeof value);
        const uint16_t high = (uint16_t)((uint32_t)value * 65281 >> 16); /* value * 256 / 257 */
        to[i] = (uint8_t)((uint16_t)(high + 128) >> 8);
    }
}

/* The common depths are passed as constants, so that the compiler makes a simple loop for each. */
void samples_read(const struct samples *from, uint8_t *to, size_t to_step, size_t count)
{
    const bool is_plain = from->levels.low == 0 && from->levels.span == (1 << from->bits) - 1 &&
                          !from->is_signed && from->step == 1 && to_step == 1;
    if (is_plain && from->bits == 8)
        memcpy(to, from->row + from->first, count);
    else if (is_plain && from->bits == 16 && from->host_order)
        narrow_samples(from->row + 2 * from->first, to, count);
    else if (from->bits == 1)
        scale_samples(*from, 1, to, to_step, count);
    else if (from->bits == 8)
        scale_samples(*from, 8, to, to_step, count);
    else if (from->bits == 16)
        scale_samples(*from, 16, to, to_step, count);
    else
        scale_samples(*from, from->bits, to, to_step, count);
}

void samples_read_words(const struct samples *from, const struct samples *alphas,
                        const struct decode *decode, uint8_t *to, size_t count)
{
    const struct samples s = *from;
    const struct levels window = decode->window;
    const uint32_t opaque = alphas && decode->background != IGNORE_ALPHA ? alphas->levels.span : 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t level = sample_at(&s, s.bits, s.first + i * s.step);
        const uint32_t alpha = opaque ? samples_get(alphas, i) : 0;
        if (alpha < opaque) {
            level = CLAMP((int)level, window.low, window.low + window.span);
            level = (level * alpha + decode->background * (opaque - alpha) + opaque / 2) / opaque;
        }
        memcpy(to + 2 * i, &(uint16_t){level}, sizeof(uint16_t));
    }
}
