#include "image/shortcut.h"

enum {
    /*
     * The decoder shrinks only so far that the filter still reduces by this much. For example, 4000
     * pixels to 500 decodes at 1/4. With less, photographs fall under 42 dB of PSNR.
     */
    MIN_FILTER_REDUCTION = 2,
    /*
     * A result below this size is treated with more care: its colour changes at every pixel, and a
     * few of the source's blocks can dominate its error.
     */
    SMALL_RESULT_PIXELS = 96 * 96,
};

static bool is_exact(const struct plan *plan)
{
    const struct params *params = plan->params;
    if (params->warp.count || params->undistort || plan->is_deep || params->filter == FILTER_AREA ||
        params->filter == FILTER_NEAREST)
        return true;
    if (params_has(params, PARAM_EXACT))
        return params->exact;
    return !params->antialias || !result_format(plan->format)->is_lossy || plan->encode.lossless;
}

static bool reduces_by(const struct geometry *g, int factor)
{
    return g->x.source >= g->x.scaled * factor && g->y.source >= g->y.scaled * factor;
}

/* Whether a crop's edges lie between shrunk pixels. If not, colour from outside would leak in. */
static bool edges_are_aligned(int start, int length, int whole, int shrink)
{
    return start % shrink == 0 && (length % shrink == 0 || start + length == whole);
}

static bool is_small(const struct geometry *g)
{
    return (int64_t)g->x.kept * g->y.kept < SMALL_RESULT_PIXELS;
}

/* A crop may hold only a picture's detailed parts, where the shortcuts' error is largest. */
static bool is_cropped(const struct geometry *g, const struct source *source)
{
    return g->region.width < source->width || g->region.height < source->height;
}

/* Each case that makes the decoder's blur more visible adds 1 to what the filter must reduce by. */
static int min_filter_reduction(const struct plan *plan, const struct source *source,
                                const struct shortcuts *s)
{
    const struct geometry *g = &plan->geometry;
    const bool weak_filter = plan->params->filter == FILTER_LINEAR;
    const bool small_or_cropped = is_small(g) || is_cropped(g, source);
    /* In 4:2:2 and 4:4:0, libjpeg shrinks chroma as far as luma, and then upsamples it. */
    const bool coarse_chroma = source->chroma_x != source->chroma_y && !s->luma && !s->planes;
    return MIN_FILTER_REDUCTION + weak_filter + small_or_cropped + coarse_chroma;
}

static int choose_shrink(const struct geometry *g, const struct source *source,
                         int filter_reduction)
{
    int shrink = 8;
    while (shrink > 1 &&
           !(reduces_by(g, shrink * filter_reduction) &&
             edges_are_aligned(g->region.x, g->region.width, source->width, shrink) &&
             edges_are_aligned(g->region.y, g->region.height, source->height, shrink)))
        shrink /= 2;
    return shrink;
}

struct shortcuts shortcuts_choose(const struct plan *plan, const struct source *source)
{
    const struct geometry *g = &plan->geometry;
    struct shortcuts s = {.shrink = 1};
    if (is_exact(plan))
        return s;

    /* A profile converts whole colours, so with one the channels cannot be handled separately. */
    const bool separable = !plan->decode.to_srgb;
    /* Where a JPEG's colours fall outside RGB and are clipped, its luma differs from their grey. */
    const bool error_would_show = is_cropped(g, source) || !reduces_by(g, MIN_FILTER_REDUCTION);
    s.luma = separable && source->can_give_luma && plan->pixels == PIXEL_GRAY &&
             (source->is_frame || !error_would_show);

    /*
     * antialias=false must keep OpenCV's aliasing, which the other shortcuts would smooth away. The
     * crops of a stack differ in scale, but share one decode.
     */
    if (!plan->params->antialias || params_stacked(plan->params))
        return s;
    const bool padded = g->x.canvas > g->x.kept || g->y.canvas > g->y.kept;
    s.planes = separable && source->chroma_x && result_format(plan->format)->takes_ycbcr &&
               plan->pixels == PIXEL_RGB && !plan->encode.full_chroma && !padded && !is_small(g) &&
               reduces_by(g, MIN_FILTER_REDUCTION);
    s.blocks =
        source->can_skip_deblocking && reduces_by(g, min_filter_reduction(plan, source, &s) + 1);
    if (source->can_shrink)
        s.shrink = choose_shrink(g, source, min_filter_reduction(plan, source, &s));

    /* libjpeg shrinks 4:2:0 chroma half as much as luma, so both come out the same size. */
    const bool full_chroma = s.shrink > 1 && source->chroma_x == 2 && source->chroma_y == 2;
    s.chroma_x = full_chroma ? 1 : source->chroma_x;
    s.chroma_y = full_chroma ? 1 : source->chroma_y;
    return s;
}
