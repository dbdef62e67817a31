/*
 * With antialias=true, these are Pillow's filters. A reduction widens the filter by its ratio, so
 * that every input contributes. With antialias=false they are OpenCV's, which except for `area`
 * have a fixed number of taps at any ratio.
 *
 * The code repeats those libraries' floating-point operations in their order, because rounding
 * decides which input a position near a boundary falls on. For that reason it must be built with
 * -ffp-contract=off.
 */
#include "image/taps.h"

#include <math.h>
#include <string.h>

/*
 * Converts one output's weights to integers. It rounds their running total, not each weight, so
 * that the errors do not add up and the weights sum to exactly one.
 */
struct quantiser {
    int16_t *weights, *fine; /* `fine` is for a deep axis: the errors of `weights` */
    double scale, total;
    int32_t written, fine_written;
};

static void add_weight(struct quantiser *q, int index, double weight)
{
    q->total += weight;
    /* Adding 2^24 keeps the value positive, so that the cast rounds down. */
    const int32_t rounded = (int32_t)(q->total * q->scale + 0.5 + (1 << 24)) - (1 << 24);
    q->weights[index] = (int16_t)(q->weights[index] + rounded - q->written);
    q->written = rounded;
    if (q->fine) {
        const int32_t error =
            (int32_t)lround((q->total * q->scale - rounded) * (1 << FINE_TAP_BITS));
        q->fine[index] = (int16_t)(q->fine[index] + error - q->fine_written);
        q->fine_written = error;
    }
}

static double cubic(double x, double a)
{
    x = fabs(x);
    if (x < 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/* Half the filter's width in inputs, before filter_scale() widens it. */
static double radius(const struct sampling *s)
{
    static const double radii[] = {[FILTER_LANCZOS] = 3,
                                   [FILTER_CUBIC] = 2,
                                   [FILTER_LINEAR] = 1,
                                   [FILTER_AREA] = 0.5,
                                   [FILTER_NEAREST] = 0.5};
    if (!s->antialias && s->filter == FILTER_LANCZOS)
        return 4;
    if (!s->antialias && s->filter == FILTER_AREA && s->enlarging)
        return 1;
    return radii[s->filter];
}

/* How many times a reduction widens the filter. */
static double filter_scale(const struct sampling *s)
{
    const bool widens =
        s->antialias ? s->filter != FILTER_NEAREST : s->filter == FILTER_AREA && !s->enlarging;
    return widens ? fmax(s->ratio, 1) : 1;
}

static double centre(const struct sampling *s, int output)
{
    return s->origin + ((double)(s->cut + output) + 0.5) * s->ratio;
}

/*
 * Yields one output's weights for Pillow's filters. Calling sin() for every Lanczos tap would take
 * longer than the GPU's whole resize, so the sine is advanced by the angle-addition formulas.
 */
struct tap_iterator {
    const struct sampling *s;
    double centre;
    double inverse_scale;        /* 1 / filter_scale() */
    double delta_sin, delta_cos; /* of the angle from one tap to the next */
    double sin, cos;             /* of pi x / 3 at the next tap */
};

static double next_weight(struct tap_iterator *it, int input)
{
    const struct sampling *s = it->s;
    const double x = (input - it->centre + 0.5) * it->inverse_scale;
    double weight;

    if (s->filter == FILTER_LANCZOS) {
        /* sin(pi x) comes from sin(pi x / 3) by the triple-angle formula. */
        const double sin_third = it->sin, sin_whole = sin_third * (3 - 4 * sin_third * sin_third);
        weight = fabs(x) < 1e-7 ? 1
                 : fabs(x) < 3  ? 3 / (M_PI * M_PI) * sin_whole * sin_third / (x * x)
                                : 0;
        it->sin = sin_third * it->delta_cos + it->cos * it->delta_sin;
        it->cos = it->cos * it->delta_cos - sin_third * it->delta_sin;
    } else if (s->filter == FILTER_CUBIC) {
        weight = cubic(x, -0.5);
    } else if (s->filter == FILTER_LINEAR) {
        weight = fabs(x) < 1 ? 1 - fabs(x) : 0;
    } else {
        weight = x > -0.5 && x <= 0.5;
    }
    /* An input that the picture covers only in part counts that much less. */
    return weight * (MIN(input + 1, s->end) - MAX(input, s->begin));
}

static struct span pillow_taps(struct tap_iterator *it, int output, struct quantiser *q)
{
    enum { CACHED = 128 }; /* weights kept while summing; any more are computed twice */
    const struct sampling *s = it->s;
    const double support = radius(s) * filter_scale(s);

    it->centre = centre(s, output);
    const int first = CLAMP((int)(it->centre - support + 0.5), 0, s->inputs - 1);
    const int count = CLAMP((int)(it->centre + support + 0.5), first + 1, s->inputs) - first;
    if (s->filter == FILTER_LANCZOS)
        sincos((first - it->centre + 0.5) * it->inverse_scale * (M_PI / 3), &it->sin, &it->cos);

    double cached[CACHED], sum = 0;
    for (int i = 0; i < count && i < CACHED; i++)
        sum += cached[i] = next_weight(it, first + i);
    struct tap_iterator rest = *it;
    for (int i = CACHED; i < count; i++)
        sum += next_weight(it, first + i);

    if (sum <= 0) { /* rounding put the only input just outside a box filter */
        add_weight(q, 0, 1);
        return (struct span){first, 1};
    }
    q->scale /= sum;
    for (int i = 0; i < count; i++)
        add_weight(q, i, i < CACHED ? cached[i] : next_weight(&rest, first + i));
    return (struct span){first, count};
}

double opencv_ratio(const struct sampling *s)
{
    return 1 / ((double)s->scaled / s->length);
}

/* OpenCV's reducing area filter: the mean of the inputs under an output. */
static struct span opencv_area_taps(const struct sampling *s, int output, struct quantiser *q)
{
    const double ratio = opencv_ratio(s), start = (double)(s->cut + output) * ratio + s->origin;
    const double from = fmax(start, 0), to = fmin(start + ratio, s->inputs);
    const int first = MIN((int)from, s->inputs - 1), count = MAX((int)ceil(to) - first, 1);

    q->scale /= to - from;
    for (int i = 0; i < count; i++)
        add_weight(q, i, fmin(first + i + 1, to) - fmax(first + i, from));
    return (struct span){first, count};
}

static double opencv_weight(enum filter filter, double x)
{
    if (filter == FILTER_CUBIC)
        return cubic(x, -0.75);
    if (filter != FILTER_LANCZOS)
        return 1 - fabs(x);
    return fabs(x) < 1e-7 ? 1 : sin(M_PI * x) * sin(M_PI / 4 * x) * 4 / (M_PI * M_PI * x * x);
}

/* OpenCV's interpolating filters. A tap outside the picture adds its weight to the edge pixel. */
static struct span opencv_taps(const struct sampling *s, int output, struct quantiser *q)
{
    const double index = (double)(s->cut + output);
    const int half = (int)radius(s);
    int left;
    float fraction;

    if (s->filter == FILTER_AREA) {
        left = (int)(index * opencv_ratio(s));
        fraction = (float)(index + 1 - (left + 1) * ((double)s->scaled / s->length));
        fraction = fraction <= 0 ? 0 : fraction - floorf(fraction);
    } else {
        const float position = (float)((index + 0.5) * opencv_ratio(s) - 0.5);
        left = (int)floorf(position);
        fraction = position - (float)left;
    }
    left += (int)s->origin;

    double weights[8], sum = 0;
    for (int i = 0; i < 2 * half; i++)
        sum += weights[i] = opencv_weight(s->filter, i + 1 - half - (double)fraction);
    q->scale /= sum;

    const int first = clamp_int(left + 1 - half, 0, s->inputs - 1);
    for (int i = 0; i < 2 * half; i++)
        add_weight(q, clamp_int(left + 1 - half + i, 0, s->inputs - 1) - first, weights[i]);
    return (struct span){first, clamp_int(left + half, 0, s->inputs - 1) + 1 - first};
}

/*
 * The position of output 0 in the crop, for the nearest filter. Pillow adds the ratio once for each
 * output, so its rounding errors build up, and we must repeat them for the outputs that are cut
 * off.
 */
static double pillow_nearest_start(const struct sampling *s)
{
    if (!s->antialias || s->cut > UINT16_MAX) /* adding up more could take seconds */
        return ((double)s->cut + 0.5) * s->ratio;
    double position = s->ratio * 0.5;
    for (int64_t i = 0; i < s->cut; i++)
        position += s->ratio;
    return position;
}

bool sampling_equal(const struct sampling *a, const struct sampling *b)
{
    return a->outputs == b->outputs && a->inputs == b->inputs && a->filter == b->filter &&
           a->antialias == b->antialias && a->is_deep == b->is_deep &&
           (a->enlarging == b->enlarging || a->filter != FILTER_AREA) && a->begin == b->begin &&
           a->end == b->end && a->origin == b->origin && a->ratio == b->ratio &&
           a->length == b->length && a->scaled == b->scaled && a->cut == b->cut;
}

bool axis_is_copy(const struct axis *axis)
{
    const struct sampling *s = &axis->sampling;
    return s->ratio == 1 && s->origin <= 0 && s->origin == floor(s->origin);
}

struct axis axis_make(const struct sampling *s, size_t *table_size)
{
    /* OpenCV's nearest and enlarging area filters start from an output's edge, not its centre. */
    const double support = radius(s) * filter_scale(s),
                 margin = fmax(support, s->ratio / 2 + radius(s)) + 1;
    const int most_taps = (int)ceil(2 * support) + (s->antialias || filter_scale(s) > 1);

    struct axis axis = {
        .sampling = *s,
        .first = (int)fmax(centre(s, 0) - margin, 0),
        .end = (int)fmin(ceil(centre(s, s->outputs - 1) + margin), s->inputs),
        .stride = ROUND_UP(MIN(most_taps, s->inputs), TAP_GROUP) << s->is_deep,
        /* More taps have smaller weights, so more bits fit. 32-bit sums allow up to 22. */
        .shift = CLAMP(13 + ilogb(fmin(filter_scale(s), 2 * s->inputs)), 14, 22),
        .spans = ROUND_UP(*table_size, TAP_TABLE_ALIGNMENT),
    };
    axis.weights = axis.spans + ROUND_UP(s->outputs * sizeof(struct span), TAP_TABLE_ALIGNMENT);
    *table_size = axis_table_end(&axis);
    return axis;
}

void axis_write(const struct axis *axis, uint8_t *tables)
{
    const struct sampling *s = &axis->sampling;
    struct span *spans = (struct span *)(tables + axis->spans);
    int16_t *weights = (int16_t *)(tables + axis->weights);
    const bool single_tap = s->filter == FILTER_NEAREST || axis_is_copy(axis);
    double position = single_tap ? pillow_nearest_start(s) : 0;
    struct tap_iterator it = {.s = s, .inverse_scale = 1 / filter_scale(s)};

    sincos(it.inverse_scale * (M_PI / 3), &it.delta_sin, &it.delta_cos);
    memset(spans, 0, axis_table_end(axis) - axis->spans);

    for (int i = 0; i < s->outputs; i++, weights += axis->stride) {
        struct quantiser q = {weights, s->is_deep ? weights + axis->stride / 2 : NULL,
                              .scale = 1 << axis->shift};
        if (single_tap) {
            const double input = s->antialias ? position : (double)(s->cut + i) * opencv_ratio(s);
            spans[i] = (struct span){clamp_int((int)input + (int)s->origin, 0, s->inputs - 1), 1};
            add_weight(&q, 0, 1);
            position += s->ratio;
        } else if (s->antialias) {
            spans[i] = pillow_taps(&it, i, &q);
        } else if (s->filter == FILTER_AREA && !s->enlarging) {
            spans[i] = opencv_area_taps(s, i, &q);
        } else {
            spans[i] = opencv_taps(s, i, &q);
        }
    }
}

void axes_write(const struct axis_list *axes, uint8_t *tables)
{
    for (unsigned i = 0; i < axes->count; i++)
        axis_write(axes->at[i], tables);
}
