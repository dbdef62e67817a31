/* What cuvid_decoders.c and cuvid_tiles.c share. They implement video.h with libnvcuvid. */
#ifndef PINPIX_BACKEND_CUDA_HEIC_CUVID_H
#define PINPIX_BACKEND_CUDA_HEIC_CUVID_H

#include <cuda.h>
#include <ffnvcodec/dynlink_nvcuvid.h>

#include "backend/cuda/heic/video.h"

enum {
    MAX_DECODERS = 16,
    SURFACES = 4, /* a decoder works on the next tiles while the oldest is copied out */
};

/* clang-format off */
#define CUVID_FUNCTIONS(X) \
    X(GetDecoderCaps) X(CreateDecoder) X(ReconfigureDecoder) X(DestroyDecoder) \
    X(CreateVideoParser) X(ParseVideoData) X(DestroyVideoParser) \
    X(DecodePicture) X(GetDecodeStatus) X(MapVideoFrame64) X(UnmapVideoFrame64)
/* clang-format on */

struct tile_format {
    unsigned width, height, bits; /* as coded */
};

struct video_decoder {
    CUvideodecoder handle; /* NULL until it is first needed */
    cudaStream_t stream;
    struct tile_format format;
    bool is_lent;
};

struct video {
    const struct gpu_memory *memory;
    void *library;
#define X(name) tcuvid##name *name;
    CUVID_FUNCTIONS(X)
#undef X

    pthread_mutex_t lock; /* for `is_lent`, and the decoders that are not */
    pthread_cond_t returned;
    struct video_decoder decoders[MAX_DECODERS];
    unsigned count;
};

/* As GPU_CALL(). The library's errors have the same numbers as the runtime's. */
#define CUVID_CALL(video, err, name, ...)                                                          \
    gpu_check((video)->memory, (cudaError_t)(video)->name(__VA_ARGS__), "cuvid" #name, err)

/* Waits for a decoder, and sets it up for such tiles. NULL on failure. */
struct video_decoder *video_borrow(struct video *video, struct tile_format format,
                                   struct error *err);
void video_return(struct video *video, struct video_decoder *decoder);

#endif
