/*
 * Without a preset, sizes are exact fractions, rounded half up. A preset repeats its model's Python
 * in doubles, operation by operation, because the last bit can decide a size: YOLOX scales 1077 by
 * 640 / 1077, and gets 639.
 */
#include "image/sizing.h"

#include <inttypes.h>
#include <math.h>

#include "common/presets.h"
#include "image/view.h"

struct size {
    int64_t width, height;
};

/* A scale factor of to / from. */
struct ratio {
    int64_t to, from;
};

enum rounding { HALF_UP, DOWN, DOUBLE_TO_EVEN, DOUBLE_DOWN };

static int64_t scale_side(int64_t side, struct ratio r, enum rounding rounding)
{
    const double product = (double)side * ((double)r.to / (double)r.from);
    const int64_t results[] = {
        [HALF_UP] = (2 * side * r.to + r.from) / (2 * r.from),
        [DOWN] = side * r.to / r.from,
        [DOUBLE_TO_EVEN] = llrint(product),
        [DOUBLE_DOWN] = (int64_t)product,
    };
    return MAX(results[rounding], 1);
}

static struct size scale_size(struct size size, struct ratio r, enum rounding rounding)
{
    return (struct size){scale_side(size.width, r, rounding), scale_side(size.height, r, rounding)};
}

/* The scale at which `size` just fits in `box`, or just covers it. A side of 0 is no limit. */
static struct ratio ratio_to_box(struct size size, struct size box, bool covers)
{
    if (!box.width && !box.height)
        return (struct ratio){1, 1};
    const bool width_is_tighter =
        !box.height || (box.width && box.width * size.height <= box.height * size.width);
    return width_is_tighter != covers ? (struct ratio){box.width, size.width}
                                      : (struct ratio){box.height, size.height};
}

/* A preset's rounding belongs to its own way of scaling, and not to one that overrides it. */
static enum rounding choose_rounding(const struct params *p)
{
    const enum size_rule rule = preset_describe(p->preset)->sizes;
    if (p->short_side)
        return rule == SIZES_CENTER_CROP ? DOWN : HALF_UP;
    if (p->fit == FIT_COVER)
        return HALF_UP;
    return rule == SIZES_ROUNDED ? DOUBLE_TO_EVEN : rule == SIZES_TRUNCATED ? DOUBLE_DOWN : HALF_UP;
}

/* Each side becomes the nearest even number. Unless it `may_grow`, it stays within the source's. */
static struct size scale_to_even(struct size size, struct ratio r, bool may_grow)
{
    const struct size half = scale_size(size, (struct ratio){r.to, 2 * r.from}, HALF_UP);
    const struct size most = may_grow ? half : scale_size(size, (struct ratio){1, 2}, DOWN);
    return (struct size){2 * MIN(half.width, most.width), 2 * MIN(half.height, most.height)};
}

static struct size scale_to_box(struct size source, struct size box, const struct params *p)
{
    if (p->fit == FIT_FILL)
        return box;
    const struct ratio ratio = p->short_side
                                   ? (struct ratio){p->short_side, MIN(source.width, source.height)}
                                   : ratio_to_box(source, box, p->fit == FIT_COVER);
    const bool stays = ratio.to > ratio.from && !p->enlarge;
    if (params_want_yuv(p) && !params_fill_box(p))
        return scale_to_even(source, stays ? (struct ratio){1, 1} : ratio, p->enlarge);
    return stays ? source : scale_size(source, ratio, choose_rounding(p));
}

/* Qwen-VL's smart_resize(). `w` and `h` count multiples. */
static struct size scale_by_area(struct size size, const struct params *p)
{
    const double width = (double)size.width, height = (double)size.height, m = p->multiple;
    double w = rint(width / m), h = rint(height / m);
    const double area = w * m * h * m;
    if (area > p->max_area) {
        const double beta = sqrt(width * height / p->max_area);
        w = floor(width / beta / m);
        h = floor(height / beta / m);
    } else if (area < p->min_area) {
        const double beta = sqrt(p->min_area / (width * height));
        w = ceil(width * beta / m);
        h = ceil(height * beta / m);
    }
    if (!p->enlarge) {
        w = fmin(w, floor(width / m));
        h = fmin(h, floor(height / m));
    }
    return (struct size){(int64_t)(fmax(w, 1) * m), (int64_t)(fmax(h, 1) * m)};
}

static struct size choose_canvas(struct size scaled, struct size box, const struct params *p)
{
    if (!params_fill_box(p))
        return scaled;
    if (p->fit == FIT_CONTAIN && p->multiple)
        return (struct size){MIN(ROUND_UP(scaled.width, p->multiple), box.width),
                             MIN(ROUND_UP(scaled.height, p->multiple), box.height)};
    /* With enlarge=false the picture may not cover the box. Then the box shrinks to fit it. */
    if (p->fit == FIT_COVER && (scaled.width < box.width || scaled.height < box.height))
        return scale_size(box, ratio_to_box(box, scaled, false), HALF_UP);
    return box;
}

/* The slack keeps 0.29 of 100 pixels from being rounded down to 28. */
static int64_t share_of(int64_t spare, double fraction)
{
    return (int64_t)((double)spare * fraction + 1e-9);
}

/* Cuts or pads the scaled picture to the canvas. `axis` is 0 for x, and 1 for y. */
static bool place(struct extent *e, int64_t scaled, int64_t canvas, int axis,
                  const struct params *p, struct error *err)
{
    if (canvas > MAX_SIDE)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "the result's %s would be %" PRId64 ", and a side may be at most %d",
                    axis ? "height" : "width", canvas, MAX_SIDE);

    const double gravity = p->gravity.count ? p->gravity.at[axis] : 0.5;
    const bool cuts_to_even = preset_describe(p->preset)->sizes == SIZES_CENTER_CROP &&
                              p->short_side && !p->gravity.count;
    e->scaled = scaled;
    e->canvas = (int)canvas;
    e->kept = (int)MIN(scaled, canvas);
    e->cut =
        cuts_to_even ? llrint((double)(scaled - e->kept) / 2) : share_of(scaled - e->kept, gravity);
    e->pad = (int)share_of(canvas - e->kept, gravity);
    return true;
}

bool sizing_apply(struct extent *x, struct extent *y, const struct params *params,
                  struct error *err)
{
    const struct size box = {params->width, params->height};
    struct size scaled = scale_to_box((struct size){x->source, y->source}, box, params);
    if (preset_sizes_by_area(params))
        scaled = scale_by_area(scaled, params);

    struct size canvas = choose_canvas(scaled, box, params);
    if (params_want_yuv(params)) /* a box that has shrunk may be odd */
        canvas = scale_to_even(canvas, (struct ratio){1, 1}, false);
    return place(x, scaled.width, canvas.width, 0, params, err) &&
           place(y, scaled.height, canvas.height, 1, params, err);
}
