#include "fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/bytes.h"

void broken(const char *promise, const char *file, int line)
{
    fprintf(stderr, "%s:%d: broken promise: %s\n", file, line, promise);
    abort();
}

void *filled(size_t size, int value)
{
    void *memory = malloc(size);
    REQUIRE(memory);
    return memset(memory, value, size);
}

unsigned take_byte(struct bytes *rest)
{
    if (!rest->size)
        return 0;
    *rest = bytes_after(*rest, 1);
    return rest->data[-1];
}

char *take_line(struct bytes *rest)
{
    const uint8_t *end = memchr(rest->data, '\n', rest->size);
    const size_t size = end ? (size_t)(end - rest->data) : rest->size;
    char *line = memcpy(filled(size + 1, 0), rest->data, size);
    *rest = bytes_after(*rest, size + (end != NULL));
    return line;
}

void check_refusal(const struct error *err)
{
    if (err->status == STATUS_INTERNAL)
        fprintf(stderr, "internal error: %s\n", err->message);
    REQUIRE(err->status != STATUS_OK && err->status != STATUS_INTERNAL && *err->message);
    for (const char *c = err->message; *c; c++)
        REQUIRE(*c >= ' ' && *c <= '~');
}

struct decode pick_decode(const struct source *source, unsigned choice)
{
    const int shrink = source->can_shrink ? 1 << choice % 4 : 1;
    const int width = DIV_UP(source->width, shrink), height = DIV_UP(source->height, shrink);
    const unsigned kind = choice / 4 % 3;
    if (kind == 2 && source->chroma_x) {
        const bool levelled = shrink > 1 && source->chroma_x == 2 && source->chroma_y == 2;
        return (struct decode){layout_ycbcr(width, height, levelled ? 1 : source->chroma_x,
                                            levelled ? 1 : source->chroma_y),
                               .shrink = shrink};
    }
    if (kind == 2 && (source->has_palette || source->levels.black != source->levels.white)) {
        const bool as_words = source->bit_depth > 8 && choice / 24 % 2;
        return (struct decode){layout_tight(as_words ? PIXEL_GRAY16 : PIXEL_GRAY, width, height, 0),
                               .shrink = 1,
                               .as_indices = source->has_palette,
                               .drops_alpha = source->pixels == PIXEL_GRAY_ALPHA,
                               .background = choice / 12 % 2 ? IGNORE_ALPHA : 100,
                               .window = source->bit_depth > 8 ? levels_between(9, 999)
                                                               : (struct levels){0}};
    }
    const bool luma = kind == 1 && source->can_give_luma;
    struct decode decode = {
        source_decoded_layout(source, luma ? PIXEL_GRAY : source->pixels, shrink),
        .shrink = shrink};
    if (kind == 1 && format_is_gray(source->pixels) && source->bit_depth > 8)
        decode.window = levels_between(100, 4095);
    return decode;
}

__attribute__((no_sanitize("coverage"))) unsigned checksum(struct bytes bytes)
{
    unsigned sum = 0;
    for (size_t i = 0; i < bytes.size; i++)
        sum += bytes.data[i];
    return sum;
}

bool same_pixels(const struct view *a, const struct view *b)
{
    for (int p = 0; p < format_planes(a->layout.format); p++)
        for (uint32_t y = 0; y < a->layout.planes[p].rows; y++)
            if (memcmp(view_row(a, p, y), view_row(b, p, y), a->layout.planes[p].row_bytes) != 0)
                return false;
    return true;
}
