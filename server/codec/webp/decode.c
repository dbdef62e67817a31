#include "codec/webp/decode.h"

#include <math.h>
#include <webp/decode.h>

#include "base/bytes.h"
#include "codec/checks.h"
#include "codec/exif.h"
#include "codec/fill.h"
#include "codec/profile.h"
#include "codec/webp/container.h"
#include "codec/webp/quantizer.h"
#include "image/ycbcr.h"

enum { ANMF_HEADER_SIZE = 16, FORMAT_LOSSLESS = 2 };

/* libwebp's quality 60 and above. The edges of coarser blocks would show even when reduced. */
enum { FINE_QUANTIZER = 45 };

/* The chunks that matter, as found in the file. */
struct container {
    struct bytes canvas, profile, exif; /* the bodies of VP8X, ICCP and EXIF */

    /* The first frame: from its ALPH chunk, if it has one, to the end of its VP8 or VP8L chunk. */
    struct bytes frame;
    bool has_pixels, is_truncated;
    unsigned animation_frames; /* 0 in a still picture */
    uint32_t left, top;        /* of the frame on the canvas */
    WebPBitstreamFeatures features;
};

static uint32_t read_le24(const uint8_t *p)
{
    return (uint32_t)p[2] << 16 | read_le16(p);
}

/* Gives the next chunk, header included. Of a truncated chunk, it gives the part that exists. */
static bool next_chunk(struct bytes *rest, struct bytes *chunk)
{
    if (rest->size < CHUNK_HEADER_SIZE)
        return false;
    const uint64_t size = CHUNK_HEADER_SIZE + (uint64_t)read_le32(rest->data + 4);
    *chunk = (struct bytes){rest->data, MIN(size, rest->size)};
    *rest = bytes_after(*rest, MIN(ROUND_UP(size, 2), rest->size));
    return true;
}

static void read_frame_chunk(struct container *c, struct bytes chunk)
{
    if (c->has_pixels)
        return;
    if (BYTES_HAVE(chunk, 0, "ALPH"))
        c->frame.data = chunk.data;
    if (!BYTES_HAVE(chunk, 0, "VP8 ") && !BYTES_HAVE(chunk, 0, "VP8L"))
        return;
    if (!c->frame.data)
        c->frame.data = chunk.data;
    c->frame.size = chunk.data + chunk.size - c->frame.data;
    c->has_pixels = true;
    c->is_truncated = chunk.size - CHUNK_HEADER_SIZE < read_le32(chunk.data + 4);
}

static void read_animation_frame(struct container *c, struct bytes body)
{
    if (c->animation_frames++ || c->frame.data)
        return;
    c->left = 2 * read_le24(body.data);
    c->top = 2 * read_le24(body.data + 3);
    for (struct bytes rest = bytes_after(body, ANMF_HEADER_SIZE), chunk; next_chunk(&rest, &chunk);)
        read_frame_chunk(c, chunk);
}

static bool report_failure(VP8StatusCode status, struct error *err)
{
    if (status == VP8_STATUS_NOT_ENOUGH_DATA || status == VP8_STATUS_SUSPENDED)
        return codec_truncated("WebP", err);
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return FAIL(err, STATUS_INTERNAL, "out of memory");
    return FAIL(err, STATUS_BAD_IMAGE, "the WebP is damaged: its pixel data is invalid or missing");
}

static bool read_container(struct bytes file, struct container *c, struct error *err)
{
    *c = (struct container){0};
    for (struct bytes rest = bytes_after(file, RIFF_HEADER_SIZE), chunk;
         next_chunk(&rest, &chunk);) {
        const struct bytes body = bytes_after(chunk, CHUNK_HEADER_SIZE);
        if (BYTES_HAVE(chunk, 0, "VP8X") && body.size >= VP8X_SIZE && !c->frame.data)
            c->canvas = body;
        else if (BYTES_HAVE(chunk, 0, "ICCP"))
            c->profile = body;
        else if (BYTES_HAVE(chunk, 0, "EXIF"))
            c->exif = body;
        else if (BYTES_HAVE(chunk, 0, "ANMF") && body.size >= ANMF_HEADER_SIZE)
            read_animation_frame(c, body);
        else
            read_frame_chunk(c, chunk);
    }
    if (!c->has_pixels)
        return codec_truncated("WebP", err);
    const VP8StatusCode status = WebPGetFeatures(c->frame.data, c->frame.size, &c->features);
    return status == VP8_STATUS_OK ||
           report_failure(c->is_truncated ? VP8_STATUS_NOT_ENOUGH_DATA : status, err);
}

static bool frame_fills_canvas(const struct container *c, const struct source *source)
{
    return c->features.width == source->width && c->features.height == source->height;
}

static size_t frame_pixels(const struct container *c)
{
    return (size_t)c->features.width * c->features.height;
}

bool webp_probe(struct bytes file, struct source *source, struct error *err)
{
    struct container c;
    if (!read_container(file, &c, err))
        return false;
    const uint8_t *canvas = c.canvas.data;
    if (!codec_set_size(source, canvas ? read_le24(canvas + 4) + 1 : (uint32_t)c.features.width,
                        canvas ? read_le24(canvas + 7) + 1 : (uint32_t)c.features.height, err))
        return false;

    const bool alpha = c.features.has_alpha || (canvas && canvas[0] & VP8X_ALPHA) ||
                       !frame_fills_canvas(&c, source);
    source->pixels = alpha ? PIXEL_RGBA : PIXEL_RGB;
    source->orientation = exif_orientation(c.exif);
    source->prefers_lossless = c.features.format == FORMAT_LOSSLESS;
    source->has_more_frames = c.animation_frames > 1;
    profile_attach(source, c.profile, PROFILE_RGB);
    if (c.features.format != FORMAT_LOSSLESS && !alpha) {
        source->chroma_x = source->chroma_y = 2;
        source->can_skip_deblocking =
            BYTES_HAVE(c.frame, 0, "VP8 ") &&
            vp8_coarsest_quantizer(bytes_after(c.frame, CHUNK_HEADER_SIZE)) <= FINE_QUANTIZER;
    }

    /* libwebp unpacks lossless data whole, at 4 bytes a pixel. Alpha is always lossless. */
    const bool lossless = c.features.format == FORMAT_LOSSLESS || c.features.has_alpha;
    source->decode_memory =
        MIB + (size_t)c.features.width * 256 + (lossless ? frame_pixels(&c) * 6 : 0);
    return true;
}

/* This is not part of the probe, so that a huge canvas is reported as too large, not as damaged. */
static bool check_frame(const struct container *c, const struct source *source, struct error *err)
{
    const bool within = c->left + c->features.width <= (uint32_t)source->width &&
                        c->top + c->features.height <= (uint32_t)source->height;
    if (c->is_truncated)
        return codec_truncated("WebP", err);
    if (!within || (!c->animation_frames && !frame_fills_canvas(c, source)))
        return FAIL(err, STATUS_BAD_IMAGE,
                    "the WebP is damaged: its %dx%d frame does not fit its %dx%d canvas",
                    c->features.width, c->features.height, source->width, source->height);
    return true;
}

/* Stretches a plane of video levels, `span` of them, to a JPEG's 255. Level 128 becomes `middle`.
 */
static void stretch_plane(const struct view *view, int index, double span, double middle)
{
    const struct plane plane = view->layout.planes[index];
    const int16_t factors[4] = {(int16_t)lround(256 * FINE_WHITE / span), 0, 0,
                                (int16_t)lround(middle * (1 << FINE_BITS))};
    for (size_t y = 0; y < plane.rows; y++) {
        uint8_t *row = view_row(view, index, y);
        for (size_t x = 0; x < plane.row_bytes; x++)
            row[x] = fine_to_8_bits(ycbcr_mix(factors, sample_centered(row[x], 256), 0, 0));
    }
}

/* A lossy frame's own Y, Cb and Cr. Their matrix and their chroma's position are a JPEG's. */
static VP8StatusCode decode_planes(const struct container *c, WebPDecoderConfig *config,
                                   const struct view *view)
{
    const struct plane *p = view->layout.planes;
    config->output.colorspace = MODE_YUV;
    config->output.u.YUVA = (WebPYUVABuffer){
        .y = view_row(view, 0, 0),
        .u = view_row(view, 1, 0),
        .v = view_row(view, 2, 0),
        .y_stride = (int)p[0].pitch,
        .u_stride = (int)p[1].pitch,
        .v_stride = (int)p[2].pitch,
        .y_size = p[0].pitch * p[0].rows,
        .u_size = p[1].pitch * p[1].rows,
        .v_size = p[2].pitch * p[2].rows,
    };
    const VP8StatusCode status = WebPDecode(c->frame.data, c->frame.size, config);
    if (status == VP8_STATUS_OK) {
        stretch_plane(view, 0, 219, (128 - 16) * 255.0 / 219);
        stretch_plane(view, 1, 224, 128);
        stretch_plane(view, 2, 224, 128);
    }
    return status;
}

static VP8StatusCode decode_pixels(const struct container *c, WebPDecoderConfig *config,
                                   struct decoding *decoding)
{
    const struct view *view = &decoding->view;
    const struct plane *plane = &view->layout.planes[0];
    const int channels = format_channels(view->layout.format);
    uint8_t *corner = view_row(view, 0, c->top) + c->left * channels;
    config->output.colorspace = channels == 4 ? MODE_RGBA : MODE_RGB;
    config->output.u.RGBA =
        (WebPRGBABuffer){corner, (int)plane->pitch, view->data + plane_end(plane) - corner};

    /* libwebp holds a lossless frame, or a lossy frame's alpha, in a buffer of its own first. */
    decoding->host_copied +=
        frame_pixels(c) *
        (c->features.format == FORMAT_LOSSLESS ? channels : c->features.has_alpha);
    const VP8StatusCode status = WebPDecode(c->frame.data, c->frame.size, config);

    /* An animation's background colour is only a hint; players start with transparency. */
    const struct rect frame = {(int)c->left, (int)c->top, c->features.width, c->features.height};
    if (status == VP8_STATUS_OK) /* or a damaged file would cost its whole canvas */
        pixels_fill_around(view, frame, (const uint8_t[4]){0});
    return status;
}

bool webp_decode(struct decoding *decoding, struct error *err)
{
    struct container c;
    WebPDecoderConfig config;
    if (!read_container(decoding->file, &c, err) || !check_frame(&c, decoding->source, err))
        return false;
    if (!WebPInitDecoderConfig(&config))
        return FAIL(err, STATUS_INTERNAL, "libwebp's version differs from its headers'");
    config.options.bypass_filtering = decoding->decode->skips_deblocking;
    config.output.is_external_memory = 1;
    const VP8StatusCode status = decoding->view.layout.format == PIXEL_YCBCR
                                     ? decode_planes(&c, &config, &decoding->view)
                                     : decode_pixels(&c, &config, decoding);
    return status == VP8_STATUS_OK || report_failure(status, err);
}
