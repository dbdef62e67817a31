/* The contradictions that parameters alone show, and the defaults that give way to them. */
#include "common/params.h"

#include <math.h>
#include <string.h>

/* Each rule returns the parameter that cannot stand beside the others, or this. */
#define NO_CONFLICT PARAM_COUNT
#define CONFLICT(param, ...) (error_set(err, STATUS_BAD_PARAMETER, __VA_ARGS__), (param))

static enum param size_conflict(const struct params *p, struct error *err)
{
    const char *fit = param_value_name(PARAM_FIT, p->fit);
    if (p->fit != FIT_INSIDE && !(p->width && p->height))
        return CONFLICT(PARAM_FIT, "fit=%s needs both width and height", fit);
    if (!p->enlarge && (p->fit == FIT_COVER || p->fit == FIT_FILL))
        return CONFLICT(PARAM_ENLARGE,
                        "enlarge=false contradicts fit=%s, which always fills the box", fit);
    return NO_CONFLICT;
}

static enum param stack_conflict(const struct params *p, struct error *err)
{
    if (!params_stacked(p))
        return NO_CONFLICT;
    if (params_has(p, PARAM_STACK) && !p->stack)
        return CONFLICT(PARAM_STACK, "stack=false contradicts a repeated crop");

    const enum param cause = p->stack ? PARAM_STACK : PARAM_CROP;
    if (!format_is_tensor(p->format))
        return CONFLICT(cause, "a stack of crops needs format=raw or format=npy");
    if (p->fit == FIT_INSIDE)
        return CONFLICT(cause, "a stack of crops needs one size: give width, height and "
                               "fit=cover, contain or fill");
    return NO_CONFLICT;
}

static enum param format_conflict(const struct params *p, struct error *err)
{
    if (p->color == COLOR_RGBA && p->format == FORMAT_JPEG)
        return CONFLICT(PARAM_COLOR, "color=rgba contradicts format=jpeg, which has no alpha");
    if (format_is_tensor(p->format))
        return NO_CONFLICT;
    if (p->color == COLOR_BGR)
        return CONFLICT(PARAM_COLOR, "color=bgr needs format=raw or format=npy");
    if (p->dtype != DTYPE_U8)
        return CONFLICT(PARAM_DTYPE, "a float dtype needs format=raw or format=npy");
    if (p->layout != ORDER_HWC)
        return CONFLICT(PARAM_LAYOUT, "layout=chw needs format=raw or format=npy");
    return NO_CONFLICT;
}

static enum param scaling_conflict(const struct params *p, struct error *err)
{
    for (enum param param = PARAM_MEAN; param <= PARAM_STD; param++)
        if (params_has(p, param) && p->dtype == DTYPE_U8)
            return CONFLICT(param, "%s needs dtype=f16 or dtype=f32", param_name(param));
    return NO_CONFLICT;
}

static enum param numbers_conflict(const struct params *p, struct error *err)
{
    const unsigned channels = p->color == COLOR_GRAY ? 1 : p->color == COLOR_RGBA ? 4 : 3;
    for (enum param param = PARAM_MEAN; param <= PARAM_STD; param++) {
        const unsigned count = param == PARAM_MEAN ? p->mean.count : p->std.count;
        if (count != 1 && count != channels)
            return CONFLICT(param, "%s takes one number, or one for each of %u channels, got %u",
                            param_name(param), channels, count);
    }
    for (unsigned i = 0; i < p->std.count; i++)
        if (fabs(p->std.at[i]) < 1e-30)
            return CONFLICT(PARAM_STD, "std must not be 0");
    return NO_CONFLICT;
}

static enum param frame_conflict(const struct params *p, struct error *err)
{
    if (p->src_format && !(p->src_width && p->src_height))
        return CONFLICT(PARAM_SRC_FORMAT, "src_format needs src_width and src_height");
    for (enum param param = PARAM_SRC_WIDTH; param <= PARAM_SRC_OFFSET; param++)
        if (!p->src_format && params_has(p, param))
            return CONFLICT(param, "%s describes a raw frame, and needs src_format",
                            param_name(param));
    return NO_CONFLICT;
}

#define BIT(name) (1U << PARAM_##name)

static const struct rule {
    enum param (*find)(const struct params *, struct error *);
    uint32_t excuses; /* a default gives way only if one of these is varied */
} rules[] = {
    {size_conflict, BIT(WIDTH) | BIT(HEIGHT) | BIT(FIT)},
    {stack_conflict, BIT(WIDTH) | BIT(HEIGHT) | BIT(FIT) | BIT(CROP) | BIT(FORMAT)},
    {format_conflict, BIT(FORMAT)},
    {scaling_conflict, BIT(DTYPE)},
    {numbers_conflict, 0},
    {frame_conflict, 0},
};

bool params_inherit(struct params *params, const struct params *defaults, uint32_t varied,
                    struct error *err)
{
    uint32_t inherited = defaults ? defaults->given & ~params->given : 0;
    for (enum param param = 0; param < PARAM_COUNT; param++)
        if (inherited >> param & 1)
            params_copy(params, defaults, param);
    inherited &= ~BIT(CROP); /* without it, a request would mean another picture */

    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        struct error conflict;
        for (enum param param; (param = rule->find(params, &conflict)) != NO_CONFLICT;) {
            if (!(inherited >> param & 1) || !(varied & rule->excuses)) {
                *err = conflict;
                return false;
            }
            struct params unset;
            params_init(&unset);
            params_copy(params, &unset, param);
            inherited &= ~(1U << param);
            varied |= 1U << param;
        }
    }
    return true;
}

bool params_finish(struct params *params, struct error *err)
{
    return params_inherit(params, NULL, 0, err);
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
