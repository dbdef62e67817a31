#include "image/plan_resize.h"

#include <inttypes.h>

/* The decoded samples that cover the region along one stored axis. */
struct input_range {
    int first, count;
    double begin, end; /* where the region lies within those samples, after any mirroring */
    double factor;     /* stored pixels for each sample */
};

/* `start` and `length` are in stored pixels, of which each decoded sample covers `factor`. */
static struct input_range input_range(int start, int length, int factor, bool mirror)
{
    const int first = start / factor, count = DIV_UP(start + length, factor) - first;
    const double begin = (double)start / factor - first, end = begin + (double)length / factor;
    return (struct input_range){first, count, mirror ? count - end : begin,
                                mirror ? count - begin : end, factor};
}

static struct sampling make_sampling(const struct params *params, const struct geometry *g,
                                     const struct extent *extent, const struct input_range *inputs,
                                     int output_factor)
{
    const double outside = (extent->before + extent->after) / inputs->factor;
    const double length = inputs->end - inputs->begin + outside;
    struct sampling s = {
        .filter = params->filter,
        .antialias = params->antialias,
        .enlarging = g->x.scaled > g->x.source || g->y.scaled > g->y.source,
        .inputs = inputs->count,
        .begin = inputs->begin,
        .end = inputs->end,
        .origin = inputs->begin - extent->before / inputs->factor,
        .length = length,
        .ratio = length / (double)extent->scaled,
        .scaled = extent->scaled,
        .cut = extent->cut,
        .outputs = DIV_UP(extent->kept, output_factor),
    };
    /* A chroma sample covers a pair of pixels, counted from the first one that is not cut off. */
    if (output_factor > 1) {
        s.origin += (double)s.cut * s.ratio;
        s.ratio *= output_factor;
        s.scaled = s.outputs;
        s.cut = 0;
    }
    return s;
}

/* With alpha, OpenCV is given wide samples, and then does not use its 8-bit arithmetic. */
static bool is_bilinear(const struct step *step, const struct params *params)
{
    return params->filter == FILTER_LINEAR && !params->antialias && step->channels < 4 &&
           !step->is_deep;
}

void resize_init(struct step *step, const struct plan *plan, const struct geometry *g,
                 struct subsampling subsampling)
{
    const struct rect r = g->region;
    const struct input_range x = input_range(r.x, r.width, subsampling.source_x, g->turn.mirror_x);
    const struct input_range y = input_range(r.y, r.height, subsampling.source_y, g->turn.mirror_y);
    const struct sampling horizontal =
        make_sampling(plan->params, g, &g->x, g->turn.transpose ? &y : &x, subsampling.output);
    const struct sampling vertical =
        make_sampling(plan->params, g, &g->y, g->turn.transpose ? &x : &y, subsampling.output);

    step->source.region = (struct rect){x.first, y.first, x.count, y.count};
    step->source.turn = g->turn;
    step->kind = is_bilinear(step, plan->params) ? STEP_BILINEAR : STEP_RESIZE;
    if (!g->x.kept || !g->y.kept)
        return; /* the picture and both axes stay empty, so the step only pads */

    step->target.picture = (struct rect){g->x.pad, g->y.pad, horizontal.outputs, vertical.outputs};
    step->resize.x.sampling = horizontal;
    step->resize.y.sampling = vertical;
    step->resize.x.sampling.is_deep = step->resize.y.sampling.is_deep = step->is_deep;
    if (step->kind == STEP_BILINEAR) {
        step->resize.x.sampling.ratio = opencv_ratio(&horizontal);
        step->resize.y.sampling.ratio = opencv_ratio(&vertical);
    }
}

void resize_reserve_taps(struct plan *plan)
{
    const struct axis *latest[512] = {0}; /* by their number of inputs */
    for (struct step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        struct axis *const axes[] = {&step->resize.x, &step->resize.y};
        for (int i = 0; i < 2 && step->kind == STEP_RESIZE && axes[i]->sampling.outputs; i++) {
            const struct sampling *sampling = &axes[i]->sampling;
            const struct axis **other = &latest[sampling->inputs % COUNT_OF(latest)];
            *axes[i] = *other && sampling_equal(&(*other)->sampling, sampling)
                           ? **other
                           : axis_make(sampling, &plan->table_size);
            *other = axes[i];
        }
    }
}

/* The steps are all wide or all not, so that the GPU runs a stack with one set of kernels. */
void resize_choose_precision(struct plan *plan)
{
    struct step *const end = plan->steps + plan->step_count;
    bool only_copies = true;
    for (const struct step *step = plan->steps; step < end; step++)
        only_copies &= axis_is_copy(&step->resize.x) && axis_is_copy(&step->resize.y);

    const bool blends = !only_copies && plan->params->filter != FILTER_NEAREST;
    for (struct step *step = plan->steps; step < end; step++)
        step->resize.wide = blends && (step->channels == 4 || !plan->params->antialias);
}

bool resize_reserve(struct step *step, struct plan *plan, uint64_t max_pixels, struct error *err)
{
    struct resize *resize = &step->resize;
    const struct rect *region = &step->source.region;
    const int width = resize->x.sampling.outputs, height = resize->y.end - resize->y.first;

    /* A small source and result can have a huge intermediate: 1x65000 to 65000x1, for example. */
    if ((uint64_t)width * height > 2 * max_pixels)
        return FAIL(err, STATUS_TOO_MANY_PIXELS,
                    "this stretch passes through %dx%d, which is over twice the limit of "
                    "%" PRIu64 " pixels (--max-pixels)",
                    width, height, max_pixels);
    plan->filtered_pixels +=
        MAX((uint64_t)width * height, (uint64_t)region->width * region->height);
    resize->intermediate = plan->intermediate_size;
    plan->intermediate_size += resize_intermediate_size(resize, step->channels);
    return true;
}
