/*
 * Finds parameters that contradict each other. Checks that need the image are in image/plan.c.
 *
 * In a batch the query gives defaults for every output, and a default may suit only some of them:
 * dtype=f32 suits an output with format=npy, but not one with format=png. Such a default is dropped
 * for the outputs that it does not suit, provided that some output sets a parameter that the
 * broken rule depends on (here, format). If none does, the query itself is wrong, and is refused.
 * An output that sets a preset counts as setting every parameter.
 */
#include "common/params.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/presets.h"

/* Each rule returns the parameter at fault and fills `err`, or returns NO_CONFLICT. */
#define NO_CONFLICT PARAM_COUNT
#define CONFLICT(param, ...) (error_set(err, STATUS_BAD_PARAMETER, __VA_ARGS__), (param))

static enum param warp_conflict(const struct params *p, struct error *err)
{
    static const enum param excluded[] = {PARAM_CROP, PARAM_FIT,        PARAM_ROTATE,
                                          PARAM_FLIP, PARAM_SHORT_SIDE, PARAM_MULTIPLE};
    if (!params_has(p, PARAM_WARP))
        return NO_CONFLICT;
    /* rotate=0 does nothing, and clients that are generated from /openapi.json always send it. */
    for (size_t i = 0; i < COUNT_OF(excluded); i++)
        if (excluded[i] == PARAM_ROTATE ? p->rotate != 0 : params_has(p, excluded[i]))
            return CONFLICT(excluded[i],
                            "%s contradicts warp, whose matrix alone places the picture",
                            param_name(excluded[i]));
    if (params_has(p, PARAM_FILTER) && p->filter != FILTER_LINEAR && p->filter != FILTER_NEAREST)
        return CONFLICT(PARAM_FILTER, "warp needs filter=linear or filter=nearest, got %s",
                        param_value_name(PARAM_FILTER, p->filter));
    if (!p->width || !p->height)
        return CONFLICT(PARAM_WARP, "warp needs both width and height");
    return NO_CONFLICT;
}

static enum param size_conflict(const struct params *p, struct error *err)
{
    const char *fit = param_value_name(PARAM_FIT, p->fit);
    if (p->short_side && params_has(p, PARAM_FIT))
        return CONFLICT(PARAM_FIT, "fit contradicts short_side: give only one of them");
    if (p->short_side && !p->width != !p->height)
        return CONFLICT(PARAM_SHORT_SIDE, "short_side needs both width and height, or neither");
    if (p->short_side && !params_has(p, PARAM_SHORT_SIDE) &&
        p->short_side < MIN(p->width, p->height))
        return CONFLICT(PARAM_SHORT_SIDE,
                        "the preset's short_side of %d cannot fill %dx%d: give the model's own",
                        p->short_side, p->width, p->height);
    if (p->fit != FIT_INSIDE && !(p->width && p->height))
        return CONFLICT(PARAM_FIT, "fit=%s needs both width and height", fit);
    if (!p->enlarge && p->fit == FIT_FILL)
        return CONFLICT(PARAM_ENLARGE,
                        "enlarge=false contradicts fit=fill, which always fills the box");
    if (p->multiple && p->fit != FIT_CONTAIN && !preset_sizes_by_area(p))
        return CONFLICT(PARAM_MULTIPLE,
                        "multiple needs fit=contain, or preset=qwen-vl without an exact box");
    return NO_CONFLICT;
}

static enum param area_conflict(const struct params *p, struct error *err)
{
    const enum param param = params_has(p, PARAM_MIN_AREA) ? PARAM_MIN_AREA : PARAM_MAX_AREA;
    if (params_has(p, param) && !preset_sizes_by_area(p))
        return CONFLICT(param, "%s needs preset=qwen-vl, without an exact box", param_name(param));
    if (params_has(p, PARAM_MIN_AREA) && params_has(p, PARAM_MAX_AREA) && p->min_area > p->max_area)
        return CONFLICT(PARAM_MIN_AREA, "min_area must not be above max_area, got %d and %d",
                        p->min_area, p->max_area);
    return NO_CONFLICT;
}

static enum param stack_conflict(const struct params *p, struct error *err)
{
    const enum param list = params_has(p, PARAM_WARP) ? PARAM_WARP : PARAM_CROP;
    if (!params_pictures(p) && !p->stack)
        return CONFLICT(list, "%s is an empty list, which needs stack=true", param_name(list));
    if (!params_stacked(p))
        return NO_CONFLICT;
    if (params_has(p, PARAM_STACK) && !p->stack)
        return CONFLICT(PARAM_STACK, "stack=false contradicts a repeated %s", param_name(list));

    const enum param cause = p->stack ? PARAM_STACK : list;
    if (!format_is_tensor(p->format))
        return CONFLICT(cause, "a stack of %ss needs format=raw or format=npy", param_name(list));
    if (!params_fill_box(p))
        return CONFLICT(cause, "a stack of crops needs one size: give width, height and "
                               "fit=cover, contain or fill");
    if (p->multiple)
        return CONFLICT(PARAM_MULTIPLE, "multiple contradicts a stack, which needs one size");
    if (!p->enlarge && p->fit == FIT_COVER)
        return CONFLICT(PARAM_ENLARGE,
                        "enlarge=false with fit=cover contradicts a stack, which needs one size");
    return NO_CONFLICT;
}

static enum param empty_crop_conflict(const struct params *p, struct error *err)
{
    for (unsigned i = 0; i < p->crop.count; i++)
        if (box_is_empty(&p->crop.at[i]) && (p->clip || !params_stacked(p)))
            return CONFLICT(PARAM_CROP,
                            "crop %u has a width or height of 0, which only a stack with "
                            "clip=false takes, and fills with background",
                            i);
    return NO_CONFLICT;
}

static enum param format_conflict(const struct params *p, struct error *err)
{
    const struct result_format_spec *format = result_format(p->format);
    if (p->color == COLOR_RGBA && p->format != FORMAT_AUTO && !format->stores_alpha)
        return CONFLICT(PARAM_COLOR, "color=rgba contradicts format=%s, which has no alpha",
                        format->name);
    if (p->lossless && p->format == FORMAT_AVIF)
        return CONFLICT(PARAM_LOSSLESS, "lossless=true contradicts format=avif: use webp or png");
    if (format_is_tensor(p->format))
        return NO_CONFLICT;
    if (p->color == COLOR_BGR)
        return CONFLICT(PARAM_COLOR, "color=bgr needs format=raw or format=npy");
    if (p->dtype != DTYPE_U8)
        return CONFLICT(PARAM_DTYPE, "%s dtype needs format=raw or format=npy",
                        params_want_floats(p) ? "a float" : "a 16-bit");
    if (p->layout != ORDER_HWC)
        return CONFLICT(PARAM_LAYOUT, "layout=chw needs format=raw or format=npy");
    return NO_CONFLICT;
}

static enum param yuv_conflict(const struct params *p, struct error *err)
{
    const char *color = param_value_name(PARAM_COLOR, p->color);
    if (!params_want_yuv(p))
        return p->stride ? CONFLICT(PARAM_STRIDE, "stride needs color=nv12 or color=i420")
                         : NO_CONFLICT;
    if (p->format != FORMAT_RAW)
        return CONFLICT(PARAM_COLOR, "color=%s needs format=raw", color);
    if (p->dtype != DTYPE_U8)
        return CONFLICT(PARAM_DTYPE, "dtype must be u8 with color=%s", color);
    if (p->layout != ORDER_HWC)
        return CONFLICT(PARAM_LAYOUT, "layout=chw contradicts color=%s", color);
    return NO_CONFLICT;
}

static enum param odd_size_conflict(const struct params *p, struct error *err)
{
    if (!params_want_yuv(p))
        return NO_CONFLICT;
    const char *color = param_value_name(PARAM_COLOR, p->color);
    const struct {
        enum param param;
        int value;
    } evens[] = {{PARAM_WIDTH, p->width},
                 {PARAM_HEIGHT, p->height},
                 {PARAM_MULTIPLE, p->multiple},
                 {PARAM_SHORT_SIDE, params_fill_box(p) ? 0 : p->short_side},
                 {PARAM_STRIDE, p->color == COLOR_I420 ? p->stride : 0}};
    for (size_t i = 0; i < COUNT_OF(evens); i++)
        if (evens[i].value % 2)
            return CONFLICT(evens[i].param, "%s must be even with color=%s, got %d",
                            param_name(evens[i].param), color, evens[i].value);
    return NO_CONFLICT;
}

/* These parameters ask for a source's own numbers. */
static enum param levels_conflict(const struct params *p, struct error *err)
{
    const bool is_index = p->palette == PALETTE_INDEX, is_u16 = p->dtype == DTYPE_U16;
    const char *color = param_value_name(PARAM_COLOR, p->color);
    if (is_u16 && p->color != COLOR_GRAY)
        return CONFLICT(PARAM_DTYPE, "dtype=u16 has one channel, and contradicts color=%s", color);
    if (is_u16 && p->src_window.count)
        return CONFLICT(PARAM_SRC_WINDOW,
                        "src_window contradicts dtype=u16, which keeps the levels");
    if (is_index && p->color != COLOR_GRAY)
        return CONFLICT(PARAM_COLOR, "color=%s contradicts palette=index, which gives grey", color);
    if (is_index && p->filter != FILTER_NEAREST)
        return CONFLICT(PARAM_FILTER, "filter=%s contradicts palette=index, which needs nearest",
                        param_value_name(PARAM_FILTER, p->filter));
    if (is_index && (p->format == FORMAT_JPEG || p->format == FORMAT_AVIF ||
                     (p->format == FORMAT_WEBP && !p->lossless)))
        return CONFLICT(PARAM_PALETTE,
                        "palette=index contradicts format=%s, which is lossy and would change the "
                        "numbers: use png, raw or npy",
                        result_format(p->format)->name);
    if (p->bit_depth == 16 && p->format != FORMAT_AUTO && p->format != FORMAT_PNG)
        return CONFLICT(PARAM_BIT_DEPTH, "bit_depth=16 needs format=png");
    return NO_CONFLICT;
}

static enum param dtype_conflict(const struct params *p, struct error *err)
{
    const enum param param = params_has(p, PARAM_MEAN) ? PARAM_MEAN : PARAM_STD;
    if (params_has(p, param) && !params_want_floats(p))
        return CONFLICT(param, "%s needs dtype=f16 or dtype=f32", param_name(param));
    return NO_CONFLICT;
}

static enum param mean_std_conflict(const struct params *p, struct error *err)
{
    const unsigned channels = params_channels(p);
    const bool mean_fits = p->mean.count == 1 || p->mean.count == channels;
    const bool std_fits = p->std.count == 1 || p->std.count == channels;
    if (!mean_fits || !std_fits) {
        const enum param param = mean_fits ? PARAM_STD : PARAM_MEAN;
        return CONFLICT(param, "%s takes one number, or one for each of %u channels, got %u%s",
                        param_name(param), channels, mean_fits ? p->std.count : p->mean.count,
                        params_has(p, param) ? "" : " from the preset");
    }
    for (unsigned i = 0; i < p->std.count; i++)
        if (fabs(p->std.at[i]) < 1e-30)
            return CONFLICT(PARAM_STD, "std must not be 0");
    return NO_CONFLICT;
}

static double largest(const struct numbers *numbers)
{
    double most = numbers->at[0];
    for (unsigned i = 1; i < numbers->count; i++)
        most = fmax(most, numbers->at[i]);
    return most;
}

/* Appends `name`, and then each number divided by `white`. */
static void append_divided(char *text, size_t size, const char *name, const struct numbers *numbers,
                           int white)
{
    for (unsigned i = 0; i < numbers->count; i++) {
        const size_t used = strlen(text);
        snprintf(text + used, size - used, "%s%g", i ? "," : name, numbers->at[i] / white);
    }
}

/* Beside such a mean, a std of 1 is in levels too, unless it is a preset's. */
static enum param mean_scale_conflict(const struct params *p, struct error *err)
{
    if (largest(&p->mean) <= 1)
        return NO_CONFLICT;
    const int white = largest(&p->mean) > UINT8_MAX ? UINT16_MAX : UINT8_MAX;
    char divided[160] = "";
    append_divided(divided, sizeof divided, "mean=", &p->mean, white);
    if (largest(&p->std) >= 1 &&
        (params_has(p, PARAM_STD) || !preset_describe(p->preset)->keeps_levels))
        append_divided(divided, sizeof divided, " and std=", &p->std, white);
    return CONFLICT(
        PARAM_MEAN,
        "mean is over 1, but mean and std are on the scale of 0 to 1. Divided by %d: %s", white,
        divided);
}

/* A std of 2 or 4 may be meant, to narrow the range. One such as 58 or 255 is in levels. */
static enum param std_scale_conflict(const struct params *p, struct error *err)
{
    const double most = largest(&p->std);
    if (most <= 16 || most > UINT8_MAX)
        return NO_CONFLICT;
    return CONFLICT(PARAM_STD,
                    "a std of %g looks like levels, but std is on the scale of 0 to 1: divide it "
                    "by 255",
                    most);
}

static enum param frame_conflict(const struct params *p, struct error *err)
{
    if (p->src_format && !(p->src_width && p->src_height))
        return CONFLICT(PARAM_SRC_FORMAT, "src_format needs src_width and src_height");
    for (enum param param = 0; param < PARAM_COUNT; param++)
        if (!p->src_format && params_has(p, param) && param_describe(param)->needs_src_format)
            return CONFLICT(param, "%s describes a raw frame, and needs src_format",
                            param_name(param));
    return NO_CONFLICT;
}

static enum param window_conflict(const struct params *p, struct error *err)
{
    const struct numbers *window = &p->src_window;
    if (window->count && (window->count != 2 || window->at[0] >= window->at[1]))
        return CONFLICT(PARAM_SRC_WINDOW,
                        "src_window must be LOW,HIGH with LOW below HIGH, such as 0,4095");
    return NO_CONFLICT;
}

static enum param gains_conflict(const struct params *p, struct error *err)
{
    const struct numbers *g = &p->src_gains;
    if (g->count && (g->count != 3 || g->at[0] == 0 || g->at[1] == 0 || g->at[2] == 0))
        return CONFLICT(PARAM_SRC_GAINS, "src_gains must be RED,GREEN,BLUE, each over 0");
    return NO_CONFLICT;
}

static enum param unused_lens_conflict(const struct params *p, struct error *err)
{
    static const enum param parts[] = {PARAM_CAMERA_MATRIX, PARAM_DISTORTION,
                                       PARAM_NEW_CAMERA_MATRIX, PARAM_RECTIFY};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!p->undistort && params_has(p, parts[i]))
            return CONFLICT(parts[i], "%s needs undistort", param_name(parts[i]));
    return NO_CONFLICT;
}

/* Whether the matrices have inverses is for image/lens.c to find. */
static enum param lens_conflict(const struct params *p, struct error *err)
{
    if (!p->undistort)
        return NO_CONFLICT;

    const unsigned terms = p->distortion.count, projection = p->new_camera_matrix.count;
    const double *k = p->camera_matrix.at;
    if (!p->camera_matrix.count || !terms)
        return CONFLICT(PARAM_UNDISTORT, "undistort needs camera_matrix and distortion");
    if (p->camera_matrix.count != 9 || k[6] != 0 || k[7] != 0 || k[8] != 1)
        return CONFLICT(PARAM_CAMERA_MATRIX,
                        "camera_matrix must be 9 numbers, row by row: fx,0,cx,0,fy,cy,0,0,1");
    /* OpenCV gives a rational model as 12 or 14 numbers, the rest being those of other models. */
    const bool is_rational = terms == 8 || terms == 12 || terms == 14;
    for (unsigned i = 8; is_rational && i < terms; i++)
        if (p->distortion.at[i] != 0)
            return CONFLICT(PARAM_DISTORTION,
                            "distortion's numbers after the eighth must be 0: OpenCV's thin prism "
                            "and tilted models are not supported");
    if (terms != 4 && (p->undistort == LENS_FISHEYE || (terms != 5 && !is_rational)))
        return CONFLICT(PARAM_DISTORTION, "distortion must be %s numbers with undistort=%s, got %u",
                        p->undistort == LENS_FISHEYE ? "4" : "4, 5 or 8",
                        param_value_name(PARAM_UNDISTORT, p->undistort), terms);
    if (projection && projection != 9 && projection != 12)
        return CONFLICT(PARAM_NEW_CAMERA_MATRIX,
                        "new_camera_matrix must be 9 or 12 numbers, got %u", projection);
    if (p->rectify.count && p->rectify.count != 9)
        return CONFLICT(PARAM_RECTIFY, "rectify must be 9 numbers, got %u", p->rectify.count);
    return NO_CONFLICT;
}

#define SIZE_PARAMS                                                                                \
    [PARAM_WIDTH] = true, [PARAM_HEIGHT] = true, [PARAM_FIT] = true, [PARAM_SHORT_SIDE] = true

static const struct rule {
    enum param (*find_conflict)(const struct params *, struct error *);
    bool depends_on[PARAM_COUNT]; /* a default may be dropped if an output sets one of these */
} rules[] = {
    {warp_conflict, {[PARAM_WARP] = true}},
    {size_conflict, {SIZE_PARAMS}},
    {area_conflict, {SIZE_PARAMS, [PARAM_WARP] = true}},
    {stack_conflict,
     {SIZE_PARAMS, [PARAM_CROP] = true, [PARAM_WARP] = true, [PARAM_FORMAT] = true}},
    {empty_crop_conflict, {false}},
    {format_conflict, {[PARAM_FORMAT] = true}},
    {yuv_conflict, {[PARAM_FORMAT] = true, [PARAM_COLOR] = true}},
    {odd_size_conflict, {false}},
    {levels_conflict, {[PARAM_DTYPE] = true, [PARAM_PALETTE] = true, [PARAM_FORMAT] = true}},
    {dtype_conflict, {[PARAM_DTYPE] = true}},
    {mean_std_conflict, {false}},
    {mean_scale_conflict, {false}},
    {std_scale_conflict, {false}},
    {frame_conflict, {false}},
    {window_conflict, {false}},
    {gains_conflict, {false}},
    {unused_lens_conflict, {[PARAM_UNDISTORT] = true}},
    {lens_conflict, {false}},
};

static bool depends_on_any(const struct rule *rule, const bool params[PARAM_COUNT])
{
    for (enum param param = 0; param < PARAM_COUNT; param++)
        if (rule->depends_on[param] && (params[param] || params[PARAM_PRESET]))
            return true;
    return false;
}

/* Applies any preset. Returns the first rule that is then broken, and the parameter at fault. */
static const struct rule *find_broken_rule(struct params *params, enum param *at_fault,
                                           struct error *err)
{
    preset_apply(params);
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if ((*at_fault = rule->find_conflict(params, err)) != NO_CONFLICT)
            return rule;
    return NULL;
}

bool params_finish(struct params *params, struct error *err)
{
    enum param at_fault;
    return !find_broken_rule(params, &at_fault, err);
}

/* Each dropped default means starting again, so that nothing that followed from it remains. */
bool params_inherit(struct params *params, const struct params *defaults,
                    const bool set_by_outputs[PARAM_COUNT], struct error *err)
{
    const struct params own = *params;
    bool inherits[PARAM_COUNT], overridden[PARAM_COUNT];
    for (enum param param = 0; param < PARAM_COUNT; param++) {
        inherits[param] = params_has(defaults, param) && !params_has(&own, param);
        overridden[param] = set_by_outputs[param];
    }
    /* An output's own fit replaces a default short_side, though the rule would blame the fit. */
    inherits[PARAM_SHORT_SIDE] &= !params_has(&own, PARAM_FIT);

    for (;; *params = own) {
        params->accepted = defaults->accepted;
        for (enum param param = 0; param < PARAM_COUNT; param++)
            if (inherits[param])
                params_copy(params, defaults, param);

        enum param at_fault;
        struct error conflict;
        const struct rule *broken = find_broken_rule(params, &at_fault, &conflict);
        if (!broken)
            return true;
        /* Dropping a crop or a warp would silently give another part of the picture. */
        if (!inherits[at_fault] || param_repeats(at_fault) || !depends_on_any(broken, overridden)) {
            *err = conflict;
            return false;
        }
        inherits[at_fault] = false;
        overridden[at_fault] = true; /* so that dropping dtype lets mean be dropped too */
    }
}

bool params_parse(struct params *params, char *query, struct error *err)
{
    char *state;
    params_init(params);
    for (char *name = strtok_r(query, "&", &state); name; name = strtok_r(NULL, "&", &state)) {
        char *value = name + strcspn(name, "=");
        if (*value)
            *value++ = '\0';
        if (!params_set(params, name, value, err))
            return false;
    }
    return params_finish(params, err);
}
