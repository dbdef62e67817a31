#include "self_test/trials.h"

#include <stdlib.h>

#define CAMERA(format) "src_width=1280&src_height=720&src_format=" format
#define SMALL(format) "src_width=483&src_height=357&src_format=" format /* odd on purpose */
#define RESULT_OF_CAMERA "src_width=640&src_height=360&src_format=rgb"
#define TENSOR "&format=npy&layout=chw&mean=0.485,0.456,0.406&std=0.229,0.224,0.225"

/*
 * The input is a computed frame, or what the CPU makes of that with the parameters `as_file`.
 *
 * With antialias=false the CPU runs cv::resize, whose ARM builds round in their own way. Only there
 * may the two back ends differ, by the 2 levels that docs/api.md allows.
 */
static const struct recipe {
    const char *name, *frame, *as_file, *query;
    int tolerance;
} recipes[] = {
    [TRIAL_CAMERA_JPEG] = {"720p JPEG", CAMERA("nv12"), "format=jpeg", "width=640", 0},
    [TRIAL_CAMERA_FRAME] = {"720p NV12", CAMERA("nv12"), NULL, "width=640&filter=linear&format=raw",
                            0},
    [TRIAL_READ_BACK] = {"copy of a frame", RESULT_OF_CAMERA, NULL, "format=raw", 0},
    {"JPEG, shrunk while decoding", CAMERA("nv12"), "format=jpeg", "width=300&rotate=90", 0},
    {"4:4:4 JPEG", SMALL("rgb"), "subsampling=444", "width=333&subsampling=444&quality=95", 0},
    {"progressive JPEG", SMALL("rgb"), "progressive=true", "width=301&filter=cubic&format=raw", 0},
    {"grey JPEG", SMALL("gray"), "format=jpeg", "width=500&flip=h", 0},
    {"PNG with alpha", SMALL("rgba"), "format=png", "width=200&height=200&fit=contain", 0},
    {"PNG to grey PNG", SMALL("rgb"), "format=png", "width=240&color=gray", 0},
    {"letterbox", SMALL("yuyv"), NULL,
     "width=320&height=320&fit=contain&filter=linear&antialias=false&format=raw&layout=chw", 2},
    {"stack of crops", SMALL("i420"), NULL,
     "crop=0,0,99,77&crop=201,33,280,300&width=64&height=64&fit=fill&dtype=f32" TENSOR, 0},
    {"affine warps", SMALL("nv12"), NULL,
     "warp=0.8,-0.4,9,0.4,0.8,-99&warp=-2,0,500,0,2,-7&width=112&height=112&dtype=f16" TENSOR, 0},
    {"perspective warp", SMALL("bgra"), NULL,
     "warp=1.1,0.2,-9,0.05,0.7,-12,0.002,-0.001,1&width=150&height=99&format=raw&color=rgba", 0},
    {"10-bit frame", SMALL("p010"), NULL, "width=160&filter=area&format=raw", 0},
    {"16-bit grey frame", SMALL("gray16"), NULL, "src_window=999,55555&width=99&format=png", 0},
    {"Bayer frame through a lens", SMALL("grbg16"), NULL,
     "src_gains=1.5,1,2&src_curve=srgb&undistort=standard&distortion=-0.3,0.1,0.001,0"
     "&camera_matrix=400,0,240,0,400,180,0,0,1&width=200&format=raw",
     0},
    {"depth map through a lens", SMALL("gray16"), NULL,
     "undistort=fisheye&distortion=0.1,0,0,0&camera_matrix=300,0,240,0,300,180,0,0,1&width=99&"
     "format=raw&dtype=f16",
     0},
    {"NV12 result", SMALL("rgb"), NULL, "width=302&color=nv12&stride=320&format=raw", 0},
};

_Static_assert(COUNT_OF(recipes) == TRIAL_COUNT, "TRIAL_COUNT is the number of recipes");

static bool parse(struct params *params, const char *frame, const char *query, struct error *err)
{
    char text[512];
    snprintf(text, sizeof text, "%s&%s", frame, query);
    return params_parse(params, text, err);
}

/* Slopes with edges and some grain, so that a JPEG of it has about a photograph's size. */
static bool paint(const struct params *params, struct bytes *frame, struct error *err)
{
    struct source source;
    if (!source_from_params(&source, params, err))
        return false;
    const size_t size = source.frame.size, pitch = source.frame.planes[0].pitch;
    uint8_t *data = malloc(size);
    if (!data)
        return FAIL(err, STATUS_INTERNAL, "out of memory");

    uint32_t random = 1;
    for (size_t i = 0; i < size; i++) {
        const size_t x = i % pitch, y = i / pitch;
        random = random * 1664525 + 1013904223;
        data[i] =
            (uint8_t)(64 + (x / 5 + y / 3) % 96 + (x / 60 + y / 45) % 2 * 24 + (random >> 28));
    }
    *frame = (struct bytes){data, size};
    return true;
}

static bool make_input(struct trial *trial, const struct recipe *recipe, struct engine *cpu,
                       struct error *err)
{
    struct params *params = &trial->params;
    if (!recipe->as_file)
        return parse(params, recipe->frame, recipe->query, err) &&
               paint(params, &trial->input, err);

    struct bytes frame = {0};
    const bool ok = parse(params, recipe->frame, recipe->as_file, err) &&
                    paint(params, &frame, err) &&
                    trial_process(cpu, params, frame, &trial->input, err);
    free((void *)frame.data);
    trial->decoder = params->format == FORMAT_PNG ? &png_codec : &jpeg_codec;
    return ok && parse(params, "", recipe->query, err);
}

struct trials *trials_make(struct engine *cpu, struct error *err)
{
    struct trials *trials = calloc(1, sizeof *trials);
    if (!trials) {
        error_set(err, STATUS_INTERNAL, "out of memory");
        return NULL;
    }
    for (int i = 0; i < TRIAL_COUNT; i++) {
        struct trial *trial = &trials->at[i];
        trial->name = recipes[i].name;
        trial->tolerance = recipes[i].tolerance;
        if (!make_input(trial, &recipes[i], cpu, err) ||
            !trial_process(cpu, &trial->params, trial->input, &trial->expected, err)) {
            error_prefix(err, "%s, on the CPU", trial->name);
            trials_free(trials);
            return NULL;
        }
        trials->largest_input = MAX(trials->largest_input, trial->input.size);
    }
    return trials;
}

void trials_free(struct trials *trials)
{
    for (int i = 0; trials && i < TRIAL_COUNT; i++) {
        free((void *)trials->at[i].input.data);
        free((void *)trials->at[i].expected.data);
    }
    free(trials);
}
