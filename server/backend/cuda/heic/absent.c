/* Stands in for this folder in a build without NVDEC's headers, or without HEIC. */
#include "backend/cuda/heic/video.h"

struct video *video_open(const struct gpu_memory *memory, struct error *why)
{
    (void)memory;
    error_set(why, STATUS_INTERNAL, "this pinpixd was built without ffnvcodec or libde265");
    return NULL;
}

void video_close(struct video *video)
{
    (void)video;
}

size_t video_set_limit(struct video *video, unsigned count, size_t bytes)
{
    (void)video;
    (void)count;
    (void)bytes;
    return 0;
}
