/*
 * A PNG is decoded with a work buffer and without, and so by libdeflate and by libpng alone. Both
 * must give the same pixels, or the same error.
 */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fuzz.h"

enum { MAX_PIXELS = 16384, DIRT = 0xcd };

/*
 * libdeflate takes a few malformed Huffman codes that zlib refuses. If the pixels' checksum is
 * right all the same, the file is a picture where libpng would report one of these.
 */
static bool only_zlib_minds(const struct error *err)
{
    static const char *const faults[] = {"too many length or distance symbols",
                                         "invalid bit length repeat",
                                         "invalid code lengths set",
                                         "invalid literal/length code",
                                         "invalid distance code",
                                         "zlib's check"};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        if (strstr(err->message, faults[i]))
            return true;
    return false;
}

static void compare_decodes(struct bytes file, const struct source *source)
{
    const struct decode decode = pick_decode(source, 0);
    const size_t size = decode.layout.size;
    const size_t work = codec_decode_work(&png_codec, file, source, &decode);
    if (!work)
        return;
    struct decoding plain = {.file = file, .source = source, .decode = &decode};
    struct decoding quick = plain;
    plain.view = (struct view){filled(size, 0), size, decode.layout};
    quick.view = (struct view){filled(size, DIRT), size, decode.layout};
    quick.work = filled(work, DIRT);

    struct error plain_error = {0}, quick_error = {0};
    const bool plain_ok = png_codec.decode(&plain, &plain_error);
    if (!png_codec.decode(&quick, &quick_error))
        REQUIRE(!plain_ok && strcmp(plain_error.message, quick_error.message) == 0);
    else if (plain_ok)
        REQUIRE(same_pixels(&plain.view, &quick.view));
    else
        REQUIRE(only_zlib_minds(&plain_error));
    free(plain.view.data);
    free(quick.view.data);
    free(quick.work);
}

static void compare(struct bytes file)
{
    struct source source;
    struct error err;
    if (codec_probe(file, &source, &err) && source_check_size(&source, MAX_PIXELS, &err))
        compare_decodes(file, &source);
    source_free(&source);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return try_png(data, size, compare);
}
