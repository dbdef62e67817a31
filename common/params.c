/* The parameter table, and the parsing of one value. */
#include "common/params.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct spec;
typedef bool parse_fn(const struct spec *spec, const char *text, void *field, struct error *err);

struct spec {
    const char *name;
    size_t offset, size;
    parse_fn *parse;
    const struct choice *choices;
    double min, max;
};

/* Reads comma-separated decimals. strtod alone would also take hex, "inf" and "nan". */
static bool read_numbers(const char *text, struct numbers *numbers)
{
    if (text[strspn(text, "0123456789+-.eE, ")])
        return false;
    for (numbers->count = 0; numbers->count < PARAMS_MAX_NUMBERS;) {
        char *end;
        numbers->at[numbers->count++] = strtod(text, &end);
        if (end == text)
            return false;
        text = end + strspn(end, " ");
        if (*text != ',')
            return !*text;
        text++;
    }
    return false;
}

static bool check_range(const struct spec *spec, const char *text, const struct numbers *numbers,
                        struct error *err)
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

static bool parse_integer(const struct spec *spec, const char *text, void *field, struct error *err)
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

static bool parse_choice(const struct spec *spec, const char *text, void *field, struct error *err)
{
    return choice_parse(spec->choices, spec->name, text, field, err);
}

static bool parse_color(const struct spec *spec, const char *text, void *field, struct error *err)
{
    const char *digits = text + (*text == '#');
    if (strlen(digits) != 6 || strspn(digits, "0123456789abcdefABCDEF") != 6)
        return FAIL(err, STATUS_BAD_PARAMETER, "%s must be six hex digits (RRGGBB), got '%.40s'",
                    spec->name, text);
    *(int *)field = (int)strtol(digits, NULL, 16);
    return true;
}

static bool parse_numbers(const struct spec *spec, const char *text, void *field, struct error *err)
{
    if (!read_numbers(text, field))
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "%s must be up to %d comma-separated numbers, got '%.60s'", spec->name,
                    PARAMS_MAX_NUMBERS, text);
    return check_range(spec, text, field, err);
}

static bool parse_sizes(const struct spec *spec, const char *text, void *field, struct error *err)
{
    if (!parse_numbers(spec, text, field, err))
        return false;
    if (!all_whole(field))
        return FAIL(err, STATUS_BAD_PARAMETER, "%s must be whole numbers of bytes, got '%.60s'",
                    spec->name, text);
    return true;
}

static bool parse_crop(const struct spec *spec, const char *text, void *field, struct error *err)
{
    /* Keeps a sum such as 10.1 + 19.9, which lands just above 30, from taking another pixel. */
    const double slack = 1e-9;
    struct crops *crops = field;
    struct numbers box;

    if (crops->count == PARAMS_MAX_CROPS)
        return FAIL(err, STATUS_BAD_PARAMETER, "crop may be given at most %d times",
                    PARAMS_MAX_CROPS);
    if (!read_numbers(text, &box) || box.count != 4 || box.at[2] <= 0 || box.at[3] <= 0)
        return FAIL(err, STATUS_BAD_PARAMETER,
                    "crop %u must be x,y,w,h with w and h above 0, got '%.60s'", crops->count,
                    text);
    if (!check_range(spec, text, &box, err))
        return false;
    const double left = floor(box.at[0]), top = floor(box.at[1]);
    crops->at[crops->count++] = (struct box){
        .left = (int32_t)left,
        .top = (int32_t)top,
        .right = (int32_t)fmax(ceil(box.at[0] + box.at[2] - slack), left + 1),
        .bottom = (int32_t)fmax(ceil(box.at[1] + box.at[3] - slack), top + 1),
    };
    return true;
}

#define FIELD(name) #name, offsetof(struct params, name), sizeof(((struct params *)0)->name)
#define RANGE(parse, min, max) parse, NULL, min, max
#define CHOICE(...) parse_choice, (const struct choice[]){__VA_ARGS__, {NULL, 0}}, 0, 0
#define BOOLEAN CHOICE({"true", 1}, {"false", 0}, {"1", 1}, {"0", 0})

static const struct spec specs[PARAM_COUNT] = {
    [PARAM_WIDTH] = {FIELD(width), RANGE(parse_integer, 1, 65535)},
    [PARAM_HEIGHT] = {FIELD(height), RANGE(parse_integer, 1, 65535)},
    [PARAM_FIT] = {FIELD(fit), CHOICE({"inside", FIT_INSIDE}, {"cover", FIT_COVER},
                                      {"contain", FIT_CONTAIN}, {"fill", FIT_FILL})},
    [PARAM_ENLARGE] = {FIELD(enlarge), BOOLEAN},
    [PARAM_FILTER] = {FIELD(filter), CHOICE({"lanczos", FILTER_LANCZOS}, {"cubic", FILTER_CUBIC},
                                            {"linear", FILTER_LINEAR}, {"area", FILTER_AREA},
                                            {"nearest", FILTER_NEAREST})},
    [PARAM_ANTIALIAS] = {FIELD(antialias), BOOLEAN},
    [PARAM_COLOR] = {FIELD(color),
                     CHOICE({"auto", COLOR_AUTO}, {"gray", COLOR_GRAY}, {"grey", COLOR_GRAY},
                            {"rgb", COLOR_RGB}, {"bgr", COLOR_BGR}, {"rgba", COLOR_RGBA})},
    [PARAM_BACKGROUND] = {FIELD(background), RANGE(parse_color, 0, 0)},
    [PARAM_ORIENT] = {FIELD(orient), BOOLEAN},
    [PARAM_CROP] = {FIELD(crop), RANGE(parse_crop, -1e9, 1e9)},
    [PARAM_STACK] = {FIELD(stack), BOOLEAN},
    [PARAM_ROTATE] = {FIELD(rotate), CHOICE({"0", 0}, {"90", 90}, {"180", 180}, {"270", 270})},
    [PARAM_FLIP] = {FIELD(flip), CHOICE({"h", FLIP_H}, {"v", FLIP_V})},
    [PARAM_FORMAT] = {FIELD(format),
                      CHOICE({"jpeg", FORMAT_JPEG}, {"jpg", FORMAT_JPEG}, {"png", FORMAT_PNG},
                             {"webp", FORMAT_WEBP}, {"raw", FORMAT_RAW}, {"npy", FORMAT_NPY})},
    [PARAM_QUALITY] = {FIELD(quality), RANGE(parse_integer, 1, 100)},
    [PARAM_EXACT] = {FIELD(exact), BOOLEAN},
    [PARAM_ICC] = {FIELD(icc), CHOICE({"keep", ICC_KEEP}, {"srgb", ICC_SRGB}, {"drop", ICC_DROP})},
    [PARAM_DTYPE] = {FIELD(dtype),
                     CHOICE({"u8", DTYPE_U8}, {"f16", DTYPE_F16}, {"f32", DTYPE_F32})},
    [PARAM_LAYOUT] = {FIELD(layout), CHOICE({"hwc", ORDER_HWC}, {"chw", ORDER_CHW})},
    [PARAM_MEAN] = {FIELD(mean), RANGE(parse_numbers, -1e6, 1e6)},
    [PARAM_STD] = {FIELD(std), RANGE(parse_numbers, -1e6, 1e6)},
    [PARAM_SRC_FORMAT] = {FIELD(src_format),
                          CHOICE({"gray", FRAME_GRAY}, {"grey", FRAME_GRAY}, {"rgb", FRAME_RGB},
                                 {"bgr", FRAME_BGR}, {"rgba", FRAME_RGBA}, {"bgra", FRAME_BGRA},
                                 {"nv12", FRAME_NV12}, {"i420", FRAME_I420}, {"yuyv", FRAME_YUYV},
                                 {"uyvy", FRAME_UYVY})},
    [PARAM_SRC_WIDTH] = {FIELD(src_width), RANGE(parse_integer, 1, 65535)},
    [PARAM_SRC_HEIGHT] = {FIELD(src_height), RANGE(parse_integer, 1, 65535)},
    [PARAM_SRC_STRIDE] = {FIELD(src_stride), RANGE(parse_sizes, 1, INT32_MAX)},
    [PARAM_SRC_OFFSET] = {FIELD(src_offset), RANGE(parse_sizes, 0, 1e12)},
    [PARAM_SRC_MATRIX] = {FIELD(src_matrix),
                          CHOICE({"bt601", MATRIX_BT601}, {"bt709", MATRIX_BT709})},
    [PARAM_SRC_RANGE] = {FIELD(src_range),
                         CHOICE({"limited", RANGE_LIMITED}, {"full", RANGE_FULL})},
    [PARAM_MAX_WAIT] = {FIELD(max_wait), RANGE(parse_integer, 0, 86400000)},
};

void params_init(struct params *params)
{
    *params = (struct params){
        .enlarge = true,
        .antialias = true,
        .orient = true,
        .background = 0xffffff,
        .quality = 85,
        .mean = {1, {0}},
        .std = {1, {1}},
    };
}

bool params_set(struct params *params, const char *name, const char *text, struct error *err)
{
    for (enum param param = 0; param < PARAM_COUNT; param++) {
        const struct spec *spec = &specs[param];
        if (strcmp(spec->name, name) != 0)
            continue;
        if (params_has(params, param) && param != PARAM_CROP)
            return FAIL(err, STATUS_BAD_PARAMETER, "%s is given more than once", name);
        params->given |= 1U << param;
        return spec->parse(spec, text, (char *)params + spec->offset, err);
    }
    return FAIL(err, STATUS_BAD_PARAMETER, "unknown parameter '%.40s'", name);
}

void params_copy(struct params *to, const struct params *from, enum param param)
{
    const struct spec *spec = &specs[param];
    const uint32_t bit = 1U << param;
    memcpy((char *)to + spec->offset, (const char *)from + spec->offset, spec->size);
    to->given = (to->given & ~bit) | (from->given & bit);
}

const char *param_name(enum param param)
{
    return specs[param].name;
}

static enum param_type type_of(const struct spec *spec)
{
    if (spec->choices)
        return strcmp(spec->choices->name, "true") == 0 ? TYPE_BOOLEAN : TYPE_CHOICE;
    return spec->parse == parse_integer   ? TYPE_INTEGER
           : spec->parse == parse_color   ? TYPE_COLOR
           : spec->parse == parse_numbers ? TYPE_NUMBERS
           : spec->parse == parse_sizes   ? TYPE_SIZES
                                          : TYPE_BOXES;
}

struct param_form param_describe(enum param param)
{
    const struct spec *spec = &specs[param];
    struct param_form form = {type_of(spec), spec->choices, spec->min, spec->max, 0};
    struct params initial;
    params_init(&initial);
    if (form.type < TYPE_NUMBERS)
        memcpy(&form.initial, (const char *)&initial + spec->offset, sizeof form.initial);
    return form;
}

const char *param_value_name(enum param param, int value)
{
    return choice_name(specs[param].choices, value);
}
