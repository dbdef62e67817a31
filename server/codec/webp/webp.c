#include "base/bytes.h"
#include "codec/webp/decode.h"
#include "codec/webp/encode.h"

static bool sniff(struct bytes file)
{
    return BYTES_HAVE(file, 0, "RIFF") && BYTES_HAVE(file, 8, "WEBP");
}

const struct codec webp_codec = {
    .name = "webp",
    .library = "libwebp",
    .speed = {.decode_byte = 50, .decode_pixel = 8, .encode_pixel = 70, .slow_encode_pixel = 400},
    .sniff = sniff,
    .probe = webp_probe,
    .decode = webp_decode,
    .format = FORMAT_WEBP,
    .encode_needs = webp_encode_needs,
    .encode = webp_encode,
};
