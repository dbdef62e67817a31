/* Stands in for the rest of this folder in a build without libaom. */
#include "codec/heif/encode/encode.h"

bool avif_can_encode(void)
{
    return false;
}

struct encode_needs avif_encode_needs(const struct layout *layout, struct encode_options options,
                                      size_t profile_size)
{
    (void)layout, (void)options, (void)profile_size;
    return (struct encode_needs){.output = 1};
}

bool avif_encode(struct encoding *encoding, struct error *err)
{
    (void)encoding;
    return FAIL(err, STATUS_BAD_PARAMETER, "format=avif needs a server that is built with libaom");
}
