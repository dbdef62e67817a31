/* Builds the table from the rows of param_table.h, and parses one value of each type. */
#include "common/params.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/nearest.h"

#define SPACES " \t\r\n"

#define RANGE(low, high) .min = (low), .max = (high)
#define CHOICES(...) .choices = ((const struct choice[]){__VA_ARGS__, {NULL, 0}})
#define DEFAULT(value) .has_default = true, .default_value = (value)

static const struct param_spec specs[PARAM_COUNT] = {
#define PARAM(constant, field, field_type, ...)                                                    \
    {.name = #field, .offset = offsetof(struct params, field), .type = field_type, __VA_ARGS__},
#include "common/param_table.h"
#undef PARAM
};

#define IS_NUMBERS(type) ((type) == TYPE_NUMBERS || (type) == TYPE_SIZES || (type) == TYPE_POSITION)
#define FIELD_SIZE(type)                                                                           \
    ((type) == TYPE_BOXES      ? sizeof(struct crops)                                              \
     : (type) == TYPE_MATRICES ? sizeof(struct warps)                                              \
     : IS_NUMBERS(type)        ? sizeof(struct numbers)                                            \
                               : sizeof(int))

#define PARAM(constant, field, type, ...)                                                          \
    _Static_assert(sizeof(((struct params *)0)->field) == FIELD_SIZE(type),                        \
                   "the field " #field " does not have the C type that " #type " needs");
#include "common/param_table.h"
#undef PARAM

static const struct choice booleans[] = {{"true", 1}, {"false", 0}, {"1", 1}, {"0", 0}, {NULL, 0}};

const struct param_spec *param_describe(enum param param)
{
    return &specs[param];
}

const char *param_name(enum param param)
{
    return specs[param].name;
}

enum param param_find(const char *name)
{
    enum param param = 0;
    while (param < PARAM_COUNT && strcmp(specs[param].name, name) != 0)
        param++;
    return param;
}

bool param_repeats(enum param param)
{
    return param < PARAM_COUNT &&
           (specs[param].type == TYPE_BOXES || specs[param].type == TYPE_MATRICES);
}

const char *param_value_name(enum param param, int value)
{
    return choice_name(specs[param].type == TYPE_BOOLEAN ? booleans : specs[param].choices, value);
}

/* Printed arrays have brackets. And in a URL, the plus sign of "1e+02" stands for a space. */
static void undo_printing(const char *text, char plain[PARAMS_MAX_VALUE + 1])
{
    for (char last = '\0'; *text; last = *text++)
        *plain++ = *text == '[' || *text == ']' || *text == '(' || *text == ')' ? ' '
                   : *text == ' ' && (last == 'e' || last == 'E')               ? '+'
                                                                                : *text;
    *plain = '\0';
}

/*
 * Reads up to `most` comma-separated decimals, and returns how many, or 0 for any other text.
 * strtod alone would also take hex, "inf" and "nan".
 */
static unsigned read_decimals(const char *printed, double *values, unsigned most)
{
    char plain[PARAMS_MAX_VALUE + 1];
    const char *text = plain;
    undo_printing(printed, plain);
    if (text[strspn(text, "0123456789+-.eE," SPACES)])
        return 0;
    for (unsigned count = 0; count < most;) {
        char *end;
        values[count++] = strtod(text, &end);
        if (end == text)
            return 0;
        text = end + strspn(end, SPACES);
        if (*text != ',')
            return *text ? 0 : count;
        text++;
    }
    return 0;
}

static bool read_numbers(const char *text, struct numbers *numbers)
{
    numbers->count = read_decimals(text, numbers->at, PARAMS_MAX_NUMBERS);
    return numbers->count > 0;
}

static bool check_range(const struct param_spec *spec, const char *text,
                        const struct numbers *numbers, struct error *err)
{
    for (unsigned i = 0; i < numbers->count; i++)
        if (numbers->at[i] < spec->min || numbers->at[i] > spec->max)
            return FAIL(err, STATUS_BAD_PARAMETER, "%s must be between %.0f and %.0f, got %.60s",
                        spec->name, spec->min, spec->max, text);
    return true;
}

static bool all_whole(const struct numbers *numbers)
{
    for (unsigned i = 0; i < numbers->count; i++)
        if (numbers->at[i] != floor(numbers->at[i]))
            return false;
    return true;
}

static bool parse_integer(const struct param_spec *spec, const char *text, void *field,
                          struct error *err)
{
    struct numbers numbers;
    if (strpbrk(text, "eE") || !read_numbers(text, &numbers) || numbers.count != 1 ||
        !all_whole(&numbers))
        return FAIL(err, STATUS_BAD_PARAMETER, "%s must be a whole number, got '%.40s'", spec->name,
                    text);
    if (!check_range(spec, text, &numbers, err))
        return false;
    *(int *)field = (int)numbers.at[0];
    return true;
}

/* Writes R,G,B or R,G,B,A in hex. False for any other text; 1.0,1.0,1.0 may mean white. */
static bool levels_as_hex(const char *text, char hex[sizeof "RRGGBBAA"])
{
    struct numbers levels;
    if (strpbrk(text, ".eE") || !read_numbers(text, &levels) || levels.count < 3 ||
        levels.count > 4)
        return false;
    for (size_t i = 0; i < levels.count; i++) {
        if (levels.at[i] < 0 || levels.at[i] > UINT8_MAX)
            return false;
        snprintf(hex + 2 * i, sizeof "RR", "%02x", (uint8_t)levels.at[i]);
    }
    return true;
}

static bool parse_color(const struct param_spec *spec, const char *text, void *field,
                        struct error *err)
{
    char hex[sizeof "RRGGBBAA"];
    /* Transparent is white, as the default is, for the formats that have no alpha. */
    const char *digits = strcasecmp(text, "transparent") == 0 ? "ffffff00"
                         : levels_as_hex(text, hex)           ? hex
                                                              : text + (*text == '#');
    const size_t count = strspn(digits, "0123456789abcdefABCDEF");
    if (!*text)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "%s is empty; a # ends a URL, so leave it out or write %%23", spec->name);
    if (digits[count] || (count != 3 && count != 6 && count != 8))
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "%s must be hex digits (RGB, RRGGBB or RRGGBBAA), levels such as 255,128,0, or "
                    "transparent, got '%.40s'",
                    spec->name, text);

    /* 111 and 222 are common greys in hex. */
    const long level = count == 3 ? strtol(text, NULL, 10) : 0;
    if (level >= 100 && level <= UINT8_MAX && level % 111)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "%s=%ld is ambiguous: write %ld,%ld,%ld for that grey, or six hex digits",
                    spec->name, level, level, level, level);

    uint32_t value = strtoul(digits, NULL, 16);
    if (count == 3)
        value = ((value & 0xf00) << 8 | (value & 0xf0) << 4 | (value & 0xf)) * 0x11;
    else if (count == 8)
        value = ~value << 24 | value >> 8;
    *(int *)field = (int)value;
    return true;
}

static bool parse_numbers(const struct param_spec *spec, const char *text, void *field,
                          struct error *err)
{
    struct numbers *numbers = field;
    if (!read_numbers(text, numbers) || numbers->count > param_most_numbers(spec))
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "%s must be up to %u comma-separated numbers, got '%.60s'", spec->name,
                    param_most_numbers(spec), text);
    return check_range(spec, text, field, err);
}

static bool parse_sizes(const struct param_spec *spec, const char *text, void *field,
                        struct error *err)
{
    if (!parse_numbers(spec, text, field, err))
        return false;
    if (!all_whole(field))
        return FAIL(err, STATUS_BAD_PARAMETER, "%s must be whole numbers, got '%.60s'", spec->name,
                    text);
    return true;
}

static bool check_repeats(const struct param_spec *spec, unsigned so_far, struct error *err)
{
    return so_far < PARAMS_MAX_CROPS ||
           FAIL(err, STATUS_BAD_PARAMETER, "%s may be given at most %d times", spec->name,
                PARAMS_MAX_CROPS);
}

static bool parse_position(const struct param_spec *spec, const char *text, void *field,
                           struct error *err)
{
    static const struct {
        const char *name;
        double x, y;
    } compass[] = {{"center", 0.5, 0.5}, {"centre", 0.5, 0.5}, {"n", 0.5, 0}, {"ne", 1, 0},
                   {"e", 1, 0.5},        {"se", 1, 1},         {"s", 0.5, 1}, {"sw", 0, 1},
                   {"w", 0, 0.5},        {"nw", 0, 0}};
    struct numbers *position = field;
    for (size_t i = 0; i < COUNT_OF(compass); i++) {
        if (strcasecmp(text, compass[i].name) == 0) {
            *position = (struct numbers){2, {compass[i].x, compass[i].y}};
            return true;
        }
    }
    if (!read_numbers(text, position) || position->count != 2)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "%s must be one of center, n, ne, e, se, s, sw, w, nw, or x,y from 0 to 1, got "
                    "'%.60s'",
                    spec->name, text);
    return check_range(spec, text, position, err);
}

/* Rounds outward. Any length but 0 covers at least one pixel. */
static int32_t far_edge(double start, double length)
{
    /* A sum of decimals can come out just above a whole number, and must not then round up. */
    const double slack = 1e-9, near = floor(start);
    return (int32_t)(length == 0 ? near : fmax(ceil(start + length - slack), near + 1));
}

static bool parse_box(const struct param_spec *spec, const char *text, void *field,
                      struct error *err)
{
    struct crops *crops = field;
    struct numbers box;

    if (!check_repeats(spec, crops->count, err))
        return false;
    if (!read_numbers(text, &box) || box.count != 4 || box.at[2] < 0 || box.at[3] < 0)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "%s %u must be x,y,w,h with no negative w or h, got '%.60s'", spec->name,
                    crops->count, text);
    if (!check_range(spec, text, &box, err))
        return false;
    crops->at[crops->count++] = (struct box){
        .left = (int32_t)floor(box.at[0]),
        .top = (int32_t)floor(box.at[1]),
        .right = far_edge(box.at[0], box.at[2]),
        .bottom = far_edge(box.at[1], box.at[3]),
    };
    return true;
}

static bool parse_matrix(const struct param_spec *spec, const char *text, void *field,
                         struct error *err)
{
    struct warps *warps = field;
    if (!check_repeats(spec, warps->count, err))
        return false;

    struct matrix_values *m = &warps->at[warps->count];
    m->count = read_decimals(text, m->at, PARAMS_MAX_MATRIX);
    bool ok = m->count == 6 || m->count == 9;
    for (unsigned i = 0; i < m->count; i++)
        ok &= isfinite(m->at[i]) != 0;
    if (!ok)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "%s %u must be 6 or 9 finite, comma-separated numbers, got '%.60s'", spec->name,
                    warps->count, text);
    warps->count++;
    return true;
}

static bool parse_value(const struct param_spec *spec, const char *text, void *field,
                        struct error *err)
{
    switch (spec->type) {
    case TYPE_INTEGER:
        return parse_integer(spec, text, field, err);
    case TYPE_BOOLEAN:
        return choice_parse(booleans, spec->name, text, field, err);
    case TYPE_CHOICE:
        return choice_parse(spec->choices, spec->name, text, field, err);
    case TYPE_COLOR:
        return parse_color(spec, text, field, err);
    case TYPE_NUMBERS:
        return parse_numbers(spec, text, field, err);
    case TYPE_SIZES:
        return parse_sizes(spec, text, field, err);
    case TYPE_POSITION:
        return parse_position(spec, text, field, err);
    case TYPE_BOXES:
        return parse_box(spec, text, field, err);
    case TYPE_MATRICES:
        return parse_matrix(spec, text, field, err);
    }
    return FAIL(err, STATUS_INTERNAL, "%s has no parser", spec->name);
}

void params_init(struct params *params)
{
    /* The lists take 24 KB, of which most requests use nothing. */
    _Static_assert(offsetof(struct params, warp) + sizeof params->warp == sizeof *params,
                   "a new field goes before `crop`");
    memset(params, 0, offsetof(struct params, crop));
    params->crop.count = params->warp.count = 0;
    for (const struct param_spec *spec = specs; spec < specs + PARAM_COUNT; spec++) {
        void *field = (char *)params + spec->offset;
        if (!spec->has_default)
            continue;
        if (spec->type == TYPE_NUMBERS || spec->type == TYPE_SIZES)
            *(struct numbers *)field = (struct numbers){1, {spec->default_value}};
        else
            *(int *)field = spec->default_value;
    }
}

static bool fail_unknown(const char *name, struct error *err)
{
    struct nearest nearest = {.word = name};
    for (enum param param = 0; param < PARAM_COUNT; param++)
        nearest_offer(&nearest, specs[param].name);
    if (!nearest.name)
        return FAIL(err, STATUS_BAD_PARAMETER, "unknown parameter '%.40s'", name);
    return FAIL(err, STATUS_BAD_PARAMETER, "unknown parameter '%s'; did you mean '%s'?", name,
                nearest.name);
}

/* Copies the text without the white space around it. Returns false if it does not fit. */
static bool trim(const char *text, char value[PARAMS_MAX_VALUE + 1])
{
    text += strspn(text, SPACES);
    size_t length = strlen(text);
    while (length && strchr(SPACES, text[length - 1]))
        length--;
    if (length > PARAMS_MAX_VALUE)
        return false;
    memcpy(value, text, length);
    value[length] = '\0';
    return true;
}

bool params_set(struct params *params, const char *name, const char *text, struct error *err)
{
    const enum param param = param_find(name);
    if (param == PARAM_COUNT)
        return fail_unknown(name, err);
    if (params->given[param] && !param_repeats(param))
        return FAIL(err, STATUS_BAD_PARAMETER, "%s is given more than once", name);
    params->given[param] = true;

    char value[PARAMS_MAX_VALUE + 1];
    if (!trim(text, value))
        return FAIL(err, STATUS_BAD_PARAMETER, "%s has a value of over %d characters", name,
                    PARAMS_MAX_VALUE);
    if (param_repeats(param) && strcasecmp(value, PARAMS_EMPTY_LIST) == 0)
        return true;
    return parse_value(&specs[param], value, (char *)params + specs[param].offset, err);
}

void params_set_default(struct params *params, enum param param, const char *text)
{
    struct error ignored;
    parse_value(&specs[param], text, (char *)params + specs[param].offset, &ignored);
}

void params_copy(struct params *to, const struct params *from, enum param param)
{
    const struct param_spec *spec = &specs[param];
    memcpy((char *)to + spec->offset, (const char *)from + spec->offset, FIELD_SIZE(spec->type));
    to->given[param] = from->given[param];
}

int params_channels(const struct params *params)
{
    return params->color == COLOR_GRAY ? 1 : params->color == COLOR_RGBA ? 4 : 3;
}

int params_shape(const struct params *params, int width, int height, int shape[4])
{
    int rank = 0;
    if (params_stacked(params))
        shape[rank++] = (int)params_pictures(params);
    if (params_want_yuv(params)) {
        shape[rank++] = height / 2 * 3;
        shape[rank++] = params->stride ? params->stride : width;
        return rank;
    }
    if (params->layout == ORDER_CHW)
        shape[rank++] = params_channels(params);
    shape[rank++] = height;
    shape[rank++] = width;
    if (params->layout == ORDER_HWC)
        shape[rank++] = params_channels(params);
    return rank;
}
