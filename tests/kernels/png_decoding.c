#include "kernels/png_decoding.h"

#include <string.h>

#include "codec/matrix_profile.h"
#include "codec/png/decode.h"
#include "kernels/device.h"

struct decoded {
    struct png_trial *trial;
    struct source source;
    struct decode decode;
};

static void *allocate(size_t size)
{
    void *memory = calloc(size, 1);
    if (!memory)
        abort();
    return memory;
}

/* The file's size chooses its alignment, and whether 16-bit grey gets a window. */
static bool make_item(struct decoded *d, uint64_t most_pixels, struct png_decode_item *item)
{
    const struct bytes file = d->trial->file;
    struct source *source = &d->source;
    struct png_header header;
    struct png_colors colors;
    struct error err;
    if (codec_probe(file, source, &err) != &png_codec ||
        !source_check_size(source, most_pixels, &err) || !matrix_profile_read(source, true, &err) ||
        !png_read_gpu_header(file, source, &header))
        return false;
    d->decode = (struct decode){source_decoded_layout(source, source->pixels, 1), .shrink = 1,
                                .to_srgb = source->matrix_profile != NULL};
    if (format_is_gray(source->pixels) && source->bit_depth > 8 && file.size % 2)
        d->decode.window = levels_between(100, 40000);
    if (!png_read_colors(file, &d->decode, &colors, &err))
        abort();

    *item = png_decode_item_make(&header, &d->decode);
    const size_t lead = file.size % 16, ends_size = item->chunk_count * sizeof(uint32_t);
    uint8_t *copy = device_new(lead, NULL, ROUND_UP(lead + item->file_size, 16) - lead);
    uint32_t *ends = allocate(ends_size);
    png_write_chunk_ends(&header.stream, ends);
    device_write(copy, header.stream.chunks.data, item->file_size);
    item->file = copy;
    item->chunk_ends = device_new(0, ends, ends_size);
    item->colors = device_new(0, &colors, sizeof colors);
    item->pixels = device_new(0, NULL, item->pixel_pitch * item->storage.height);
    item->work = device_new(0, NULL, item->work_size);
    if (d->decode.to_srgb)
        item->srgb = device_new(0, &(struct srgb_tables){*source->matrix_profile, *srgb_curve()},
                                sizeof *item->srgb);
    free(ends);
    return true;
}

/* Without a work buffer, the CPU's codec leaves everything to libpng. */
static void compare(const struct decoded *d, const struct png_decode_item *item)
{
    const struct layout *layout = &d->decode.layout;
    const size_t size = item->pixel_pitch * layout->height;
    uint8_t *made = allocate(size);
    struct decoding decoding = {.file = d->trial->file,
                                .source = &d->source,
                                .decode = &d->decode,
                                .view = {allocate(layout->size), layout->size, *layout}};
    struct error err;
    device_read(made, item->pixels, size);
    d->trial->fallback = item->fallback;
    d->trial->is_right = (item->fallback || codec_decode(&png_codec, &decoding, &err)) &&
                         memcmp(made, view_row(&decoding.view, 0, 0), size) == 0;
    free(decoding.view.data);
    free(made);
}

void png_run_trials(struct png_trial *trials, unsigned count, uint64_t most_pixels)
{
    struct decoded decoded[MOST_PNG_TRIALS];
    struct png_decode_item items[MOST_PNG_TRIALS];
    unsigned taken = 0, launches;
    for (struct png_trial *trial = trials; trial < trials + count; trial++) {
        decoded[taken] = (struct decoded){.trial = trial};
        if ((trial->was_taken = make_item(&decoded[taken], most_pixels, &items[taken])))
            taken++;
        else
            source_free(&decoded[taken].source);
    }
    if (!taken)
        return;

    const struct launch_context context = device_launch_context(8, &launches);
    struct png_decode_item *on_device = device_new(0, items, taken * sizeof *items);
    must(launch_png_decodes(items, on_device, taken, &context));
    device_read(items, on_device, taken * sizeof *items);
    for (unsigned i = 0; i < taken; i++) {
        compare(&decoded[i], &items[i]);
        source_free(&decoded[i].source);
    }
    device_free_all();
}
