/* The kernel that turns the video decoder's planes into RGB, as codec/heif/rgb_row.c does. */
#ifndef PINPIX_BACKEND_CUDA_HEIC_ITEM_H
#define PINPIX_BACKEND_CUDA_HEIC_ITEM_H

#include "backend/cuda/kernels.h"

#ifdef __cplusplus
extern "C" {
#endif

#include "backend/cuda/srgb_tables.h"
#include "image/ycbcr.h"

struct heic_item {
    const uint8_t *luma, *chroma; /* as in struct video_planes */
    uint32_t pitch;
    int width, height, bits;
    struct ycbcr_matrix matrix;     /* of the kind YCBCR_MIXED */
    const struct srgb_tables *srgb; /* NULL unless RGB is to be converted to sRGB */
    uint8_t *pixels;
    size_t pixel_pitch;

    /* Set by the kernel if Y, Cb and Cr are all 0 somewhere, which the CPU may take for a gap. */
    uint32_t has_zeros;
};

PIXEL_FN int heic_sample(const struct heic_item *item, const uint8_t *plane, int x, int y)
{
    const uint8_t *row = plane + (size_t)y * item->pitch;
    return item->bits == 8 ? row[x] : ((const uint16_t *)row)[x] >> (16 - item->bits);
}

/* Writes one pixel. Returns whether its samples are all 0. */
PIXEL_FN bool heic_make_pixel(const struct heic_item *item, int x, int y)
{
    const int far_x = chroma_farther(x, 1, DIV_UP(item->width, 2));
    const int far_y = chroma_farther(y, 1, DIV_UP(item->height, 2));
    const int luma = heic_sample(item, item->luma, x, y), unit = 65536 >> item->bits;
    int chroma[2], rgb[3];
    UNROLL
    for (int c = 0; c < 2; c++)
        chroma[c] =
            chroma_blend(chroma_blend(heic_sample(item, item->chroma, x / 2 * 2 + c, y / 2),
                                      heic_sample(item, item->chroma, x / 2 * 2 + c, far_y)),
                         chroma_blend(heic_sample(item, item->chroma, far_x * 2 + c, y / 2),
                                      heic_sample(item, item->chroma, far_x * 2 + c, far_y)));
    UNROLL
    for (int c = 0; c < 3; c++)
        rgb[c] = fine_to_8_bits(ycbcr_mix(item->matrix.factors[c], sample_centered(luma, unit),
                                          sample_centered(chroma[0], unit >> CHROMA_BITS),
                                          sample_centered(chroma[1], unit >> CHROMA_BITS)));
    if (item->srgb)
        convert_to_srgb(rgb, &item->srgb->profile, &item->srgb->curve);
    UNROLL
    for (int c = 0; c < 3; c++)
        item->pixels[y * item->pixel_pitch + 3 * (size_t)x + c] = (uint8_t)rgb[c];
    return !(luma | chroma[0] | chroma[1]);
}

/* launcher.h gives the contracts of these two, as `launch` and `load`. */
cudaError_t launch_heic_pixels(const struct heic_item *host, struct heic_item *device,
                               unsigned count, const struct launch_context *context);
cudaError_t load_heic_kernels(void);

#ifdef __cplusplus
}
#endif

#endif
