/* ISO 14496-12 and 23008-12 define the boxes, and "AV1 Image File Format" those that AVIF needs. */
#include "codec/heif/encode/file.h"

#include <string.h>

#include "codec/cicp.h"

enum { COLOR_ITEM = 1, ALPHA_ITEM = 2 };

struct writer {
    const struct avif_file *file;
    uint8_t *next;
};

static void put_number(struct writer *w, size_t value, int size)
{
    while (size--)
        *w->next++ = (uint8_t)(value >> 8 * size);
}

static void put_bytes(struct writer *w, const void *bytes, size_t size)
{
    w->next = mempcpy(w->next, bytes, size);
}

#define PUT_LITERAL(w, literal) put_bytes(w, literal, sizeof(literal) - 1)

/* Returns what end_box() needs. */
static uint8_t *begin_box(struct writer *w, const char type[4])
{
    uint8_t *start = w->next;
    put_number(w, 0, 4);
    put_bytes(w, type, 4);
    return start;
}

static uint8_t *begin_full_box(struct writer *w, const char type[4], unsigned version)
{
    uint8_t *start = begin_box(w, type);
    put_number(w, version << 24, 4);
    return start;
}

static void end_box(struct writer *w, uint8_t *start)
{
    put_number(&(struct writer){.next = start}, w->next - start, 4);
}

static void put_locations(struct writer *w, size_t offset)
{
    uint8_t *box = begin_full_box(w, "iloc", 0);
    put_number(w, 0x4400, 2); /* offsets and lengths have 4 bytes */
    put_number(w, w->file->image_count, 2);
    for (unsigned i = 0; i < w->file->image_count; offset += w->file->images[i++].size) {
        put_number(w, COLOR_ITEM + i, 2);
        put_number(w, 1, 4); /* in this file, and in one extent */
        put_number(w, offset, 4);
        put_number(w, w->file->images[i].size, 4);
    }
    end_box(w, box);
}

static void put_items(struct writer *w)
{
    uint8_t *list = begin_full_box(w, "iinf", 0);
    put_number(w, w->file->image_count, 2);
    for (unsigned i = 0; i < w->file->image_count; i++) {
        uint8_t *entry = begin_full_box(w, "infe", 2);
        put_number(w, COLOR_ITEM + i, 2);
        PUT_LITERAL(w, "\0\0av01\0"); /* it is not protected, and has no name */
        end_box(w, entry);
    }
    end_box(w, list);
}

static void put_alpha_reference(struct writer *w)
{
    uint8_t *list = begin_full_box(w, "iref", 0), *reference = begin_box(w, "auxl");
    put_number(w, ALPHA_ITEM, 2);
    put_number(w, 1, 2);
    put_number(w, COLOR_ITEM, 2);
    end_box(w, reference);
    end_box(w, list);
}

/* Three properties, which every image has. */
static void put_image_properties(struct writer *w, const struct coded_image *image)
{
    uint8_t *box = begin_box(w, "av1C");
    put_number(w, 0x81, 1); /* version 1 */
    put_number(w, image->profile << 5 | image->level, 1);
    put_number(w, image->is_gray << 4 | (image->is_subsampled ? 0x0c : 0), 1);
    put_number(w, 0, 1);
    end_box(w, box);

    box = begin_full_box(w, "ispe", 0);
    put_number(w, w->file->width, 4);
    put_number(w, w->file->height, 4);
    end_box(w, box);

    const int channels = image->is_gray ? 1 : 3;
    box = begin_full_box(w, "pixi", 0);
    put_number(w, channels, 1);
    put_number(w, 0x080808, channels); /* each one's bits */
    end_box(w, box);
}

/* Returns how many it wrote. */
static unsigned put_color_properties(struct writer *w)
{
    const struct bytes profile = w->file->profile;
    uint8_t *box = begin_box(w, "colr");
    PUT_LITERAL(w, "nclx");
    put_number(w, profile.size ? CICP_UNSPECIFIED : PRIMARIES_SRGB, 2);
    put_number(w, profile.size ? CICP_UNSPECIFIED : TRANSFER_SRGB, 2);
    put_number(w, MATRIX_JPEG, 2);
    put_number(w, 0x80, 1); /* the full range */
    end_box(w, box);
    if (!profile.size)
        return 1;
    box = begin_box(w, "colr");
    PUT_LITERAL(w, "prof");
    put_bytes(w, profile.data, profile.size);
    end_box(w, box);
    return 2;
}

static unsigned put_alpha_properties(struct writer *w)
{
    uint8_t *box = begin_full_box(w, "auxC", 0);
    PUT_LITERAL(w, "urn:mpeg:mpegB:cicp:systems:auxiliary:alpha\0");
    end_box(w, box);
    return 1;
}

/* Each image has properties of its own, so "ipma" just counts them off. */
static void put_properties(struct writer *w)
{
    enum { ESSENTIAL = 0x80 };
    unsigned counts[2] = {0};
    uint8_t *all = begin_box(w, "iprp"), *box = begin_box(w, "ipco");
    for (unsigned i = 0; i < w->file->image_count; i++) {
        put_image_properties(w, &w->file->images[i]);
        counts[i] = 3 + (i ? put_alpha_properties(w) : put_color_properties(w));
    }
    end_box(w, box);

    box = begin_full_box(w, "ipma", 0);
    put_number(w, w->file->image_count, 4);
    for (unsigned i = 0, index = 1; i < w->file->image_count; i++) {
        put_number(w, COLOR_ITEM + i, 2);
        put_number(w, counts[i], 1);
        for (unsigned k = 0; k < counts[i]; k++)
            put_number(w, index++ | (k ? 0 : ESSENTIAL), 1);
    }
    end_box(w, box);
    end_box(w, all);
}

static size_t write_boxes(const struct avif_file *file, uint8_t *out, size_t data_offset)
{
    struct writer w = {file, out};
    uint8_t *box = begin_box(&w, "ftyp");
    PUT_LITERAL(&w, "avif\0\0\0\0avifmif1miaf");
    end_box(&w, box);

    uint8_t *meta = begin_full_box(&w, "meta", 0);
    box = begin_full_box(&w, "hdlr", 0);
    PUT_LITERAL(&w, "\0\0\0\0pict\0\0\0\0\0\0\0\0\0\0\0\0\0");
    end_box(&w, box);
    box = begin_full_box(&w, "pitm", 0);
    put_number(&w, COLOR_ITEM, 2);
    end_box(&w, box);
    put_locations(&w, data_offset);
    put_items(&w);
    if (file->image_count > 1)
        put_alpha_reference(&w);
    put_properties(&w);
    end_box(&w, meta);

    put_number(&w, 8 + file->images[0].size + file->images[1].size, 4);
    PUT_LITERAL(&w, "mdat");
    return w.next - out;
}

size_t avif_write_boxes(const struct avif_file *file, uint8_t *out)
{
    /* The boxes hold the data's offset, which is their own size. So they are written twice. */
    return write_boxes(file, out, write_boxes(file, out, 0));
}
