/* The CPU's PNG encoder stands in for the kernels. tests/kernels checks that they agree. */
#include "backend/cuda/png/encode_item.h"
#include "codec/png/compress.h"
#include "cuda_double/internal.h"

static void run_encode(cudaStream_t stream, void *argument)
{
    struct png_encode_item *item = argument;
    struct png_picture picture = item->picture;
    uint8_t *device_work = on_device(stream, item->work, item->work_size);
    uint8_t *out = resolve(stream, item->out, png_max_compressed_size(&picture), true);
    void *work = malloc(png_compress_work_size());
    if (!work)
        violation("out of memory");

    picture.pixels = device_work + (picture.pixels - item->work);
    item->size = png_compress(&picture, work, out, NULL);
    free(work);
}

cudaError_t launch_png_encodes(const struct png_encode_item *host, struct png_encode_item *device,
                               unsigned count, const struct launch_context *context)
{
    (void)host;
    ENTER(enter_device);
    return queue_items(context, (struct queued){run_encode, device, sizeof *device, count});
}

cudaError_t load_png_encode_kernels(void)
{
    return enter_device(__func__);
}
