/* Six bytes that describe a source, then a query: parsed, planned, and its tables written. */
#include <stdlib.h>

#include "fuzz/fuzz.h"
#include "reference/query.h"

enum { MAX_PIXELS = 128000000, MAX_WRITTEN = 16384 };

static int take_side(struct bytes *rest)
{
    const unsigned low = take_byte(rest), side = take_byte(rest) << 8 | low;
    return side ? (int)side : MAX_SIDE;
}

static struct source take_source(struct bytes *rest)
{
    static const enum pixel_format plain[] = {PIXEL_GRAY, PIXEL_GRAY_ALPHA, PIXEL_RGB, PIXEL_RGBA};
    const int width = take_side(rest), height = take_side(rest);
    const unsigned kind = take_byte(rest), extra = take_byte(rest);
    struct source source = jpeg_source(width, height);
    source.chroma_x = 1 + (kind & 1);
    source.chroma_y = 1 + (kind >> 1 & 1);
    if (kind & 4)
        source = (struct source){.format = "png",
                                 .preferred = FORMAT_PNG,
                                 .width = width,
                                 .height = height,
                                 .pixels = plain[kind % 4]};
    source.orientation = 1 + extra % 8;
    source.profile_space = extra & 8 ? PROFILE_RGB : PROFILE_NONE;
    return source;
}

static void check_step(const struct step *step, const struct plan *plan)
{
    const struct step_target *t = &step->target;
    const struct rect *r = &step->source.region;
    REQUIRE(r->x >= 0 && r->width > 0 && r->x + r->width <= step->source.layout.width);
    REQUIRE(r->y >= 0 && r->height > 0 && r->y + r->height <= step->source.layout.height);
    REQUIRE(t->picture.x >= 0 && t->picture.x + t->picture.width <= t->width);
    REQUIRE(t->picture.y >= 0 && t->picture.y + t->picture.height <= t->height);
    REQUIRE(t->offset + (t->height - 1) * t->row_stride + (t->width - 1) * t->pixel_stride +
                (t->channels - 1) * t->channel_stride + t->sample_size <=
            plan->output.size);
}

static void check_plan(const struct plan *plan)
{
    REQUIRE(!plan->pixel_count == !params_pictures(plan->params));
    REQUIRE(plan->pixel_count <= MAX_PIXELS);
    REQUIRE(plan->source_end <= plan->input.size);
    for (unsigned i = 0; i < plan->step_count; i++)
        check_step(&plan->steps[i], plan);
    if (plan->step_count && plan->table_size <= MAX_WRITTEN) {
        uint8_t *tables = filled(plan->table_size, 0);
        plan_write_tables(plan, tables, &uncached_tables);
        free(tables);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes rest = {data, size};
    struct source source = take_source(&rest);
    char *query = take_line(&rest);
    struct params params;
    struct plan plan = {0};
    struct error err = {0};

    if (params_parse(&params, query, &err) &&
        (!params.src_format || source_from_params(&source, &params, &err)) &&
        source_check_size(&source, MAX_PIXELS, &err) &&
        plan_make(&plan, &params, &source, MAX_PIXELS, &err))
        for (const struct plan *pass = &plan; pass; pass = pass->previous)
            check_plan(pass);
    else
        check_refusal(&err);
    plan_free(&plan);
    free(query);
    return 0;
}
