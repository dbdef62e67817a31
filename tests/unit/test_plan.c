#include "unit/unit.h"

#include <math.h>
#include <stdio.h>

#include "reference/query.h"

static struct params params;
static struct plan plan;
static struct error err;

static void plan_jpeg(int width, int height, const char *query)
{
    const struct source source = jpeg_source(width, height);
    plan_free(&plan);
    if (!query_plan(&plan, &params, &source, query, &err))
        fail_msg("%s: %s", query, err.message);
}

TEST(sizes_follow_the_contract)
{
    static const struct {
        int width, height;
        const char *query;
        int expected[2];
    } cases[] = {
        {500, 399, "width=100", {100, 80}},
        {180, 4, "width=25", {25, 1}},
        {1, 512, "height=256", {1, 256}},
        {4, 3, "width=2", {2, 2}}, /* 1.5 rounds up */
        {400, 300, "width=100&height=100", {100, 75}},
        {40, 30, "width=100&enlarge=false", {40, 30}},
        {40, 30, "width=100&height=50&fit=contain&enlarge=false", {100, 50}},
        {400, 300, "crop=0.5,0.5,10,20&rotate=90", {21, 11}},
        {65535, 1, "width=3&height=65500&fit=cover", {3, 65500}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        plan_jpeg(cases[i].width, cases[i].height, cases[i].query);
        assert_int_equal(plan.output.width, cases[i].expected[0]);
        assert_int_equal(plan.output.height, cases[i].expected[1]);
    }
}

TEST(shortcuts_are_taken_where_they_may_be)
{
    static const struct {
        const char *query;
        int shrink;
        enum pixel_format decoded;
    } cases[] = {
        {"width=2001", 1, PIXEL_RGB},
        {"width=1001", 1, PIXEL_YCBCR},
        {"width=900", 2, PIXEL_YCBCR},
        {"width=200", 8, PIXEL_YCBCR},
        {"width=100", 8, PIXEL_RGB},
        {"width=100&color=gray", 8, PIXEL_GRAY},
        {"width=100&format=png", 1, PIXEL_RGB},
        {"width=100&format=png&exact=false", 8, PIXEL_RGB},
        {"width=100&exact=true", 1, PIXEL_RGB},
        {"width=100&filter=area", 1, PIXEL_RGB},
        {"width=100&filter=nearest&color=gray", 1, PIXEL_RGB},
        {"width=100&antialias=false", 1, PIXEL_RGB},
        {"width=200&crop=2,0,3200,3000", 2, PIXEL_YCBCR},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        plan_jpeg(4000, 3000, cases[i].query);
        if (plan.decode.shrink != cases[i].shrink || plan.decode.layout.format != cases[i].decoded)
            fail_msg("%s: shrinks by %d to format %d", cases[i].query, plan.decode.shrink,
                     plan.decode.layout.format);
    }
}

TEST(only_the_bytes_that_matter_are_read)
{
    static const char frame[] = "src_format=nv12&src_width=640&src_height=480";
    char query[200];

    snprintf(query, sizeof query, "%s&color=gray&width=100", frame);
    plan_free(&plan);
    require(query_plan(&plan, &params, NULL, query, &err));
    assert_int_equal(plan.source_end, 640 * 480);

    plan_jpeg(640, 480, "crop=5,100,10,50&format=raw");
    assert_int_equal(plan.source_begin - plan.decode.layout.planes[0].offset, 100 * 640 * 3);
    assert_int_equal(plan.source_end - plan.source_begin, 50 * 640 * 3);

    plan_jpeg(640, 480, "format=png");
    assert_int_equal(plan.step_count, 0);
}

TEST(a_stretch_that_is_huge_between_the_passes_is_refused)
{
    const struct source sliver = jpeg_source(1, 65000);
    plan_free(&plan);
    assert_false(query_plan(&plan, &params, &sliver, "width=65000&height=1&fit=fill", &err));
    assert_error(&err, STATUS_TOO_MANY_PIXELS, "65000x65000");
}

/* The plan's, for the caller to free. */
static uint8_t *new_tables(void)
{
    uint8_t *tables = calloc(1, plan.table_size);
    require(tables);
    plan_write_tables(&plan, tables, &uncached_tables);
    return tables;
}

/* What taps.h promises, and the sweep and the ring buffer rely on. */
static void check_axis(const struct axis *axis, const uint8_t *tables, const char *query)
{
    const struct span *spans = axis_spans(axis, tables);
    const int outputs = axis->sampling.outputs;
    for (int i = 0; i < outputs; i++) {
        const int first = spans[i].first, end = first + spans[i].count;
        const struct span next = spans[MIN(i + 1, outputs - 1)];
        int64_t sum = 0, size = 0;
        for (int t = 0; t < axis->stride; t++) {
            const int weight = axis_weights(axis, tables, i)[t];
            sum += t < spans[i].count ? weight : abs(weight);
            size += abs(weight);
        }
        const bool ok = spans[i].count >= 1 && spans[i].count <= axis->stride &&
                        first >= axis->first && end <= axis->end && next.first >= first &&
                        next.first + next.count >= end && sum == 1 << axis->shift &&
                        size < 2 << axis->shift &&
                        (i + TAP_RUNNING_SUMS >= outputs ||
                         end <= spans[i + TAP_RUNNING_SUMS].first + TAP_OVERLAP);
        if (!ok)
            fail_msg("%d inputs, %s: output %d", axis->sampling.inputs, query, i);
    }
}

TEST(taps_keep_their_promises_at_any_ratio)
{
    static const int sides[] = {1, 2, 3, 5, 9, 16, 17, 100, 127, 640, 1081, 4999, 65500};
    static const char *const filters[] = {"lanczos", "cubic", "linear", "area", "nearest"};
    const size_t count = COUNT_OF(sides);

    for (size_t i = 0; i < count * count * COUNT_OF(filters) * 3; i++) {
        const size_t variant = i / count / count / COUNT_OF(filters);
        char query[200];
        snprintf(query, sizeof query, "width=%d&height=%d&fit=fill&flip=h&filter=%s&%s",
                 sides[i % count], variant == 1 && i % 2 ? 40 : 2,
                 filters[i / count / count % COUNT_OF(filters)],
                 variant == 0   ? "exact=true"
                 : variant == 1 ? "antialias=false"
                                : "exact=false");
        plan_jpeg(sides[i / count % count], 33, query);

        uint8_t *tables = new_tables();
        for (unsigned k = 0; k < plan.step_count; k++)
            if (plan.steps[k].kind == STEP_RESIZE)
                check_axis(&plan.steps[k].resize.x, tables, query);
        free(tables);
    }
}

TEST(taps_reach_the_end_of_the_longest_side)
{
    plan_jpeg(MAX_SIDE, 2, "width=7&exact=true");
    uint8_t *tables = new_tables();
    const struct span last = axis_spans(&plan.steps->resize.x, tables)[6];
    assert_int_equal(last.first + last.count, MAX_SIDE);
    free(tables);
}

TEST(crops_share_the_taps_of_their_equal_sides)
{
    plan_jpeg(2000, 1000,
              "crop=0,0,300,200&crop=50,70,200,300&crop=9,9,812,300&"
              "width=64&height=64&fit=fill&format=npy");
    const struct resize *a = &plan.steps[0].resize, *b = &plan.steps[1].resize,
                        *c = &plan.steps[2].resize;
    assert_true(a->x.spans == b->y.spans && a->y.spans == b->x.spans);
    assert_true(c->x.spans > a->y.spans && a->y.spans > a->x.spans);

    uint8_t *tables = new_tables();
    for (unsigned i = 0; i < plan.step_count; i++) {
        check_axis(&plan.steps[i].resize.x, tables, "three crops");
        check_axis(&plan.steps[i].resize.y, tables, "three crops");
    }
    free(tables);
}

/* The C library passes its public numbers as they are, so no internal format may come between. */
TEST(the_formats_of_src_format_come_first_in_their_table)
{
    for (const struct choice *c = param_describe(PARAM_SRC_FORMAT)->choices; c->name; c++)
        assert_true(c->value > PIXEL_NONE && c->value < PIXEL_GRAY_ALPHA);
    for (int format = PIXEL_NONE + 1; format < PIXEL_GRAY_ALPHA; format++)
        assert_true(param_value_name(PARAM_SRC_FORMAT, format) != NULL);
}

TEST(halves_round_to_nearest_even)
{
    static const struct {
        float value;
        uint16_t bits;
    } cases[] = {
        {0, 0},
        {-2, 0xc000},
        {0.333333333F, 0x3555},
        {1 + 0x1p-11F, 0x3c00},
        {1 + 0x3p-11F, 0x3c02},
        {2 - 0x1p-12F, 0x4000},
        {0x1p-24F, 1},
        {0x1p-25F, 0},
        {65519, 0x7bff},
        {65520, 0x7c00},
        {-INFINITY, 0xfc00},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(half_from_float(cases[i].value), cases[i].bits);
}

RUN_TESTS(cmocka_unit_test(sizes_follow_the_contract),
          cmocka_unit_test(shortcuts_are_taken_where_they_may_be),
          cmocka_unit_test(only_the_bytes_that_matter_are_read),
          cmocka_unit_test(a_stretch_that_is_huge_between_the_passes_is_refused),
          cmocka_unit_test(taps_keep_their_promises_at_any_ratio),
          cmocka_unit_test(taps_reach_the_end_of_the_longest_side),
          cmocka_unit_test(crops_share_the_taps_of_their_equal_sides),
          cmocka_unit_test(the_formats_of_src_format_come_first_in_their_table),
          cmocka_unit_test(halves_round_to_nearest_even))
