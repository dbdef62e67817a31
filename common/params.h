/* The processing parameters: their names, ranges and defaults. docs/api.md gives the meanings. */
#ifndef PINPIX_COMMON_PARAMS_H
#define PINPIX_COMMON_PARAMS_H

#include "common/choice.h"

enum { PARAMS_MAX_CROPS = 256, PARAMS_MAX_NUMBERS = 4 };

enum fit { FIT_INSIDE, FIT_COVER, FIT_CONTAIN, FIT_FILL };
enum filter { FILTER_LANCZOS, FILTER_CUBIC, FILTER_LINEAR, FILTER_AREA, FILTER_NEAREST };
enum color { COLOR_AUTO, COLOR_GRAY, COLOR_RGB, COLOR_BGR, COLOR_RGBA };
enum flip { FLIP_NONE, FLIP_H, FLIP_V };
enum format { FORMAT_AUTO, FORMAT_JPEG, FORMAT_PNG, FORMAT_WEBP, FORMAT_RAW, FORMAT_NPY };
enum icc { ICC_KEEP, ICC_SRGB, ICC_DROP };
enum dtype { DTYPE_U8, DTYPE_F16, DTYPE_F32 };
enum order { ORDER_HWC, ORDER_CHW };
enum matrix { MATRIX_BT601, MATRIX_BT709 };
enum range { RANGE_LIMITED, RANGE_FULL };
enum frame {
    FRAME_NONE,
    FRAME_GRAY,
    FRAME_RGB,
    FRAME_BGR,
    FRAME_RGBA,
    FRAME_BGRA,
    FRAME_NV12,
    FRAME_I420,
    FRAME_YUYV,
    FRAME_UYVY,
};

enum param {
    PARAM_WIDTH,
    PARAM_HEIGHT,
    PARAM_FIT,
    PARAM_ENLARGE,
    PARAM_FILTER,
    PARAM_ANTIALIAS,
    PARAM_COLOR,
    PARAM_BACKGROUND,
    PARAM_ORIENT,
    PARAM_CROP,
    PARAM_STACK,
    PARAM_ROTATE,
    PARAM_FLIP,
    PARAM_FORMAT,
    PARAM_QUALITY,
    PARAM_EXACT,
    PARAM_ICC,
    PARAM_DTYPE,
    PARAM_LAYOUT,
    PARAM_MEAN,
    PARAM_STD,
    PARAM_SRC_FORMAT,
    PARAM_SRC_WIDTH,
    PARAM_SRC_HEIGHT,
    PARAM_SRC_STRIDE,
    PARAM_SRC_OFFSET,
    PARAM_SRC_MATRIX,
    PARAM_SRC_RANGE,
    PARAM_MAX_WAIT,
    PARAM_COUNT,
};

struct numbers {
    unsigned count;
    double at[PARAMS_MAX_NUMBERS];
};

/* Boxes are rounded outward but not yet clipped. `right` and `bottom` are exclusive. */
struct crops {
    unsigned count;
    struct box {
        int32_t left, top, right, bottom;
    } at[PARAMS_MAX_CROPS];
};

/* Scalars are all int, so that one table can set them. A side of 0 was not given. */
struct params {
    uint32_t given; /* a bit for each enum param */
    int width, height, fit, enlarge, filter, antialias;
    int color, background; /* 0xRRGGBB */
    int orient, stack, rotate, flip;
    int format, quality, exact, icc, dtype, layout;
    int src_format, src_width, src_height, src_matrix, src_range;
    int max_wait;
    struct numbers mean, std, src_stride, src_offset;
    struct crops crop;
};

void params_init(struct params *params);

/* Parses one value. Refuses unknown names, values out of range, and repeats other than `crop`. */
bool params_set(struct params *params, const char *name, const char *text, struct error *err);

/* Makes one parameter of `to` what it is in `from`. */
void params_copy(struct params *to, const struct params *from, enum param param);

/* Refuses contradictions. */
bool params_finish(struct params *params, struct error *err);

/*
 * The same for an output of a batch, after filling what it lacks from `defaults`. A default that
 * does not suit this output is left out, if the outputs differ from the defaults in a way that
 * explains it: `varied` has the bits of all that they give.
 */
bool params_inherit(struct params *params, const struct params *defaults, uint32_t varied,
                    struct error *err);

/* All the above for "name=value&name=value", which it cuts up. There is no percent-decoding. */
bool params_parse(struct params *params, char *query, struct error *err);

const char *param_name(enum param param);

/* What a parameter takes, for those who describe it. */
struct param_form {
    enum param_type {
        TYPE_INTEGER,
        TYPE_BOOLEAN,
        TYPE_CHOICE,
        TYPE_COLOR,
        /* The rest are lists. */
        TYPE_NUMBERS,
        TYPE_SIZES,
        TYPE_BOXES,
    } type;
    const struct choice *choices;
    double min, max;
    int initial; /* what params_init() gives; 0 for a list */
};

struct param_form param_describe(enum param param);

/* The proper name of one of a parameter's named values. */
const char *param_value_name(enum param param, int value);

static inline bool params_has(const struct params *params, enum param param)
{
    return params->given >> param & 1;
}

static inline bool format_is_tensor(enum format format)
{
    return format == FORMAT_RAW || format == FORMAT_NPY;
}

static inline bool params_stacked(const struct params *params)
{
    return params->stack || params->crop.count > 1;
}

#endif
