/* Stands in for the rest of this folder in a build without libdeflate. */
#include "codec/png/quick/quick.h"

size_t png_quick_decode_work(struct bytes file, const struct source *source,
                             const struct decode *decode)
{
    (void)file;
    (void)source;
    (void)decode;
    return 0;
}

bool png_quick_decode(struct decoding *decoding, const struct png_colors *colors)
{
    (void)decoding;
    (void)colors;
    return false;
}
