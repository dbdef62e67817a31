/* Stands in for libnvcuvid, with libde265, and for the kernel after it. Only a card has an engine.
 */
#include <string.h>

#include "backend/cuda/heic/item.h"
#include "backend/cuda/heic/video.h"
#include "base/heap.h"
#include "codec/heif/decoder.h"
#include "cuda_double/internal.h"

struct video {
    const struct gpu_memory *memory;
};

struct video *video_open(const struct gpu_memory *memory, struct error *why)
{
    struct video *video = simulation.model->integrated ? NULL : malloc(sizeof *video);
    if (video)
        video->memory = memory;
    else
        error_set(why, STATUS_INTERNAL, "this GPU cannot decode HEVC");
    return video;
}

void video_close(struct video *video)
{
    free(video);
}

size_t video_set_limit(struct video *video, unsigned count, size_t bytes)
{
    (void)video;
    return bytes >= count * MIB ? count * MIB : 0;
}

static void put_sample(const struct video_planes *to, uint8_t *row, int x, const uint8_t *sample)
{
    if (to->bits == 8)
        row[x] = *sample;
    else
        ((uint16_t *)row)[x] = *(const uint16_t *)sample << (16 - to->bits);
}

static void copy_tile(const struct tile *t, const struct planes *from,
                      const struct video_planes *planes, uint8_t *to)
{
    for (int y = 0; y < t->area.height; y++) {
        uint8_t *luma = to + (t->area.y + y) * planes->pitch;
        uint8_t *chroma = to + video_chroma_offset(planes) + (t->area.y + y) / 2 * planes->pitch;
        for (int x = 0; x < t->area.width; x++) {
            const int from_x = t->corner.x + x, from_y = t->corner.y + y;
            put_sample(planes, luma, t->area.x + x, planes_at(from, 0, from_x, from_y));
            for (int c = 0; c < 2; c++)
                put_sample(planes, chroma, (t->area.x + x) / 2 * 2 + c,
                           planes_at(from, 1 + c, from_x / 2, from_y / 2));
        }
    }
}

const char *video_decode(struct video *video, const struct picture *picture,
                         const struct video_planes *planes, uint8_t *to,
                         const atomic_bool *cancelled)
{
    (void)video;
    to = on_device(NULL, to, video_chroma_offset(planes) / 2 * 3);
    bool ok = true;
    for (const struct tile *t = picture->tiles; ok && t < picture->tiles + picture->count; t++) {
        const struct image_job job = {t->image,
                                      item_extent(t->image, 0, NULL),
                                      "HEIC",
                                      1,
                                      true,
                                      cancelled,
                                      {t->corner.x + t->area.width, t->corner.y + t->area.height}};
        struct decoded_image image = {0};
        struct error ignored;
        heap_guard_begin(SIZE_MAX);
        ok = hevc_decoder.decode(&job, &image, &ignored) &&
             image.planes.width >= (int)t->image->width &&
             image.planes.height >= (int)t->image->height;
        ok &= heap_guard_end() == HEAP_SUFFICED;
        if (ok)
            copy_tile(t, &image.planes, planes, to);
        if (image.owner)
            hevc_decoder.release(image.owner);
    }
    return ok ? NULL : "bad_code";
}

static void run_pixels(cudaStream_t stream, void *argument)
{
    struct heic_item *original = argument, item = *original;
    item.luma = on_device(stream, item.luma, (size_t)item.pitch * item.height);
    item.chroma = on_device(stream, item.chroma, (size_t)item.pitch * DIV_UP(item.height, 2));
    item.srgb = item.srgb ? on_device(stream, item.srgb, sizeof *item.srgb) : NULL;
    item.pixels = resolve(stream, item.pixels, item.pixel_pitch * item.height, true);
    for (int y = 0; y < item.height; y++)
        for (int x = 0; x < item.width; x++)
            original->has_zeros |= heic_make_pixel(&item, x, y);
}

cudaError_t launch_heic_pixels(const struct heic_item *host, struct heic_item *device,
                               unsigned count, const struct launch_context *context)
{
    (void)host;
    ENTER(enter_device);
    return queue_items(context, (struct queued){run_pixels, device, sizeof *device, count});
}

cudaError_t load_heic_kernels(void)
{
    return enter_device(__func__);
}
