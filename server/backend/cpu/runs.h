/*
 * The loops that convert a run of pixels. Each *_as() function is inlined with a constant format or
 * channel count, so that the compiler can vectorise image/pixel.h. The file of each instruction set
 * includes this one, and so gets its own copy of the loops.
 */
#ifndef PINPIX_BACKEND_CPU_RUNS_H
#define PINPIX_BACKEND_CPU_RUNS_H

#include "backend/cpu/filters.h"

PIXEL_FN void store_pixel(uint8_t *to, int channels, struct pixel px)
{
    for (int c = 0; c < channels; c++)
        to[c] = (uint8_t)px.c[c];
}

PIXEL_FN struct pixel load_pixel(const uint8_t *from, int channels)
{
    struct pixel px = {{0}};
    for (int c = 0; c < channels; c++)
        px.c[c] = from[c];
    return px;
}

/*
 * Reads pairs of pixels that share their chroma. The channels go to separate arrays and are
 * interleaved afterwards, because compilers do not vectorise a loop that stores six bytes a round.
 */
PIXEL_FN void read_pairs(enum pixel_format format, int channels, const struct colors *colors,
                         const struct run *run, int first, int pairs, uint8_t *restrict to)
{
    uint8_t planes[MAX_CHANNELS][RUN_PIXELS];
    for (ptrdiff_t i = 0; i < pairs; i++) {
        const uint8_t *rows[MAX_PLANES];
        for (int p = 0; p < format_planes(format); p++) {
            const struct cell cell = format_cell(format, p);
            rows[p] = run->rows[p] + (first + i) * (2 >> cell.x_shift) * cell.bytes;
        }
        const struct pixel left = pixel_read(format, channels, colors, rows, 0);
        const struct pixel right = pixel_read(format, channels, colors, rows, 1);
        for (int c = 0; c < channels; c++) {
            planes[c][2 * i] = (uint8_t)left.c[c];
            planes[c][2 * i + 1] = (uint8_t)right.c[c];
        }
    }
    for (int i = 0; i < 2 * pairs; i++)
        for (int c = 0; c < channels; c++)
            *to++ = planes[c][i]; // NOLINT(*uninitialized.Assign): the loop above filled them
}

/*
 * The structs are passed by value, so that the compiler knows that the stores cannot change them.
 */
PIXEL_FN void read_as(enum pixel_format format, int channels, struct colors colors, struct run run,
                      uint8_t *restrict to)
{
    if (!format_describe(format).x_shift) {
        for (ptrdiff_t i = 0; i < run.count; i++) {
            const uint8_t *rows[MAX_PLANES];
            for (int p = 0; p < format_planes(format); p++)
                rows[p] = run.rows[p] + (run.x + i) * format_cell(format, p).bytes;
            store_pixel(to + i * channels, channels,
                        pixel_read(format, channels, &colors, rows, 0));
        }
        return;
    }
    /* The run may begin and end in the middle of a pair. */
    const int odd = run.x % 2, last = run.count - 1;
    read_pairs(format, channels, &colors, &run, run.x / 2 + odd, (run.count - odd) / 2,
               to + odd * channels);
    if (odd)
        store_pixel(to, channels, pixel_read(format, channels, &colors, run.rows, run.x));
    if ((run.x + last) % 2 == 0)
        store_pixel(to + last * channels, channels,
                    pixel_read(format, channels, &colors, run.rows, run.x + last));
}

PIXEL_FN void read_format(enum pixel_format format, const struct step *step, struct run run,
                          uint8_t *to)
{
    if (step->channels == 1 && format_is_read_as(format, 1))
        read_as(format, 1, step->colors, run, to);
    else if (step->channels == 3 && format_is_read_as(format, 3))
        read_as(format, 3, step->colors, run, to);
    else if (format_is_read_as(format, 4))
        read_as(format, 4, step->colors, run, to);
}

PIXEL_FN void run_read(const struct step *step, const struct run *run, uint8_t *to)
{
    switch (step->source.layout.format) {
#define PIXEL_FORMAT(format, ...)                                                                  \
    case format:                                                                                   \
        read_format(format, step, *run, to);                                                       \
        break;
#include "common/pixel_format_table.h"
#undef PIXEL_FORMAT
    default:
        break;
    }
}

PIXEL_FN void widen_as(int channels, const uint8_t *from, int count, uint16_t *restrict to)
{
    for (; count > 0; count--, from += channels) {
        const struct pixel px = pixel_widen(load_pixel(from, channels), channels);
        for (int c = 0; c < channels; c++)
            *to++ = (uint16_t)px.c[c];
    }
}

PIXEL_FN void run_widen(const struct step *step, const uint8_t *from, int count, uint16_t *to)
{
    if (step->channels == 4)
        widen_as(4, from, count, to);
    else
        widen_as(1, from, count * step->channels, to);
}

PIXEL_FN void convert_as(int channels, enum pixel_format format, struct colors colors,
                         const uint8_t *from, int count, uint8_t *restrict to)
{
    for (; count > 0; count--, from += channels, to += format_channels(format))
        store_pixel(to, format_channels(format),
                    pixel_convert(load_pixel(from, channels), channels, format_channels(format),
                                  format == PIXEL_BGR, &colors));
}

PIXEL_FN void convert_channels(int channels, const struct step *step, const uint8_t *from,
                               int count, uint8_t *to)
{
    const enum pixel_format format = step->target.format;
    if (format == PIXEL_GRAY)
        convert_as(channels, PIXEL_GRAY, step->colors, from, count, to);
    else if (format == PIXEL_GRAY_ALPHA)
        convert_as(channels, PIXEL_GRAY_ALPHA, step->colors, from, count, to);
    else if (format == PIXEL_RGB)
        convert_as(channels, PIXEL_RGB, step->colors, from, count, to);
    else if (format == PIXEL_BGR)
        convert_as(channels, PIXEL_BGR, step->colors, from, count, to);
    else
        convert_as(channels, PIXEL_RGBA, step->colors, from, count, to);
}

PIXEL_FN void run_convert(const struct step *step, const uint8_t *from, int count, uint8_t *to)
{
    if (step->channels == 1)
        convert_channels(1, step, from, count, to);
    else if (step->channels == 3)
        convert_channels(3, step, from, count, to);
    else
        convert_channels(4, step, from, count, to);
}

#endif
