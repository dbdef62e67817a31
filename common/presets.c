#include "common/presets.h"

/* Defaults are applied in order, so each comes after those that is_suitable() asks about. */
/* clang-format off */
#define TENSOR(color) \
    {PARAM_FORMAT, "npy"}, {PARAM_DTYPE, "f32"}, {PARAM_LAYOUT, "chw"}, {PARAM_COLOR, color}
#define BOX(side) {PARAM_WIDTH, side}, {PARAM_HEIGHT, side}
#define LETTERBOX \
    {PARAM_FIT, "contain"}, {PARAM_FILTER, "linear"}, {PARAM_ANTIALIAS, "false"}, \
    {PARAM_BACKGROUND, "727272"}
#define IMAGENET_STATISTICS {PARAM_MEAN, "0.485,0.456,0.406"}, {PARAM_STD, "0.229,0.224,0.225"}
#define CLIP_STATISTICS \
    {PARAM_MEAN, "0.48145466,0.4578275,0.40821073"}, \
    {PARAM_STD, "0.26862954,0.26130258,0.27577711"}

static const struct preset_spec presets[PRESET_COUNT] = {
    [PRESET_ULTRALYTICS] = {SIZES_ROUNDED, .defaults = {TENSOR("rgb"), BOX("640"), LETTERBOX}},

    [PRESET_YOLOX] = {SIZES_TRUNCATED, .keeps_levels = true, .defaults = {
        TENSOR("bgr"), BOX("640"), LETTERBOX, {PARAM_GRAVITY, "nw"}}},

    [PRESET_TORCHVISION] = {SIZES_CENTER_CROP, .defaults = {
        TENSOR("rgb"), BOX("224"), {PARAM_SHORT_SIDE, "256"}, {PARAM_FILTER, "linear"},
        IMAGENET_STATISTICS}},

    [PRESET_CLIP] = {SIZES_CENTER_CROP, .defaults = {
        TENSOR("rgb"), BOX("224"), {PARAM_SHORT_SIDE, "224"}, {PARAM_FILTER, "cubic"},
        CLIP_STATISTICS}},

    [PRESET_QWEN_VL] = {SIZES_BY_AREA, .defaults = {
        TENSOR("rgb"), {PARAM_MULTIPLE, "28"}, {PARAM_MIN_AREA, "3136"},
        {PARAM_MAX_AREA, "12845056"}, {PARAM_FILTER, "cubic"}, CLIP_STATISTICS}},
};
/* clang-format on */

const struct preset_spec *preset_describe(enum preset preset)
{
    return &presets[preset];
}

const char *preset_default(enum preset preset, enum param param)
{
    const struct preset_default *d = presets[preset].defaults;
    while (d->text && d->param != param)
        d++;
    return d->text;
}

/* Whether a preset's default for this parameter suits the other parameters. */
static bool is_suitable(const struct params *p, enum param param)
{
    switch (param) {
    case PARAM_FIT:
        return !p->short_side && !params_has(p, PARAM_WARP);
    case PARAM_SHORT_SIDE:
        return !params_has(p, PARAM_FIT) && !params_has(p, PARAM_WARP);
    case PARAM_FILTER:
        return !params_has(p, PARAM_WARP);
    case PARAM_MULTIPLE:
        return preset_sizes_by_area(p);
    case PARAM_COLOR:
    case PARAM_DTYPE:
    case PARAM_LAYOUT:
        return format_is_tensor(p->format) && !params_want_yuv(p);
    case PARAM_MEAN:
    case PARAM_STD:
        return format_is_tensor(p->format) && params_want_floats(p);
    default:
        return true;
    }
}

/* A preset lists its mean and std for red, green and blue. Each must stay with its colour. */
static void follow_channel_order(struct params *params, enum param param, struct numbers *values)
{
    if (params->color != COLOR_BGR || params_has(params, param) || values->count != 3)
        return;
    const double red = values->at[0];
    values->at[0] = values->at[2];
    values->at[2] = red;
}

/* A source's own numbers are grey, and a palette's must not be blended, whatever the preset. */
static void keep_numbers(struct params *p)
{
    const bool is_index = p->palette == PALETTE_INDEX;
    if ((is_index || p->dtype == DTYPE_U16) &&
        (!params_has(p, PARAM_COLOR) || p->color == COLOR_AUTO))
        p->color = COLOR_GRAY;
    if (is_index && !params_has(p, PARAM_FILTER))
        p->filter = FILTER_NEAREST;
}

void preset_apply(struct params *params)
{
    for (const struct preset_default *d = presets[params->preset].defaults; d->text; d++)
        if (!params_has(params, d->param) && is_suitable(params, d->param))
            params_set_default(params, d->param, d->text);
    keep_numbers(params);
    follow_channel_order(params, PARAM_MEAN, &params->mean);
    follow_channel_order(params, PARAM_STD, &params->std);
}
