#include "base/bytes.h"
#include "codec/png/decode.h"
#include "codec/png/encode.h"
#include "codec/png/quick/quick.h"

static bool sniff(struct bytes file)
{
    return BYTES_HAVE(file, 0, "\x89PNG\r\n\x1a\n");
}

/* From backend/cuda/png/. It is weak, so that its address is NULL in a build without CUDA. */
extern const struct gpu_codec png_gpu_codec __attribute__((weak));

const struct codec png_codec = {
    .name = "png",
    .library = "libpng",
    /* Decoding is that of quick/. What that leaves to libpng takes two to four times as long. */
    .speed = {.decode_byte = 4, .decode_pixel = 2, .encode_pixel = 8},
    .sniff = sniff,
    .probe = png_probe,
    .decode = png_decode,
    .decode_work = png_quick_decode_work,
    .format = FORMAT_PNG,
    .encode_needs = png_encode_needs,
    .encode = png_encode,
    .gpu = &png_gpu_codec,
};
