#include "image/shortcut.h"

/*
 * The reduction left to the real filter. With less, photographs fall under 42 dB. The linear
 * filter is soft, so the decoder's own blur shows sooner beside it.
 */
enum { FILTER_SHARE = 2, LINEAR_SHARE = 3 };

static bool is_exact(const struct plan *plan)
{
    const struct params *params = plan->params;
    if (params->filter == FILTER_AREA || params->filter == FILTER_NEAREST)
        return true;
    if (params_has(params, PARAM_EXACT))
        return params->exact;
    return !params->antialias || (plan->format != FORMAT_JPEG && plan->format != FORMAT_WEBP);
}

static bool reduces_by(const struct geometry *g, int factor)
{
    return g->x.source >= g->x.scaled * factor && g->y.source >= g->y.scaled * factor;
}

/* A shrunk pixel that straddles a crop's edge would show the filter what lies outside. */
static bool edges_fall_between(int start, int length, int whole, int step)
{
    return start % step == 0 && (length % step == 0 || start + length == whole);
}

static int choose_shrink(const struct geometry *g, const struct source *source, int share)
{
    int shrink = 8;
    while (shrink > 1 &&
           !(reduces_by(g, shrink * share) &&
             edges_fall_between(g->region.x, g->region.width, source->width, shrink) &&
             edges_fall_between(g->region.y, g->region.height, source->height, shrink)))
        shrink /= 2;
    return shrink;
}

struct shortcuts shortcuts_choose(const struct plan *plan, const struct source *source)
{
    const struct geometry *g = &plan->geometry;
    struct shortcuts s = {.shrink = 1};
    if (is_exact(plan))
        return s;

    /* A profile converts whole colours, so it needs all the channels together. */
    const bool separable = !plan->decode.to_srgb;
    s.luma = separable && source->can_give_luma && plan->pixels == PIXEL_GRAY;

    /* Without antialiasing the aliasing is the result, and a stack's crops differ in scale. */
    if (!plan->params->antialias || params_stacked(plan->params))
        return s;
    const int share = plan->params->filter == FILTER_LINEAR ? LINEAR_SHARE : FILTER_SHARE;
    if (source->can_shrink)
        s.shrink = choose_shrink(g, source, share);

    const bool padded = g->x.canvas > g->x.kept || g->y.canvas > g->y.kept;
    s.planes = separable && source->chroma_x && plan->format == FORMAT_JPEG &&
               plan->pixels == PIXEL_RGB && !padded && reduces_by(g, FILTER_SHARE);

    /* libjpeg shrinks 4:2:0 chroma by half as much as luma, which leaves them the same size. */
    const bool levelled = s.shrink > 1 && source->chroma_x == 2 && source->chroma_y == 2;
    s.chroma_x = levelled ? 1 : source->chroma_x;
    s.chroma_y = levelled ? 1 : source->chroma_y;
    return s;
}
