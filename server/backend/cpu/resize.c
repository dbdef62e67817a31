/*
 * The two passes are interleaved, so that their data stays in the cache. For each output row,
 * source rows are filtered horizontally, a strip at a time, into a ring buffer, until the ring
 * holds all the rows under that output row's taps. The vertical filter then makes the row from
 * them.
 */
#include "backend/cpu/resize.h"

#include <string.h>

/*
 * How the scratch buffer is divided. It starts with pointers to the ring's rows, listed twice, so
 * that any span of rows has consecutive pointers even where it wraps around.
 */
struct workspace {
    int strip_rows, ring_rows;
    size_t strip_pitch, ring_pitch;
    size_t strip; /* turned source rows, where they cannot be read in place */
    size_t ring;  /* rows filtered along x; source row y is at y % ring_rows */
    size_t row;   /* one row filtered both ways, where it cannot be written in place */
    size_t size;
};

static struct workspace workspace(const struct step *step)
{
    const int columns = step->resize.x.end - step->resize.x.first,
              lines = step->resize.y.end - step->resize.y.first;
    struct workspace w = {
        /*
         * A transposed strip touches every stored row, so a taller one uses more of each cache
         * line.
         */
        .strip_rows =
            step->source.turn.transpose ? ROUND_UP(MIN(lines, 32), FILTER_ROWS) : FILTER_ROWS,
        .strip_pitch = ROUND_UP(row_size(step, columns, step->resize.wide), 64) + FILTER_SLACK,
        .ring_pitch =
            ROUND_UP(row_size(step, step->resize.x.sampling.outputs, step->resize.wide), 64) +
            FILTER_SLACK,
    };
    w.ring_rows = step->resize.y.stride + w.strip_rows;
    w.strip = ROUND_UP(2 * sizeof(uint8_t *) * w.ring_rows, 64);
    w.ring = w.strip + w.strip_rows * w.strip_pitch;
    w.row = w.ring + w.ring_rows * w.ring_pitch;
    w.size = w.row + w.ring_pitch;
    return w;
}

size_t cpu_resize_scratch_size(const struct step *step)
{
    return workspace(step).size;
}

/* Whether horizontal() can read the source itself, which needs slack after the last row. */
static bool can_filter_in_place(const struct step *step, const struct step_memory *memory,
                                int last_row)
{
    return !step->resize.wide && rows_readable_in_place(step) &&
           (size_t)(rows_in_place(step, memory, step->resize.x.end, last_row) - memory->source) +
                   FILTER_SLACK <=
               memory->source_capacity;
}

static void clip_row(uint16_t *row, int count)
{
    for (; count > 0; count--, row += 4) {
        const struct pixel px = pixel_clip((struct pixel){{row[0], row[1], row[2], row[3]}});
        for (int c = 0; c < 4; c++)
            row[c] = (uint16_t)px.c[c];
    }
}

/* Filters a strip of rows horizontally into the ring. Returns the first row after the strip. */
static int filter_strip(const struct filters *filters, const struct step *step,
                        const struct step_memory *memory, const struct workspace *w, int top)
{
    const struct rect part = {step->resize.x.first, top, step->resize.x.end - step->resize.x.first,
                              MIN(w->strip_rows, step->resize.y.end - top)};
    const bool in_place = can_filter_in_place(step, memory, top + part.height - 1);
    uint8_t *const *ring = (uint8_t *const *)memory->scratch;
    uint8_t *strip = memory->scratch + w->strip;
    if (!in_place)
        rows_read(filters, step, memory, part, step->resize.wide, strip, w->strip_pitch);

    for (int y = 0; y < part.height; y += FILTER_ROWS) {
        const uint8_t *in[FILTER_ROWS];
        for (int r = 0; r < FILTER_ROWS; r++) {
            const int row = MIN(y + r, part.height - 1); /* repeat the last row to fill the group */
            in[r] = in_place ? rows_in_place(step, memory, part.x, top + row)
                             : strip + row * w->strip_pitch;
        }
        uint8_t *const *out = ring + (top + y) % w->ring_rows;
        filters->horizontal(step, memory->tables, in, out);
        for (int r = 0; resize_clips(&step->resize, step->channels) && r < FILTER_ROWS; r++)
            clip_row((uint16_t *)out[r], step->resize.x.sampling.outputs);
    }
    return top + part.height;
}

/* Screenshots and documents have many such rows. In a photograph the first bytes differ. */
static bool repeats_row_above(const struct step *step, const struct step_memory *memory, int y)
{
    const struct axis *x = &step->resize.x;
    return rows_readable_in_place(step) && memcmp(rows_in_place(step, memory, x->first, y - 1),
                                                  rows_in_place(step, memory, x->first, y),
                                                  row_size(step, x->end - x->first, false)) == 0;
}

void cpu_resize(const struct filters *filters, const struct step *step,
                const struct step_memory *memory)
{
    const struct workspace w = workspace(step);
    const struct span *spans = axis_spans(&step->resize.y, memory->tables);
    const bool in_place = !step->resize.wide && rows_writable_in_place(step);

    uint8_t **ring = (uint8_t **)memory->scratch;
    for (int i = 0; i < 2 * w.ring_rows; i++)
        ring[i] = memory->scratch + w.ring + i % w.ring_rows * w.ring_pitch;

    int next_row = 0; /* source rows before this are in the ring, or not needed */
    for (int y = 0; y < step->resize.y.sampling.outputs && !is_cancelled(memory->cancelled); y++) {
        for (next_row = MAX(next_row, spans[y].first);
             next_row < spans[y].first + spans[y].count;) {
            if (is_cancelled(memory->cancelled))
                return;
            if (next_row > spans[y].first && repeats_row_above(step, memory, next_row)) {
                uint8_t *const *above = ring + (next_row++ - 1) % w.ring_rows;
                memcpy(above[1], above[0], w.ring_pitch - FILTER_SLACK);
            } else {
                next_row = filter_strip(filters, step, memory, &w, next_row);
            }
        }

        uint8_t *row = in_place ? rows_target(step, memory, y) : memory->scratch + w.row;
        filters->vertical(step, memory->tables, y,
                          (const uint8_t *const *)ring + spans[y].first % w.ring_rows, row);
        if (!in_place)
            rows_write(filters, step, memory, y, step->resize.wide, row);
    }
    rows_write_padding(step, memory);
}
