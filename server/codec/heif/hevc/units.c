#include "codec/heif/hevc/units.h"

struct nal_reader nal_reader_for(const struct item *item, struct bytes data)
{
    struct nal_reader reader = {.config.rest = item->config.body, .data.rest = data};
    take_bytes(&reader.config, HVCC_HEADER_SIZE - 1);
    reader.length_size = (take_number(&reader.config, 1) & 3) + 1;
    reader.arrays_left = (unsigned)take_number(&reader.config, 1);
    return reader;
}

bool nal_next(struct nal_reader *r, struct bytes *unit)
{
    for (; r->arrays_left && !r->units_left; r->arrays_left--) {
        take_bytes(&r->config, 1); /* the type of its units */
        r->units_left = (unsigned)take_number(&r->config, 2);
    }
    if (r->units_left && r->config.rest.size) {
        r->units_left--;
        *unit = take_bytes(&r->config, take_number(&r->config, 2));
    } else if (r->data.rest.size) {
        *unit = take_bytes(&r->data, take_number(&r->data, r->length_size));
    } else {
        return false;
    }
    /* No unit ends in a zero, but some writers leave one of the next start code. */
    while (unit->size && !unit->data[unit->size - 1])
        unit->size--;
    return true;
}

unsigned nal_type(struct bytes unit)
{
    if (unit.size < 3)
        return NAL_IGNORED;
    const unsigned header = read_be16(unit.data), type = header >> 9 & 63, layer = header >> 3 & 63;
    return layer ? NAL_IGNORED : MIN(type, NAL_IGNORED);
}

bool nal_is_well_formed(struct bytes unit)
{
    for (const uint8_t *zero; unit.size > 2 && (zero = memchr(unit.data, 0, unit.size - 2));) {
        if (!zero[1] && zero[2] < 3)
            return false;
        unit = bytes_after(unit, zero + 1 - unit.data);
    }
    return true;
}
