#include "reference/random_case.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "reference/reference.h"

struct generator {
    struct random_case *test;
    enum case_kinds kinds;
    uint64_t state;
    int longest;
};

static uint32_t random_bits(struct generator *g)
{
    g->state = g->state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(g->state >> 33);
}

static int random_int(struct generator *g, int low, int high)
{
    return low + (int)(random_bits(g) % (uint32_t)(high - low + 1));
}

static bool one_in(struct generator *g, int count)
{
    return random_int(g, 1, count) == 1;
}

#define PICK(g, ...)                                                                               \
    ((const char *[]){__VA_ARGS__})[random_bits(g) % COUNT_OF(((const char *[]){__VA_ARGS__}))]

static PRINTF_LIKE(2) void add(struct generator *g, const char *format, ...)
{
    char *query = g->test->query;
    const size_t used = strlen(query);
    va_list args;
    va_start(args, format);
    vsnprintf(query + used, sizeof g->test->query - used, format, args);
    va_end(args);
}

static int side(struct generator *g)
{
    return one_in(g, 8) ? 1 : random_int(g, 1, one_in(g, 3) ? 20 : g->longest);
}

static const char *pick_frame_format(struct generator *g)
{
    int last = PIXEL_GRAY;
    while (param_value_name(PARAM_SRC_FORMAT, last + 1))
        last++;
    return param_value_name(PARAM_SRC_FORMAT, random_int(g, PIXEL_GRAY, last));
}

static void add_frame(struct generator *g, int width, int height)
{
    const char *format = pick_frame_format(g);
    add(g, "&src_format=%s&src_width=%d&src_height=%d", format, width, height);
    if (strcmp(format, "gray16") == 0)
        add(g, "&src_window=%s", PICK(g, "0,65535", "0,4095", "20000,50000", "32767,32768"));
    if (strstr(format, "gg") || strstr(format, "rbg") || strstr(format, "brg")) {
        add(g, "%s",
            PICK(g, "", "", "&src_window=16,200", "&src_window=256,65000", "&src_window=7,8"));
        add(g, "%s", PICK(g, "", "&src_gains=1.9,1,1.4", "&src_gains=16,0.001,0.7"));
        add(g, "&src_curve=%s", PICK(g, "none", "srgb"));
    }
    add(g, "&src_matrix=%s", PICK(g, "bt601", "bt601", "bt709"));
    add(g, "&src_range=%s", PICK(g, "limited", "full"));

    struct source tight;
    struct error err;
    if (one_in(g, 3) || !query_parse(&g->test->params, g->test->query, &err) ||
        !source_from_params(&tight, &g->test->params, &err))
        return;

    size_t offsets[MAX_PLANES] = {0}, end = 0;
    const int planes = format_planes(tight.pixels);
    for (int p = 0; p < planes; p++) {
        const size_t pitch = tight.frame.planes[p].pitch + random_int(g, 0, 37);
        offsets[p] = end + random_int(g, 0, 21);
        end = offsets[p] + pitch * tight.frame.planes[p].rows;
        add(g, "%s%zu", p ? "," : "&src_stride=", pitch);
    }
    for (int p = 0; p < planes; p++)
        add(g, "%s%zu", p ? "," : "&src_offset=", offsets[p]);
}

static struct source make_file(struct generator *g, int width, int height)
{
    static const enum pixel_format others[] = {PIXEL_GRAY, PIXEL_GRAY_ALPHA, PIXEL_RGB, PIXEL_RGBA};
    struct source source = jpeg_source(width, height);
    source.chroma_x = random_int(g, 1, 2);
    source.chroma_y = random_int(g, 1, 2);
    if (one_in(g, 2))
        source = (struct source){.preferred = FORMAT_PNG,
                                 .width = width,
                                 .height = height,
                                 .pixels = others[random_bits(g) % COUNT_OF(others)]};
    if (g->kinds != OPENCV_WARPS && one_in(g, 5))
        source = (struct source){.format = "tiff",
                                 .preferred = FORMAT_PNG,
                                 .width = width,
                                 .height = height,
                                 .pixels = PIXEL_GRAY,
                                 .bit_depth = 16,
                                 .levels = one_in(g, 2) ? (struct gray_levels){0, UINT16_MAX}
                                                        : (struct gray_levels){60000, 99}};
    source.orientation = random_int(g, 1, 8);
    return source;
}

static void add_geometry(struct generator *g, int width, int height, bool tensor)
{
    const bool stack = tensor && one_in(g, 4), small = one_in(g, 3);
    const int box_width = small ? random_int(g, 1, width / 4 % 500 + 1) : side(g);
    const int box_height = small ? random_int(g, 1, height / 4 % 500 + 1) : side(g);

    if (stack || !one_in(g, 10))
        add(g, "&width=%d&height=%d&fit=%s", box_width, box_height,
            stack ? PICK(g, "fill", "cover", "contain")
                  : PICK(g, "fill", "fill", "cover", "contain", "inside"));
    if (one_in(g, 4))
        add(g, "&gravity=%s", PICK(g, "nw", "se", "0.3,0.8"));

    const bool clips = !one_in(g, 4);
    add(g, "&clip=%d", clips);
    for (int crops = stack ? random_int(g, 2, 5) : one_in(g, 3); crops > 0; crops--) {
        const int x = clips ? random_int(g, -2, width / 2) : random_int(g, -width / 2, width);
        const int y = random_int(g, clips ? -2 : -height / 2, height / 2);
        const int crop_width = random_int(g, 3, width + 3);
        add(g, "&crop=%d,%d,%d,%d", x, y, crop_width, random_int(g, 3, height + 3));
    }
    if (one_in(g, 3))
        add(g, "&rotate=%s", PICK(g, "90", "180", "270"));
    if (one_in(g, 4))
        add(g, "&flip=%s", PICK(g, "h", "v"));
    add(g, "&filter=%s",
        PICK(g, "lanczos", "lanczos", "cubic", "linear", "linear", "area", "nearest"));
}

/* Mostly within plus or minus `usual`, and now and then of any size at all. */
static double matrix_entry(struct generator *g, double usual)
{
    const double value = usual * random_int(g, -1000, 1000) / 1000;
    return one_in(g, 30) ? ldexp(value, random_int(g, -1000, 1000) / random_int(g, 1, 50)) : value;
}

static void add_warps(struct generator *g, bool tensor)
{
    const int width = side(g), height = side(g);
    add(g, "&width=%d&height=%d&filter=%s", width, height, PICK(g, "linear", "linear", "nearest"));
    for (int warps = tensor ? random_int(g, 1, 3) : 1; warps > 0; warps--) {
        const double usual[9] = {2, 1, width, 1, 2, height, 0.01, 0.01, 2};
        for (int i = 0, count = one_in(g, 2) ? 6 : 9; i < count; i++)
            add(g, "%s%.4g", i ? "," : "&warp=", matrix_entry(g, usual[i]));
    }
}

/* From lenses that need every pixel as a node, to those that take the coarsest mesh. */
static void add_lens(struct generator *g, int width, int height)
{
    const double focal = ldexp(MAX(width, height), random_int(g, -2, 5));
    add(g, "&undistort=%s&camera_matrix=%g,0,%d,0,%g,%d,0,0,1", PICK(g, "standard", "fisheye"),
        focal, width / 2, 1.1 * focal, height / 3);
    for (int i = 0; i < 4; i++)
        add(g, "%s%.4g", i ? "," : "&distortion=", matrix_entry(g, 0.3));
    add(g, "%s",
        PICK(g, "", "&rectify=1,0.1,0,-0.1,1,0,0,0,1", "&rectify=0.8,0,0.6,0,1,0,-0.6,0,0.8"));
}

static void add_output(struct generator *g, bool tensor)
{
    add(g, "&antialias=%d&background=%06x", g->state >> 60 > 4,
        (unsigned)(g->state >> 20) & 0xffffff);
    add(g, "%s", PICK(g, "", "", "00", "9c"));
    add(g, "&exact=%d", one_in(g, 3));
    if (!tensor) {
        add(g, "&color=%s", PICK(g, "auto", "auto", "gray", "rgb"));
        return;
    }
    if (g->kinds != OPENCV_WARPS && one_in(g, 2)) { /* most of these are refused, for an odd side */
        add(g, "&format=raw&color=%s", PICK(g, "nv12", "i420"));
        add(g, "%s", PICK(g, "", "&stride=418", "&yuv_matrix=bt709", "&yuv_range=full&stride=401"));
        return;
    }
    add(g, "&format=%s", PICK(g, "raw", "npy"));
    if (one_in(g, 4)) { /* refused for a colour source */
        add(g, "&dtype=u16");
        return;
    }
    add(g, "&color=%s", PICK(g, "gray", "rgb", "bgr", "rgba", "rgba"));
    add(g, "&layout=%s", PICK(g, "hwc", "chw"));
    if (one_in(g, 2))
        add(g, "&dtype=%s&mean=0.45&std=0.23", PICK(g, "f16", "f32"));
}

static void drop_last_pass(struct plan *plan)
{
    struct plan *previous = plan->previous;
    free(plan->steps);
    *plan = *previous;
    free(previous);
}

/* False if the parameters are invalid, such as a crop outside the image, or need no step. */
static bool try_plan(struct generator *g)
{
    struct random_case *t = g->test;
    int width = side(g), height = side(g);
    if (one_in(g, 12)) {
        const int length = random_int(g, 2000, 65535), thickness = random_int(g, 1, 3);
        const bool is_wide = one_in(g, 2);
        width = is_wide ? length : thickness;
        height = is_wide ? thickness : length;
    }

    const bool is_frame = one_in(g, 2), tensor = one_in(g, 2);
    const struct source file = make_file(g, width, height);
    t->query[0] = '\0';
    if (is_frame)
        add_frame(g, width, height);
    if (g->kinds == OPENCV_WARPS || one_in(g, 6))
        add_warps(g, tensor);
    else
        add_geometry(g, width, height, tensor);
    if (g->kinds != OPENCV_WARPS && one_in(g, 5))
        add_lens(g, width, height);
    add_output(g, tensor);

    struct error err;
    const size_t max_intermediate = (size_t)16 * g->longest * g->longest + MIB;
    if (query_plan(&t->plan, &t->params, is_frame ? NULL : &file, t->query, &err) &&
        t->plan.step_count) {
        while (t->plan.previous && g->kinds != OPENCV_WARPS &&
               random_int(g, 1, 3) > (t->plan.steps->kind == STEP_TO_YUV ? 2 : 1))
            drop_last_pass(&t->plan);
        const bool is_own = t->plan.is_deep || t->plan.steps->kind != STEP_WARP;
        if (t->plan.intermediate_size < max_intermediate &&
            (g->kinds == ALL_STEPS || is_own == (g->kinds == OWN_STEPS)))
            return true;
    }
    plan_free(&t->plan);
    return false;
}

static uint8_t *allocate(size_t size, int filler)
{
    uint8_t *data = malloc(size);
    if (!data)
        abort();
    return memset(data, filler, size);
}

void random_case_make(struct random_case *t, enum case_kinds kinds, unsigned seed, int longest)
{
    struct generator g = {t, kinds, seed * 0x9e3779b97f4a7c15U + 1, longest};
    while (!try_plan(&g))
        continue;

    /* Black and white noise makes the filters overshoot the most. */
    const struct plan *plan = &t->plan;
    const bool black_and_white = one_in(&g, 3);
    t->source = allocate(plan->input.size, 0);
    for (size_t i = 0; i < plan->input.size; i++)
        t->source[i] = (uint8_t)(black_and_white ? random_bits(&g) % 2 * 255 : random_bits(&g));

    t->tables = allocate(plan->table_size, 0);
    plan_write_tables(plan, t->tables, &uncached_tables);

    uint8_t *scratch = allocate(plan->intermediate_size, 0);
    t->expected = allocate(plan->output.size, OUTPUT_FILLER);
    for (unsigned i = 0; i < plan->step_count; i++)
        reference_run(&plan->steps[i],
                      &(struct reference_memory){t->tables, t->source, 0, scratch, t->expected});
    free(scratch);
}

void random_case_free(struct random_case *t)
{
    plan_free(&t->plan);
    free(t->source);
    free(t->tables);
    free(t->expected);
}

static bool try_one(enum case_kinds kinds, unsigned seed, int longest, random_case_fn *run)
{
    struct random_case t;
    random_case_make(&t, kinds, seed, longest);
    const size_t size = t.plan.output.size;
    uint8_t *output = allocate(size, OUTPUT_FILLER);

    const bool ran = run(&t, seed, output);
    size_t same = 0;
    while (same < size && output[same] == t.expected[same])
        same++;
    if (!ran || same < size)
        printf("seed %u, a %dx%d source of pixel format %d, %s: %s at byte %zu of %zu\n", seed,
               t.plan.input.width, t.plan.input.height, t.plan.input.format, t.query,
               ran ? "differs" : "failed", same, size);
    free(output);
    random_case_free(&t);
    return ran && same == size;
}

int random_case_main(const char *name, enum case_kinds kinds, int argc, char **argv,
                     random_case_fn *run)
{
    const unsigned count = argc > 1 ? strtoul(argv[1], NULL, 10) : 1000;
    const int longest = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 200;
    const unsigned first = argc > 3 ? strtoul(argv[3], NULL, 10) : 1;

    unsigned passed = 0, failed = 0;
    for (unsigned seed = first; seed < first + count && failed < 10; seed++)
        ++*(try_one(kinds, seed, longest, run) ? &passed : &failed);
    printf("%s: %u passed, %u failed\n", name, passed, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
