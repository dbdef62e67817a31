/*
 * The GPU's PNG encoder against the CPU's, and that against libpng: on a GPU, or linked with
 * emulator.cpp.
 *
 *     check-png-encode BATCHES [LARGEST_SIDE [FIRST_SEED]]
 */
#include <stdio.h>

#include "backend/cuda/png/encode_item.h"
#include "codec/png/chunks.h"
#include "codec/png/encode.h"
#include "kernels/device.h"
#include "kernels/png_pictures.h"

enum { MAX_BATCH = 4, LAUNCHES = 5, DIRT = 0xff };

struct picture {
    struct layout layout;
    uint8_t *pixels;
    struct bytes file; /* the CPU's */
};

/* Some are a single row or column, or have rows that are longer than deflate's window. */
static struct picture random_picture(unsigned *seed, int largest)
{
    int width = 1 + rand_r(seed) % largest, height = 1 + rand_r(seed) % largest;
    const int shape = rand_r(seed) % 8, few = 1 + rand_r(seed) % 3;
    if (shape == 0)
        width = width * height / few + 1, height = few;
    else if (shape == 1)
        height = width * height / 8 + 1, width = few;
    else if (shape == 2)
        width = 1 + width % 9, height = 1 + height % 9;

    struct picture p = {.layout = random_png_layout(seed, width, height)};
    p.pixels = malloc(p.layout.size);
    paint_png_picture(seed, &p.layout, p.pixels);
    p.file = encode_png_on_cpu(&p.layout, p.pixels);
    return p;
}

static struct png_encode_item item_for(const struct picture *p, unsigned *seed)
{
    struct png_encode_item item = png_encode_item_make(&p->layout);
    item.work = device_new(0, NULL, item.work_size);
    item.picture = png_picture_of(&p->layout, item.work);
    item.out = device_new(rand_r(seed) % 16, NULL, png_max_compressed_size(&item.picture));
    device_write(item.work, p->pixels, p->layout.size);
    return item;
}

/* Nothing may be written after the file either. */
static bool wrote_same_bytes(const struct png_encode_item *item, struct bytes expected)
{
    const size_t capacity = png_max_compressed_size(&item->picture);
    uint8_t *made = malloc(capacity);
    device_read(made, item->out, capacity);
    bool ok = item->size == expected.size && memcmp(made, expected.data, expected.size) == 0;
    for (size_t i = expected.size; i < capacity; i++)
        ok &= made[i] == DIRT;
    free(made);
    return ok;
}

/* Returns what is wrong, or NULL. */
static const char *check_batch(unsigned seed, int largest)
{
    struct picture pictures[MAX_BATCH];
    struct png_encode_item items[MAX_BATCH];
    const unsigned count = 1 + rand_r(&seed) % MAX_BATCH;
    for (unsigned i = 0; i < count; i++) {
        pictures[i] = random_picture(&seed, largest);
        items[i] = item_for(&pictures[i], &seed);
    }

    unsigned launches;
    const struct launch_context context = device_launch_context(1, &launches);
    struct png_encode_item *on_device = device_new(0, items, count * sizeof *items);
    must(launch_png_encodes(items, on_device, count, &context));
    device_read(items, on_device, count * sizeof *items);

    const char *fault = launches == LAUNCHES ? NULL : "the number of launches";
    for (unsigned i = 0; i < count; i++) {
        const struct picture *p = &pictures[i];
        if (!png_has_pixels(p->file, &p->layout, p->pixels))
            fault = "the CPU's file";
        else if (!wrote_same_bytes(&items[i], from_first_idat(p->file)))
            fault = "the kernels' file";
        free(p->pixels);
        free((void *)p->file.data);
    }
    device_free_all();
    return fault;
}

int main(int argc, char **argv)
{
    const unsigned batches = argc > 1 ? strtoul(argv[1], NULL, 10) : 100;
    const int largest = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 300;
    const unsigned first = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;
    if (!device_is_there("PNG encoder"))
        return EXIT_SUCCESS;

    unsigned failed = 0;
    for (unsigned seed = first; seed < first + batches; seed++) {
        const char *fault = check_batch(seed, largest);
        if (fault)
            printf("seed %u: %s is wrong\n", seed, fault);
        failed += fault != NULL;
    }
    printf("PNG encoder: %u passed, %u failed\n", batches - failed, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
