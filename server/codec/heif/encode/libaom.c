#include <aom/aomcx.h>
#include <string.h>

#include "base/bytes.h"
#include "base/heap.h"
#include "codec/cicp.h"
#include "codec/heif/encode/encode.h"
#include "codec/heif/encode/file.h"
#include "codec/heif/encode/planes.h"

enum {
    SPEED = 9,         /* the fastest. Speed 8 takes three times as long, for 12% fewer bytes */
    MATRIX_LEVEL = 10, /* fine detail is quantized a little more, as in JPEG. 15 would be flat */
    /* Quantizers. Up to the second, no detail is given up to the matrix or to the filter CDEF. */
    LOSSLESS = 0,
    NEARLY_EXACT = 4,
};

bool avif_can_encode(void)
{
    return true;
}

struct encode_needs avif_encode_needs(const struct layout *layout, struct encode_options options,
                                      size_t profile_size)
{
    /* libaom pads each plane. Noise takes 1.4 bytes a sample in the file, and 15 in memory. */
    const size_t pixels = ((size_t)layout->width + 128) * ((size_t)layout->height + 128);
    const size_t samples = options.full_chroma ? 3 * pixels : 3 * pixels / 2;
    const size_t alpha = format_has_alpha(layout->format) ? pixels : 0;
    return (struct encode_needs){
        .output = 2 * (samples + alpha) + profile_size + AVIF_MAX_BOXES_SIZE,
        .memory = 8 * MIB + 16 * samples,
    };
}

/* At these points, photographs of 640 pixels have on average just over the SSIM of our JPEG. */
static int quantizer_for(int quality)
{
    static const struct point {
        int quality, quantizer;
    } points[] = {{1, 63}, {10, 49}, {20, 40}, {50, 31}, {75, 24}, {85, 16}, {95, 5}, {100, 1}};
    const struct point *high = points + 1;
    while (high->quality < quality)
        high++;
    const struct point *low = high - 1;
    return high->quantizer + (low->quantizer - high->quantizer) * (high->quality - quality) /
                                 (high->quality - low->quality);
}

static bool start(aom_codec_ctx_t *codec, const aom_image_t *image, int quantizer)
{
    aom_codec_enc_cfg_t config;
    if (aom_codec_enc_config_default(aom_codec_av1_cx(), &config, AOM_USAGE_ALL_INTRA))
        return false;
    config.g_w = image->d_w;
    config.g_h = image->d_h;
    config.g_profile = image->x_chroma_shift ? 0 : 1;
    config.monochrome = image->monochrome;
    config.g_limit = 1; /* makes it a still picture, with the short header */
    config.g_threads = 1;
    config.rc_end_usage = AOM_Q;
    config.rc_min_quantizer = config.rc_max_quantizer = quantizer;
    return !aom_codec_enc_init(codec, aom_codec_av1_cx(), &config, 0) &&
           !aom_codec_control(codec, AOME_SET_CPUUSED, SPEED) &&
           !aom_codec_control(codec, AOME_SET_TUNING, AOM_TUNE_SSIM) &&
           !aom_codec_control(codec, AV1E_SET_ENABLE_CDEF, quantizer > NEARLY_EXACT) &&
           !aom_codec_control(codec, AV1E_SET_ENABLE_QM, quantizer > NEARLY_EXACT) &&
           !aom_codec_control(codec, AV1E_SET_QM_MIN, MATRIX_LEVEL) &&
           !aom_codec_control(codec, AV1E_SET_QM_MAX, MATRIX_LEVEL) &&
           !aom_codec_control(codec, AOME_SET_CQ_LEVEL, quantizer) &&
           !aom_codec_control(codec, AV1E_SET_LOSSLESS, quantizer == LOSSLESS) &&
           !aom_codec_control(codec, AV1E_SET_MATRIX_COEFFICIENTS, MATRIX_JPEG) &&
           !aom_codec_control(codec, AV1E_SET_COLOR_RANGE, AOM_CR_FULL_RANGE);
}

/* libaom's data begins with an empty OBU, which AVIF leaves out, and then the sequence header. */
static bool append_packet(struct encoding *e, const aom_codec_cx_pkt_t *packet,
                          struct coded_image *coded)
{
    enum { DELIMITER_SIZE = 2, OBU_HEADER_SIZE = 2 };
    if (!packet || packet->data.frame.sz - DELIMITER_SIZE > e->capacity - e->size)
        return false;
    const uint8_t *data = (const uint8_t *)packet->data.frame.buf + DELIMITER_SIZE;
    const uint32_t header = read_be16(data + OBU_HEADER_SIZE);
    coded->profile = (int)(header >> 13);
    coded->level = (int)(header >> 6 & 31);
    coded->size = packet->data.frame.sz - DELIMITER_SIZE;
    memcpy(e->out + e->size, data, coded->size);
    e->size += coded->size;
    return true;
}

static bool append_image(struct encoding *e, struct coded_image *coded, int quantizer,
                         void (*fill)(aom_image_t *, const struct view *), struct error *err)
{
    aom_image_t image;
    if (!aom_img_alloc(&image, coded->is_subsampled ? AOM_IMG_FMT_I420 : AOM_IMG_FMT_I444,
                       e->view.layout.width, e->view.layout.height, 16))
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    image.monochrome = coded->is_gray;
    fill(&image, &e->view);

    aom_codec_ctx_t codec = {0};
    aom_codec_iter_t packets = NULL;
    const bool ok =
        (start(&codec, &image, quantizer) && !aom_codec_encode(&codec, &image, 0, 1, 0) &&
         append_packet(e, aom_codec_get_cx_data(&codec, &packets), coded)) ||
        FAIL(err, STATUS_INTERNAL, "libaom failed to encode the picture");
    aom_codec_destroy(&codec);
    aom_img_free(&image);
    return ok;
}

bool avif_encode(struct encoding *e, struct error *err)
{
    const struct layout *layout = &e->view.layout;
    const bool gray = format_is_gray(layout->format), alpha = format_has_alpha(layout->format);
    struct avif_file file = {
        .width = layout->width,
        .height = layout->height,
        .profile = e->profile,
        .image_count = 1 + alpha,
        .images = {{.is_gray = gray, .is_subsampled = gray || !e->options.full_chroma},
                   {.is_gray = true, .is_subsampled = true}},
    };
    e->size = avif_write_boxes(&file, e->out);

    e->library = "libaom";
    heap_guard_begin(SIZE_MAX);
    bool ok = append_image(e, &file.images[0], quantizer_for(e->options.quality),
                           planes_from_colors, err);
    if (ok && alpha && !is_cancelled(e->cancelled))
        ok = append_image(e, &file.images[1], LOSSLESS, planes_from_alpha, err);
    avif_write_boxes(&file, e->out);
    return heap_guard_end() == HEAP_SUFFICED ? ok : FAIL(err, STATUS_INTERNAL, "out of memory");
}
