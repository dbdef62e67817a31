/*
 * Whatever the pixels, libpng must read them back from the CPU's encoder. An input is a format, a
 * size, and then bytes, among which some repeat earlier ones. So a short one gives several blocks.
 */
#include <stdlib.h>

#include "fuzz/fuzz.h"
#include "kernels/png_pictures.h"

enum { MAX_PIXELS = 40000, COPY = 0xfe };

/* After the input's end it starts again, with other levels. */
static void paint(struct bytes input, uint8_t *pixels, size_t size)
{
    struct bytes rest = input;
    for (size_t at = 0, round = 0; at < size;) {
        if (!rest.size) {
            rest = input;
            round++;
        }
        const unsigned byte = take_byte(&rest);
        if (byte != COPY || !at) {
            pixels[at++] = (uint8_t)(byte + round * round * byte / 4);
            continue;
        }
        const size_t high = take_byte(&rest), distance = 1 + (high << 8 | take_byte(&rest)) % at;
        const size_t root = take_byte(&rest);
        for (size_t left = 1 + root * root; left && at < size; left--, at++)
            pixels[at] = pixels[at - distance];
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    unsigned seed = take_byte(&input);
    const int root = (int)take_byte(&input), width = 1 + root * root / 2;
    const int height = 1 + (int)take_byte(&input) % (MAX_PIXELS / width);
    const struct layout layout = random_png_layout(&seed, width, height);
    uint8_t *pixels = filled(layout.size, 0);
    paint(input, pixels, layout.size);

    const struct bytes file = encode_png_on_cpu(&layout, pixels);
    REQUIRE(png_has_pixels(file, &layout, pixels));
    free((void *)file.data);
    free(pixels);
    return 0;
}
