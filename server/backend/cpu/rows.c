#include "backend/cpu/rows.h"

/* A transposed read takes this many stored columns at a time, so that its rows stay in cache. */
enum { TRANSPOSE_BAND = 32 };

/* Pixels that follow each other in a stored row, and where each goes. */
struct run {
    const uint8_t *rows[MAX_PLANES];
    int x, count;
    uint8_t *to;
    ptrdiff_t step;
};

static bool holds_channels(enum pixel_format format, int channels)
{
    return format == (channels == 1 ? PIXEL_GRAY : channels == 3 ? PIXEL_RGB : PIXEL_RGBA);
}

bool rows_readable_in_place(const struct op *op)
{
    return turn_is_none(op->turn) && holds_channels(op->source.format, op->channels);
}

const uint8_t *rows_in_place(const struct op *op, const struct operands *on, int x, int y)
{
    const struct plane *plane = &op->source.planes[0];
    return on->source + plane->offset + (op->region.y + y) * plane->pitch +
           row_size(op, op->region.x + x, false);
}

/* The arguments are copies, so that the compiler need not fear that byte stores change them. */
PIXEL_FN void read_as(enum pixel_format format, int channels, bool wide, struct colors colors,
                      struct run run)
{
    for (int i = 0; i < run.count; i++, run.to += run.step) {
        struct pixel px = pixel_read(format, channels, &colors, run.rows, run.x + i);
        if (wide)
            px = pixel_widen(px, channels);
        for (int c = 0; c < channels; c++) {
            if (wide)
                ((uint16_t *)run.to)[c] = (uint16_t)px.c[c];
            else
                run.to[c] = (uint8_t)px.c[c];
        }
    }
}

/* Makes the common cases constants. Wide samples without alpha are rare on the CPU. */
PIXEL_FN void read_format(enum pixel_format format, const struct op *op, bool wide, struct run run)
{
    if (op->channels == 4 && format_has_alpha(format))
        read_as(format, 4, wide, op->colors, run);
    else if (op->channels == 3 && !wide)
        read_as(format, 3, false, op->colors, run);
    else if (op->channels == 1 && !wide)
        read_as(format, 1, false, op->colors, run);
    else
        read_as(format, MIN(op->channels, 3), true, op->colors, run);
}

static void read_run(const struct op *op, bool wide, struct run run)
{
    switch (op->source.format) {
#define CASE(format)                                                                               \
    case format:                                                                                   \
        read_format(format, op, wide, run);                                                        \
        break;
        FOR_EACH_SOURCE_FORMAT(CASE)
#undef CASE
    case PIXEL_YCBCR: /* the plan splits it into grey planes */
        break;
    }
}

void rows_read(const struct op *op, const struct operands *on, struct rect part, bool wide,
               uint8_t *to, size_t pitch)
{
    const struct turn turn = op->turn;
    const struct rect stored = turn_rect(turn, op->region, part);
    const ptrdiff_t pixel = (ptrdiff_t)row_size(op, 1, wide);
    ptrdiff_t x_step = turn.transpose ? (ptrdiff_t)pitch : pixel;
    ptrdiff_t y_step = turn.transpose ? pixel : (ptrdiff_t)pitch;

    if (turn.mirror_x) {
        to += x_step * (stored.width - 1);
        x_step = -x_step;
    }
    if (turn.mirror_y) {
        to += y_step * (stored.height - 1);
        y_step = -y_step;
    }

    const int band = turn.transpose ? TRANSPOSE_BAND : stored.width;
    for (int x = 0; x < stored.width; x += band) {
        for (int y = 0; y < stored.height; y++) {
            struct run run = {.x = stored.x + x,
                              .count = MIN(band, stored.width - x),
                              .to = to + x * x_step + y * y_step,
                              .step = x_step};
            for (int p = 0; p < format_planes(op->source.format); p++) {
                const struct plane *plane = &op->source.planes[p];
                const int row = (stored.y + y) >> format_cell(op->source.format, p).y_shift;
                run.rows[p] = on->source + plane->offset + row * plane->pitch;
            }
            read_run(op, wide, run);
        }
    }
}

bool rows_writable_in_place(const struct op *op)
{
    const struct target *t = &op->target;
    return holds_channels(t->format, op->channels) && t->sample_size == 1 &&
           t->pixel_step == (size_t)op->channels;
}

uint8_t *rows_target(const struct op *op, const struct operands *on, int y)
{
    const struct target *t = &op->target;
    return on->output + t->offset + (t->top + y) * t->row_step + t->left * t->pixel_step;
}

PIXEL_FN void put_pixel(const struct target *t, const struct operands *on, int x, int y,
                        struct pixel px)
{
    for (int c = 0; c < MAX_CHANNELS; c++)
        if (c < format_channels(t->format))
            target_put(t, on->tables, on->output, x, y, c, px.c[c]);
}

PIXEL_FN void write_as(int channels, bool wide, const struct op *op, struct operands on, int y,
                       const uint8_t *from)
{
    const struct target target = op->target;
    const struct colors colors = op->colors;
    const int count = op->x.sampling.outputs;

    for (int x = 0; x < count; x++) {
        struct pixel px = {{0}};
        for (int c = 0; c < channels; c++)
            px.c[c] = wide ? ((const uint16_t *)from)[x * channels + c] : from[x * channels + c];
        if (wide)
            px = pixel_narrow(px, channels);
        put_pixel(&target, &on, target.left + x, target.top + y,
                  pixel_convert(px, channels, target.format, &colors));
    }
}

void rows_write(const struct op *op, const struct operands *on, int y, bool wide,
                const uint8_t *from)
{
    if (op->channels == 1)
        write_as(1, wide, op, *on, y, from);
    else if (op->channels == 3)
        write_as(3, wide, op, *on, y, from);
    else
        write_as(4, wide, op, *on, y, from);
}

void rows_write_padding(const struct op *op, const struct operands *on)
{
    const struct target target = op->target;
    const struct operands local = *on;
    const struct pixel color = op_padding(op);
    const int right = target.left + op->x.sampling.outputs;
    const int bottom = target.top + op->y.sampling.outputs;

    for (int y = 0; op_is_padded(op) && y < target.height; y++) {
        const bool beside = y >= target.top && y < bottom;
        for (int x = 0; x < (beside ? target.left : target.width); x++)
            put_pixel(&target, &local, x, y, color);
        for (int x = right; beside && x < target.width; x++)
            put_pixel(&target, &local, x, y, color);
    }
}
