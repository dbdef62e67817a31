#include "image/source.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "image/tensor.h"

static bool check_plane_counts(const struct params *params, struct error *err)
{
    const char *name = param_value_name(PARAM_SRC_FORMAT, params->src_format);
    const unsigned planes = format_planes(params->src_format);
    const unsigned strides = params->src_stride.count, offsets = params->src_offset.count;
    if (strides > 1 && strides != planes)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "src_stride needs one value, or one for each plane: %s has %u, got %u", name,
                    planes, strides);
    if (offsets && offsets != planes)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "src_offset needs one value for each plane: %s has %u, got %u", name, planes,
                    offsets);
    return true;
}

/*
 * Applies src_stride to one plane of a tight frame. A single value is V4L2's bytesperline: the luma
 * plane's stride. A chroma plane's is smaller by the subsampling, and doubled if it holds U and V.
 */
static bool set_pitch(struct layout *frame, unsigned index, const struct numbers *strides,
                      struct error *err)
{
    struct plane *plane = &frame->planes[index];
    const size_t first = frame->planes[0].pitch;
    if (index < strides->count) {
        plane->pitch = (size_t)strides->at[index];
    } else if (first > frame->planes[0].row_bytes) { /* else every plane stays tight */
        const int shift = format_describe(frame->format).x_shift;
        const size_t doubled = format_planes(frame->format) == 2 ? 2 * first : first;
        plane->pitch = doubled >> shift;
        if (plane->pitch << shift != doubled)
            return FAIL(err, STATUS_BAD_PARAMETER,
                        "src_stride is %zu, which cannot be halved for the chroma planes: give one "
                        "value for each plane",
                        first);
    }
    if (plane->pitch < plane->row_bytes)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "src_stride is %zu for plane %u, whose rows have %u bytes", plane->pitch, index,
                    plane->row_bytes);
    return true;
}

bool source_from_params(struct source *source, const struct params *params, struct error *err)
{
    const struct numbers *offsets = &params->src_offset;
    struct layout frame =
        layout_tight(params->src_format, params->src_width, params->src_height, 0);
    const unsigned planes = format_planes(frame.format);

    if (!check_plane_counts(params, err))
        return false;
    if (format_is_bayer(frame.format) && MIN(frame.width, frame.height) < 4)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "src_width and src_height must be at least 4 for a Bayer src_format, got %dx%d",
                    frame.width, frame.height);

    size_t next = 0;
    frame.size = 0;
    for (unsigned i = 0; i < planes; i++) {
        struct plane *plane = &frame.planes[i];
        plane->offset = offsets->count ? (size_t)offsets->at[i] : next;
        if (!set_pitch(&frame, i, &params->src_stride, err))
            return false;
        next = plane->offset + plane->pitch * plane->rows;
        frame.size = MAX(frame.size, plane_end(plane));
    }

    *source = (struct source){
        .format = param_value_name(PARAM_SRC_FORMAT, params->src_format),
        .preferred = FORMAT_JPEG,
        .width = frame.width,
        .height = frame.height,
        .pixels = frame.format,
        .orientation = 1,
        .bit_depth = format_describe(frame.format).bits,
        /* Our grey uses BT.601's weights, so a BT.709 frame's luma is not the same. */
        .can_give_luma = format_is_yuv(frame.format) && params->src_matrix == MATRIX_BT601,
        .levels.white =
            format_is_gray(frame.format) ? (1 << format_describe(frame.format).bits) - 1 : 0,
        .is_frame = true,
        .frame = frame,
    };
    return true;
}

bool source_check_size(const struct source *source, uint64_t max_pixels, struct error *err)
{
    const int width = source->width, height = source->height;
    if (width < 1 || height < 1)
        return FAIL(err, STATUS_BAD_IMAGE, "the %s header gives a size of %dx%d", source->format,
                    width, height);
    if ((uint64_t)width * height > max_pixels)
        return FAIL(err, STATUS_TOO_MANY_PIXELS,
                    "the image is %dx%d, which is over the limit of %" PRIu64
                    " pixels (--max-pixels)",
                    width, height, max_pixels);
    if (width > MAX_SIDE || height > MAX_SIDE)
        return FAIL(err, STATUS_TOO_MANY_PIXELS, "the image is %dx%d, and a side may be at most %d",
                    width, height, MAX_SIDE);
    return true;
}

/* Lists each src_format in which a frame of this width and height has exactly `length` bytes. */
static void list_formats_of_length(const struct source *source, uint64_t length, char *list,
                                   size_t size)
{
    for (const struct choice *c = param_describe(PARAM_SRC_FORMAT)->choices; c->name; c++) {
        const bool is_alias = strcmp(c->name, param_value_name(PARAM_SRC_FORMAT, c->value)) != 0;
        const size_t used = strlen(list);
        if (!is_alias && layout_tight(c->value, source->width, source->height, 0).size == length)
            snprintf(list + used, size - used, "%s%s", used ? ", " : "", c->name);
    }
}

bool source_check_length(const struct source *source, const struct params *params, uint64_t length,
                         struct error *err)
{
    const size_t needed = source->frame.size;
    if (length < needed + DIV_UP(needed, 2) || params->src_stride.count || params->src_offset.count)
        return true;

    char formats[96] = "";
    list_formats_of_length(source, length, formats, sizeof formats);
    return FAIL(err, STATUS_BAD_PARAMETER,
                "a %dx%d %s frame has %zu bytes, and the body has %" PRIu64
                ", which fits %s: check src_format, src_width and src_height, or give src_stride",
                source->width, source->height, source->format, needed, length,
                *formats ? formats : "no format");
}

bool source_check_params(const struct source *source, const struct params *params,
                         struct error *err)
{
    const bool gray = format_is_gray(source->pixels);
    if (params->palette == PALETTE_INDEX && !gray)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "palette=index needs a palette or grey, and this %s source is colour",
                    source->format);
    if (format_is_bayer(source->pixels))
        return true;
    if (params->src_gains.count || params->src_curve)
        return FAIL(err, STATUS_BAD_PARAMETER, "%s needs a Bayer src_format, and this source is %s",
                    params->src_curve ? "src_curve" : "src_gains", source->format);
    if (params_has(params, PARAM_SRC_WINDOW) && !(gray && source->bit_depth > 8))
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "src_window needs Bayer, or grey of over 8 bits, and this %s %s is %d-bit %s",
                    source->format, source->is_frame ? "frame" : "file", source->bit_depth,
                    gray ? "grey" : "colour");
    return true;
}

struct layout source_decoded_layout(const struct source *source, enum pixel_format format,
                                    int shrink)
{
    const int width = DIV_UP(source->width, shrink), height = DIV_UP(source->height, shrink);
    /* Leave room in front, so that decoded pixels can be sent as an .npy file without a copy. */
    struct layout layout = layout_tight(format, width, height, NPY_HEADER_SIZE);
    if (source->row_multiple) {
        struct plane *plane = &layout.planes[0];
        plane->pitch = ROUND_UP((size_t)width, source->row_multiple) * format_channels(format);
        layout.size = plane->offset + plane->pitch * plane->rows;
    }
    return layout;
}

void source_free(struct source *source)
{
    free(source->profile);
    free(source->matrix_profile);
    *source = (struct source){0};
}

bool decode_equal(const struct decode *a, const struct decode *b)
{
    return a->shrink == b->shrink && a->skips_deblocking == b->skips_deblocking &&
           a->to_srgb == b->to_srgb && a->as_indices == b->as_indices &&
           a->as_stored == b->as_stored && a->drops_alpha == b->drops_alpha &&
           a->background == b->background && a->window.low == b->window.low &&
           a->window.span == b->window.span && layout_equal(&a->layout, &b->layout);
}
