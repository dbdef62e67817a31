/*
 * libwebp encodes the pixels, and this file writes the container around them: VP8X if it is needed,
 * the profile, a lossy picture's alpha, and the frame.
 */
#include "codec/webp/encode.h"

#include <webp/encode.h>

#include "base/bytes.h"
#include "base/heap.h"
#include "codec/webp/container.h"

enum {
    /* Method 2 is twice as fast as the default, 4, for 4% more bytes. Method 1 adds another 20%. */
    METHOD = 2,
    LOSSLESS_EFFORT = 75, /* cwebp's default. At 25, a screenshot can be five times as large */
    /*
     * VP8 allows 512 KiB for all the blocks' modes, and 16 MiB for each partition of coefficients.
     * Above this many pixels, configure() asks for more partitions and for cheaper modes.
     */
    MANY_PIXELS = 8000000,
    ALPHA_EFFORT = 8 * METHOD, /* what libwebp itself gives a lossy picture's alpha */
    VP8L_HEADER_SIZE = 5,
    EXTENDED_HEADER_SIZE = RIFF_HEADER_SIZE + CHUNK_HEADER_SIZE + VP8X_SIZE,
};

struct encode_needs webp_encode_needs(const struct layout *layout, struct encode_options options,
                                      size_t profile_size)
{
    /* Noise at quality 100 takes about 3.1 bytes a pixel, and alpha adds at most 1. */
    const size_t pixels =
        ROUND_UP((size_t)layout->width, 16) * ROUND_UP((size_t)layout->height, 16);
    const bool lossless = options.lossless || format_has_alpha(layout->format);

    /* libwebp holds the YUV planes and the whole file. Alpha goes through its lossless encoder. */
    return (struct encode_needs){
        .output = pixels * (lossless ? 5 : 4) + profile_size + 4 * KIB,
        .memory = (options.lossless ? 16 * MIB : MIB) + pixels * (lossless ? 40 : 8),
    };
}

/* Appends to the result what libwebp writes, but for its first `unwanted` bytes. */
struct writer {
    struct encoding *encoding;
    size_t unwanted;
};

static int on_write(const uint8_t *from, size_t size, const WebPPicture *picture)
{
    struct writer *w = picture->custom_ptr;
    struct encoding *e = w->encoding;
    const size_t skipped = MIN(size, w->unwanted), kept = size - skipped;
    w->unwanted -= skipped;
    if (kept >= e->capacity - e->size) /* leaves room for a byte of padding */
        return 0;
    if (kept)
        memcpy(e->out + e->size, from + skipped, kept);
    e->size += kept;
    return 1;
}

/* Returns 0 to make libwebp stop. */
static int on_progress(int percent, const WebPPicture *picture)
{
    (void)percent;
    const struct writer *w = picture->custom_ptr;
    return !is_cancelled(w->encoding->cancelled);
}

/* WebP has no grey mode, so this writes limited-range luma with neutral chroma. */
static bool import_gray(WebPPicture *picture, const struct view *view)
{
    const int channels = format_channels(view->layout.format);
    picture->colorspace = channels == 2 ? WEBP_YUV420A : WEBP_YUV420;
    if (!WebPPictureAlloc(picture))
        return false;
    for (int y = 0; y < picture->height; y++) {
        const uint8_t *from = view_row(view, 0, y);
        uint8_t *luma = picture->y + (size_t)y * picture->y_stride;
        for (int x = 0; x < picture->width; x++)
            luma[x] = (uint8_t)(16 + (from[x * channels] * 219 + 127) / 255);
        for (int x = 0; channels == 2 && x < picture->width; x++)
            picture->a[(size_t)y * picture->a_stride + x] = from[2 * x + 1];
    }
    const size_t chroma_size = (size_t)picture->uv_stride * DIV_UP(picture->height, 2);
    memset(picture->u, 128, chroma_size);
    memset(picture->v, 128, chroma_size);
    return true;
}

/* For the lossless encoder, which takes only ARGB. */
static bool import_gray_as_argb(WebPPicture *picture, const struct view *view)
{
    const int channels = format_channels(view->layout.format);
    if (!WebPPictureAlloc(picture))
        return false;
    for (int y = 0; y < picture->height; y++) {
        const uint8_t *from = view_row(view, 0, y);
        uint32_t *to = picture->argb + (size_t)y * picture->argb_stride;
        for (int x = 0; x < picture->width; x++, from += channels)
            to[x] = (channels == 2 ? from[1] : 255U) << 24 | from[0] * 0x010101U;
    }
    return true;
}

static bool import(WebPPicture *picture, const struct view *view)
{
    const uint8_t *pixels = view_row(view, 0, 0);
    const int pitch = (int)view->layout.planes[0].pitch;
    picture->width = view->layout.width;
    picture->height = view->layout.height;
    if (format_is_gray(view->layout.format))
        return (picture->use_argb ? import_gray_as_argb : import_gray)(picture, view);
    return format_has_alpha(view->layout.format) ? WebPPictureImportRGBA(picture, pixels, pitch)
                                                 : WebPPictureImportRGB(picture, pixels, pitch);
}

static uint8_t *put_le(uint8_t *to, size_t value, int size)
{
    for (int i = 0; i < size; i++)
        *to++ = (uint8_t)(value >> 8 * i);
    return to;
}

static uint8_t *put_chunk_header(uint8_t *to, const char name[4], size_t size)
{
    memcpy(to, name, 4);
    return put_le(to + 4, size, 4);
}

/* Gives its header and its padding to the chunk that runs from `start` to the result's end. */
static void finish_chunk(struct encoding *e, const char name[4], size_t start)
{
    put_chunk_header(e->out + start, name, e->size - start - CHUNK_HEADER_SIZE);
    if (e->size % 2)
        e->out[e->size++] = 0;
}

static void append_extended_header(struct encoding *e, bool alpha)
{
    uint8_t *p = put_chunk_header(e->out + e->size, "VP8X", VP8X_SIZE);
    p = put_le(p, (e->profile.size ? VP8X_PROFILE : 0) | (alpha ? VP8X_ALPHA : 0), 4);
    p = put_le(p, e->view.layout.width - 1, 3);
    put_le(p, e->view.layout.height - 1, 3);
    e->size = EXTENDED_HEADER_SIZE;
    if (!e->profile.size)
        return;
    memcpy(e->out + e->size + CHUNK_HEADER_SIZE, e->profile.data, e->profile.size);
    e->size += CHUNK_HEADER_SIZE + e->profile.size;
    finish_chunk(e, "ICCP", EXTENDED_HEADER_SIZE);
}

static bool append_encoded(struct encoding *e, const WebPConfig *config, WebPPicture *picture,
                           size_t unwanted, struct error *err)
{
    struct writer writer = {e, unwanted};
    picture->writer = on_write;
    picture->progress_hook = on_progress;
    picture->custom_ptr = &writer;
    const bool ok = WebPEncode(config, picture);
    const WebPEncodingError code = picture->error_code;
    picture->custom_ptr = NULL;
    if (code == VP8_ENC_ERROR_PARTITION0_OVERFLOW || code == VP8_ENC_ERROR_PARTITION_OVERFLOW)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "format webp cannot hold this much detail: lower the size or the quality");
    return ok || FAIL(err, STATUS_INTERNAL, "libwebp failed with error %d", code);
}

/*
 * Moves a lossy picture's alpha into an ALPH chunk. libwebp would do the same, but cannot be
 * stopped meanwhile. The chunk is a byte that names the method, and then a lossless picture without
 * its header, whose green is the alpha.
 */
static bool append_alpha(struct encoding *e, WebPConfig config, WebPPicture *picture,
                         struct error *err)
{
    enum { LOSSLESS_UNFILTERED = 1 };
    WebPPicture green = {.use_argb = true, .width = picture->width, .height = picture->height};
    if (!WebPPictureAlloc(&green))
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    for (size_t y = 0; y < (size_t)green.height; y++)
        for (size_t x = 0; x < (size_t)green.width; x++)
            green.argb[y * green.argb_stride + x] = picture->a[y * picture->a_stride + x] << 8;
    WebPCleanupTransparentArea(picture);
    picture->a = NULL;
    picture->colorspace = WEBP_YUV420;

    const size_t start = e->size;
    e->size += CHUNK_HEADER_SIZE;
    e->out[e->size++] = LOSSLESS_UNFILTERED;
    config.lossless = config.exact = true;
    config.quality = ALPHA_EFFORT;
    const bool ok = append_encoded(e, &config, &green,
                                   RIFF_HEADER_SIZE + CHUNK_HEADER_SIZE + VP8L_HEADER_SIZE, err);
    WebPPictureFree(&green);
    if (ok)
        finish_chunk(e, "ALPH", start);
    return ok;
}

static void configure(WebPConfig *config, const struct encoding *e)
{
    config->lossless = e->options.lossless;
    config->exact = e->options.lossless; /* keeps the colours of transparent pixels too */
    config->quality = (float)(e->options.lossless ? LOSSLESS_EFFORT : e->options.quality);
    config->method = METHOD;
    if (e->view.layout.width * e->view.layout.height > MANY_PIXELS) {
        config->partitions = 3; /* as a power of 2, so 8 */
        config->partition_limit = 100;
    }
}

static bool write_file(struct encoding *e, const WebPConfig *config, WebPPicture *picture,
                       struct error *err)
{
    const bool alpha = WebPPictureHasTransparency(picture);
    const bool has_alpha_chunk = alpha && !config->lossless;
    e->size = RIFF_HEADER_SIZE;
    if (has_alpha_chunk || e->profile.size)
        append_extended_header(e, alpha);
    if ((has_alpha_chunk && !append_alpha(e, *config, picture, err)) ||
        !append_encoded(e, config, picture, RIFF_HEADER_SIZE, err))
        return false;
    memcpy(put_chunk_header(e->out, "RIFF", e->size - CHUNK_HEADER_SIZE), "WEBP", 4);
    return true;
}

bool webp_encode(struct encoding *encoding, struct error *err)
{
    WebPConfig config;
    WebPPicture picture;
    if (!WebPConfigInit(&config) || !WebPPictureInit(&picture))
        return FAIL(err, STATUS_INTERNAL, "libwebp's version differs from its headers'");
    configure(&config, encoding);
    picture.use_argb = config.lossless;
    heap_guard_begin(SIZE_MAX); /* the lossless encoder overlooks some failed allocations */
    const bool ok = import(&picture, &encoding->view) ? write_file(encoding, &config, &picture, err)
                                                      : FAIL(err, STATUS_INTERNAL, "out of memory");
    WebPPictureFree(&picture);
    return heap_guard_end() == HEAP_SUFFICED ? ok : FAIL(err, STATUS_INTERNAL, "out of memory");
}
