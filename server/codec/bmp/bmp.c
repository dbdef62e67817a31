#include "codec/bmp/header.h"
#include "codec/bmp/pixels.h"
#include "codec/checks.h"
#include "codec/profile.h"

static bool probe(struct bytes file, struct source *source, struct error *err)
{
    struct bmp bmp = {0};
    if (!bmp_read_header(file, &bmp, err))
        return false;
    profile_attach(source, bmp.profile, PROFILE_RGB);
    const bool gray = bmp.bits <= 8 && palette_is_gray(&bmp.palette) && !source->profile;
    source->pixels = gray ? PIXEL_GRAY : bmp.masks[3] ? PIXEL_RGBA : PIXEL_RGB;
    source->bit_depth = bmp.bits <= 8 ? bmp.bits : __builtin_popcount(bmp.masks[0]);
    source->has_palette = bmp.bits <= 8;
    source->density = bmp.density;
    if (gray)
        profile_attach(source, bmp.profile, PROFILE_GRAY);
    return codec_set_size(source, bmp.width, bmp.height, err);
}

static bool decode(struct decoding *decoding, struct error *err)
{
    struct bmp bmp = {0};
    if (!bmp_read_header(decoding->file, &bmp, err))
        return false;
    if (decoding->decode->as_indices)
        palette_use_indices(&bmp.palette);
    return bmp_read_pixels(&bmp, decoding, err);
}

const struct codec bmp_codec = {
    .name = "bmp",
    .library = "pinpix",
    .speed = {.decode_pixel = 2},
    .sniff = bmp_sniff,
    .probe = probe,
    .decode = decode,
};
