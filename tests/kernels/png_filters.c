/* PNG's vector row filters, against the standard's own formulas. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "codec/png/filter_rows.h"
#include "codec/png/quick/filters.h"
#include "codec/png/quick/paeth.h"

enum { CASES = 3000, FILLER = 0xcd };

static int plain_paeth(int a, int b, int c)
{
    const int p = a + b - c, to_a = abs(p - a), to_b = abs(p - b), to_c = abs(p - c);
    return to_a <= to_b && to_a <= to_c ? a : to_b <= to_c ? b : c;
}

static bool paeth_is_right_for_all_bytes(void)
{
    const vector zero = {0}, ramp = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (unsigned n = 0; n < 1 << 24; n += LANES) {
        const uint8_t a = n >> 16, b = n >> 8, c = n;
        const vector predicted = paeth(zero + a, zero + b, ramp + c);
        for (int i = 0; i < LANES; i++)
            if (predicted[i] != plain_paeth(a, b, c + i) ||
                predicted[i] != png_paeth_of_bytes(a, b, c + i))
                return false;
    }
    return true;
}

static int byte_at(const struct png_rows *rows, int x, int y)
{
    return x < 0 || y < 0 ? 0 : rows->data[y * rows->pitch + x];
}

static void plain_filter_row(const struct png_rows *rows, int y, int filter, uint8_t *to)
{
    to[0] = filter;
    for (int x = 0; x < (int)rows->row_bytes; x++) {
        const int a = byte_at(rows, x - rows->pixel_bytes, y), b = byte_at(rows, x, y - 1);
        const int c = byte_at(rows, x - rows->pixel_bytes, y - 1);
        const int predictions[] = {0, a, b, (a + b) / 2, plain_paeth(a, b, c)};
        to[1 + x] = byte_at(rows, x, y) - predictions[filter];
    }
}

/* Exactly `size` bytes, so that the sanitizer sees one too many. */
static uint8_t *allocate(size_t size)
{
    uint8_t *memory = size ? malloc(size) : NULL;
    if (!memory)
        abort();
    return memset(memory, FILLER, size);
}

static size_t size_of(const struct png_rows *rows)
{
    return (rows->height - 1) * rows->pitch + rows->row_bytes;
}

/* Noise of a random strength, in rows that may have padding. */
static struct png_rows random_rows(unsigned *seed)
{
    struct png_rows rows = {.pixel_bytes = 1 + rand_r(seed) % 4};
    rows.height = 1 + rand_r(seed) % 50;
    rows.row_bytes = (size_t)rows.pixel_bytes * (1 + rand_r(seed) % 70);
    rows.pitch = rows.row_bytes + rand_r(seed) % 3;
    rows.data = allocate(size_of(&rows));
    const int levels = 2 << rand_r(seed) % 8;
    for (int y = 0; y < rows.height; y++)
        for (size_t x = 0; x < rows.row_bytes; x++)
            rows.data[y * rows.pitch + x] = rand_r(seed) % levels;
    return rows;
}

static bool unfilters(const struct png_rows *rows, unsigned *seed)
{
    const size_t pitch = 1 + rows->row_bytes;
    uint8_t *filtered = allocate(pitch * rows->height);
    for (int y = 0; y < rows->height; y++)
        plain_filter_row(rows, y, rand_r(seed) % (ROW_PAETH + 1), filtered + y * pitch);

    struct png_rows made = *rows;
    made.data = allocate(size_of(rows));
    bool ok = png_unfilter(&made, filtered) && memcmp(made.data, rows->data, size_of(rows)) == 0;
    filtered[rand_r(seed) % rows->height * pitch] = ROW_PAETH + 1;
    ok &= !png_unfilter(&made, filtered);
    free(made.data);
    free(filtered);
    return ok;
}

/* The rows are short enough for one span each. */
static bool filters(const struct png_rows *rows)
{
    const struct png_picture picture = {rows->data,   rows->pitch,       rows->row_bytes,
                                        rows->height, rows->pixel_bytes, 0};
    struct row_filterer filterer = {.picture = &picture};
    const size_t size = 1 + rows->row_bytes;
    uint8_t *made = allocate(size), *expected = allocate(size);
    bool ok = true;
    for (int y = 0; y < rows->height && ok; y++) {
        ok = png_filter_span(&filterer, made) == size;
        plain_filter_row(rows, y, MIN(made[0], ROW_PAETH), expected);
        ok &= memcmp(made, expected, size) == 0;
    }
    free(made);
    free(expected);
    return ok;
}

int main(void)
{
    unsigned failed = !paeth_is_right_for_all_bytes();
    if (failed)
        puts("Paeth's prediction is wrong");
    for (unsigned n = 0; n < CASES; n++) {
        unsigned seed = n;
        const struct png_rows rows = random_rows(&seed);
        if (!unfilters(&rows, &seed) || !filters(&rows)) {
            printf("seed %u failed\n", n);
            failed++;
        }
        free(rows.data);
    }
    printf("PNG filters: %u passed, %u failed\n", 1 + CASES - failed, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
