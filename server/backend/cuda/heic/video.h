/*
 * The GPU's video decoder, NVDEC, which turns a HEIC's tiles into planes in device memory.
 *
 * A decoder takes 40 ms to make, so a few are kept, and each file borrows one. Their memory is not
 * the pool's, so the pool is made smaller by what they may take.
 */
#ifndef PINPIX_BACKEND_CUDA_HEIC_VIDEO_H
#define PINPIX_BACKEND_CUDA_HEIC_VIDEO_H

#include "backend/cuda/memory.h"
#include "codec/heif/picture.h"
#include "codec/heif/planes.h"

/* The tiles that it takes. The engine sets the least, and the largest bounds a decoder's memory. */
enum { LEAST_TILE_SIDE = 144, LARGEST_TILE_SIDE = 1024 };

/* 4:2:0 samples as in NV12, or for over 8 bits in the top of 16-bit words, as in P010. */
struct video_planes {
    int width, height, bits;
    size_t pitch;
};

static inline size_t video_chroma_offset(const struct video_planes *planes)
{
    return planes->pitch * ROUND_UP(planes->height, 2);
}

/* NULL if this build, the driver or the GPU has no video decoder. It makes no decoder yet. */
struct video *video_open(const struct gpu_memory *memory, struct error *why);

/* Accepts NULL. */
void video_close(struct video *video);

/* Allows up to `count` decoders within `bytes`, and returns what they may take. That may be 0. */
size_t video_set_limit(struct video *video, unsigned count, size_t bytes);

/*
 * Writes every sample of the planes at `to`, and waits for that. The tiles must have passed the
 * checks of codec.c. Returns NULL, or a fallback reason. Any thread may call it.
 */
const char *video_decode(struct video *video, const struct picture *picture,
                         const struct video_planes *planes, uint8_t *to,
                         const atomic_bool *cancelled);

#endif
