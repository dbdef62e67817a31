#include "image/plan_steps.h"

#include <stdlib.h>

#include "image/colors.h"
#include "image/plan_demosaic.h"
#include "image/plan_resize.h"
#include "image/plan_warp.h"

/* A target of interleaved bytes or words that fills `layout`. Words keep their levels. */
static struct step_target plain_target(const struct layout *layout)
{
    const int size = format_describe(layout->format).bits / 8;
    return (struct step_target){
        .format = layout->format,
        .channels = format_channels(layout->format),
        .width = layout->width,
        .height = layout->height,
        .sample_size = size,
        .top = size == 2 ? UINT16_MAX : 0,
        .deep.white = UINT16_MAX,
        .offset = layout->planes[0].offset,
        .row_stride = layout->planes[0].pitch,
        .pixel_stride = (size_t)size * format_channels(layout->format),
        .channel_stride = size,
    };
}

/* The target of the first picture, in the request's dtype and layout. Reserves any float table. */
static struct step_target result_target(struct plan *plan)
{
    struct step_target t = plain_target(&plan->output);
    const bool is_deep_file = plan->output.format == PIXEL_GRAY16;
    const size_t sample = is_deep_file ? 2 : tensor_sample_size(plan->params->dtype);
    const bool planar = plan->params->layout == ORDER_CHW;
    t.sample_size = (int)sample;
    t.pixel_stride = planar ? sample : sample * t.channels;
    t.row_stride = t.pixel_stride * t.width;
    t.channel_stride = planar ? t.row_stride * t.height : sample;
    t.top = is_deep_file ? UINT16_MAX : plan->params->dtype == DTYPE_U16 ? plan->levels.white : 0;
    t.deep = (struct deep_scale){plan->levels.black, .white = plan->levels.white};
    tensor_statistics(plan->params, t.deep.mean, t.deep.std);
    if (sample > 1) {
        t.float_table = plan->table_size;
        plan->table_size += sizeof(uint32_t) * 256 * t.channels;
    }
    return t;
}

/* A warp or a lens `blends` the source with the background, whose colour and alpha it may lack. */
static int choose_channels(const struct plan *plan, bool blends)
{
    const enum pixel_format from = plan->input.format;
    if (plan->is_deep)
        return 1;
    const bool alpha =
        format_has_alpha(from) || (blends && color_alpha(plan->params->background) < 255);
    if (alpha && format_has_alpha(plan->pixels))
        return 4;
    return format_channels(from) > 1 || (blends && !format_is_gray(plan->pixels)) ? 3 : 1;
}

/* One step for each of a JPEG's planes. The result's chroma is always 4:2:0. */
static void add_plane_steps(struct plan *plan, const struct shortcuts *s)
{
    const struct subsampling luma = {s->shrink, s->shrink, 1};
    const struct subsampling chroma = {s->shrink * s->chroma_x, s->shrink * s->chroma_y, 2};
    for (int i = 0; i < 3; i++) {
        const struct layout output = layout_plane(&plan->output, i);
        plan->steps[i] = (struct step){
            .channels = 1,
            .source.layout = layout_plane(&plan->input, i),
            .target = plain_target(&output),
        };
        resize_init(&plan->steps[i], plan, &plan->geometry, i ? chroma : luma);
    }
}

static bool add_resizes(struct plan *plan, const struct source *source, const struct shortcuts *s,
                        struct error *err)
{
    for (unsigned i = 0; i < plan->step_count; i++) {
        struct geometry g;
        if (!geometry_make(&g, plan->params, source, i, err))
            return false;
        resize_init(&plan->steps[i], plan, &g, (struct subsampling){s->shrink, s->shrink, 1});
    }
    resize_choose_precision(plan);
    return true;
}

static bool add_warps(struct plan *plan, const struct source *source, struct error *err)
{
    for (unsigned i = 0; i < plan->step_count; i++)
        if (!warp_init(&plan->steps[i], plan, source, i, err))
            return false;
    return true;
}

/* One step for each crop or warp, or one for the whole image. Their targets follow each other. */
static bool add_picture_steps(struct plan *plan, const struct source *source,
                              const struct shortcuts *s, struct error *err)
{
    const size_t picture_size = (plan->output.size - plan_output_begin(plan)) / plan->step_count;
    const struct step common = {
        .channels = s->luma ? 1 : choose_channels(plan, plan->params->warp.count),
        .is_deep = plan->is_deep,
        .colors = colors_make(plan->params),
        .source.layout = plan->input,
        .target = result_target(plan),
    };

    for (unsigned i = 0; i < plan->step_count; i++) {
        plan->steps[i] = common;
        plan->steps[i].target.offset += i * picture_size;
    }
    return plan->params->warp.count ? add_warps(plan, source, err)
                                    : add_resizes(plan, source, s, err);
}

/* Extends the plan's source range to the rows that one step reads. */
static void include_source_rows(struct plan *plan, const struct step *step)
{
    const struct step_source *source = &step->source;
    for (int i = 0; i < step_planes(step); i++) {
        const struct plane *plane = &source->layout.planes[i];
        const int shift = format_cell(source->layout.format, i).y_shift;
        const size_t top = source->region.y >> shift;
        const size_t last = (source->region.y + source->region.height - 1) >> shift;
        plan->source_begin = MIN(plan->source_begin, plane->offset + top * plane->pitch);
        plan->source_end =
            MAX(plan->source_end, plane->offset + last * plane->pitch + plane->row_bytes);
    }
}

/* Adds a step's working memory and its cost to the plan's totals. */
static bool reserve(struct step *step, struct plan *plan, uint64_t max_pixels, struct error *err)
{
    switch (step->kind) {
    case STEP_RESIZE:
        return resize_reserve(step, plan, max_pixels, err);
    case STEP_BILINEAR:
    case STEP_WARP:
    case STEP_LENS:
    case STEP_DEMOSAIC:
    case STEP_TO_YUV:
        plan->filtered_pixels += (uint64_t)step->source.region.width * step->source.region.height;
        return true;
    }
    abort();
}

/* A plan while its passes are added. The latest is always in `plan` itself. */
struct passes {
    struct plan *plan;
    struct source source; /* of the next pass; only its size and its orientation count */
    uint64_t max_pixels;
    struct error *err;
};

/* Starts a pass of `count` zeroed steps. Any pass before it moves to plan->previous. */
static bool begin_pass(struct passes *p, unsigned count, struct layout output)
{
    struct plan *plan = p->plan;
    if (plan->steps) {
        struct plan *previous = malloc(sizeof *previous);
        if (!previous)
            return FAIL(p->err, STATUS_INTERNAL, "out of memory");
        *previous = *plan;
        previous->pixels = plan->output.format;
        previous->pixel_count =
            plan->step_count * (uint64_t)plan->output.width * plan->output.height;
        plan->previous = previous;
    }
    plan->input = plan->previous ? plan->output : plan->decode.layout;
    plan->output = output;
    plan->step_count = count;
    plan->table_size = ROUND_UP(count * sizeof *plan->steps, 16);
    plan->source_begin = SIZE_MAX;
    plan->source_end = plan->filtered_pixels = plan->intermediate_size = 0;
    plan->steps = calloc(count, sizeof *plan->steps);
    return plan->steps || FAIL(p->err, STATUS_INTERNAL, "out of memory");
}

static bool end_pass(struct passes *p)
{
    struct plan *plan = p->plan;
    resize_reserve_taps(plan);
    for (unsigned i = 0; i < plan->step_count; i++) {
        if (!reserve(&plan->steps[i], plan, p->max_pixels, p->err))
            return false;
        include_source_rows(plan, &plan->steps[i]);
    }
    return true;
}

/* Starts a pass of one step, which turns its whole input into pixels of the step's channels. */
static struct step *begin_whole_pass(struct passes *p, struct point size, int channels)
{
    struct plan *plan = p->plan;
    const enum pixel_format format = plan->is_deep   ? PIXEL_GRAY16
                                     : channels == 1 ? PIXEL_GRAY
                                     : channels == 3 ? PIXEL_RGB
                                                     : PIXEL_RGBA;
    if (!begin_pass(p, 1, layout_tight(format, size.x, size.y, 0)))
        return NULL;
    *plan->steps = (struct step){
        .channels = channels,
        .is_deep = plan->is_deep,
        .colors = colors_make(plan->params),
        .source = {plan->input, .region = {0, 0, plan->input.width, plan->input.height}},
        .target = plain_target(&plan->output),
    };
    plan->steps->target.picture = (struct rect){0, 0, size.x, size.y};
    return plan->steps;
}

static bool add_demosaic(struct passes *p)
{
    struct step *step = begin_whole_pass(p, (struct point){p->source.width, p->source.height}, 3);
    if (step)
        demosaic_init(step, p->plan);
    return step && end_pass(p);
}

/* It also turns the source upright. */
static bool add_lens(struct passes *p)
{
    const struct turn orient = geometry_orientation(p->plan->params, &p->source);
    const struct point size = turned_size(orient, p->source.width, p->source.height);
    struct step *step = begin_whole_pass(p, size, choose_channels(p->plan, true));
    if (step)
        lens_init(step, p->plan, &p->source);
    p->source = (struct source){.width = size.x, .height = size.y, .orientation = 1};
    return step && end_pass(p);
}

static bool add_pictures(struct passes *p, const struct shortcuts *s, struct layout output)
{
    if (!begin_pass(p, s->planes ? 3 : params_pictures(p->plan->params), output))
        return false;
    if (s->planes)
        add_plane_steps(p->plan, s);
    else if (!add_picture_steps(p->plan, &p->source, s, p->err))
        return false;
    return end_pass(p);
}

/* RGB pictures of the result's size, one below the other. */
static struct layout stacked_rgb(const struct plan *plan)
{
    const struct geometry *g = &plan->geometry;
    return layout_tight(PIXEL_RGB, g->x.canvas, g->y.canvas * (int)params_pictures(plan->params),
                        0);
}

static bool add_yuv(struct passes *p, struct layout output)
{
    struct plan *plan = p->plan;
    if (!begin_pass(p, 1, output))
        return false;
    plan->input = stacked_rgb(plan);

    const struct plane *chroma = &output.planes[1];
    const int width = (int)chroma->row_bytes, rows = (int)(output.size / chroma->pitch);
    *plan->steps = (struct step){
        .kind = STEP_TO_YUV,
        .channels = 3,
        .source = {plan->input, .region = {0, 0, plan->input.width, plan->input.height}},
        .target = plain_target(
            &(struct layout){PIXEL_GRAY, width, rows, .planes = {{0, chroma->pitch, 0, 0}}}),
        .to_yuv = {colors_to_yuv(plan->params), output.height, output.format == PIXEL_I420},
    };
    plan->steps->target.picture = (struct rect){0, 0, width, rows};
    return end_pass(p);
}

bool plan_add_steps(struct plan *plan, const struct source *source,
                    const struct shortcuts *shortcuts, uint64_t max_pixels, struct error *err)
{
    struct passes p = {plan, *source, max_pixels, err};
    const struct layout result = plan->output;
    plan->input = plan->decode.layout;
    if ((format_is_bayer(source->pixels) && !add_demosaic(&p)) ||
        (plan->params->undistort && !add_lens(&p)))
        return false;
    if (!params_want_yuv(plan->params))
        return add_pictures(&p, shortcuts, result);

    struct layout rgb = layout_tight(PIXEL_RGB, result.width, result.height, 0);
    rgb.size = stacked_rgb(plan).size;
    return add_pictures(&p, shortcuts, rgb) && add_yuv(&p, result);
}
