/*
 * make-sample [VIEW WIDTH HEIGHT]: writes a JPEG of the Mandelbrot set to standard output. View 0
 * at 1080p, the default, is the sample of `make run`. The others are for the benchmark: close-ups
 * with grain, so that they compress about as photographs do.
 */
#include <complex.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

enum { MOST_STEPS = 120, MOST_SIDE = 16384, GRAIN = 8 };

static const struct view {
    double x, y, span; /* a point, and the picture's height in the plane */
    double across;     /* the share of the width that lies left of the point */
} views[] = {
    {0, 0, 2.2, 0.68},        {-0.16, 1.04, 0.08, 0.5}, {-1.77, 0, 0.12, 0.5},
    {-0.56, 0.66, 0.12, 0.5}, {0.43, 0.36, 0.1, 0.5},   {-1.26, 0.39, 0.1, 0.5},
    {0.35, 0.64, 0.12, 0.5},
};

static void shade(double complex c, JSAMPLE rgb[3])
{
    double complex z = 0;
    double size = 0;
    int steps = 0;
    for (; steps < MOST_STEPS && size < 256; steps++) {
        z = z * z + c;
        size = creal(z) * creal(z) + cimag(z) * cimag(z);
    }
    for (int i = 0; i < 3; i++) {
        const double smooth = size < 256 ? 0 : steps - log2(log2(size)) + 4;
        rgb[i] = size < 256 ? 0 : (JSAMPLE)(127.5 + 127.5 * cos(3 + smooth * 0.15 + i * 0.5));
    }
}

static void add_grain(JSAMPLE rgb[3])
{
    static uint32_t state = 1;
    state = state * 1664525 + 1013904223;
    for (int i = 0; i < 3; i++)
        rgb[i] = (JSAMPLE)(rgb[i] * (256 - GRAIN) / 256 + (state >> 24) * GRAIN / 256);
}

static void draw(const struct view *view, int width, int height)
{
    struct jpeg_compress_struct info;
    struct jpeg_error_mgr errors;
    info.err = jpeg_std_error(&errors);
    jpeg_create_compress(&info);
    jpeg_stdio_dest(&info, stdout);
    info.image_width = width;
    info.image_height = height;
    info.input_components = 3;
    info.in_color_space = JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, 90, TRUE);

    jpeg_start_compress(&info, TRUE);
    for (int y = 0; y < height; y++) {
        JSAMPLE row[MOST_SIDE][3], *start = row[0];
        for (int x = 0; x < width; x++) {
            const double complex offset = x - view->across * width + (y - 0.5 * height) * I;
            shade(view->x + view->y * I + offset * view->span / height, row[x]);
            if (view != views)
                add_grain(row[x]);
        }
        jpeg_write_scanlines(&info, &start, 1);
    }
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
}

int main(int argc, char **argv)
{
    const long view = argc == 4 ? strtol(argv[1], NULL, 10) : 0;
    const long width = argc == 4 ? strtol(argv[2], NULL, 10) : 1920;
    const long height = argc == 4 ? strtol(argv[3], NULL, 10) : 1080;
    const long view_count = sizeof views / sizeof *views;
    if ((argc != 1 && argc != 4) || view < 0 || view >= view_count || width < 1 ||
        width > MOST_SIDE || height < 1 || height > MOST_SIDE) {
        fprintf(stderr, "usage: make-sample [VIEW WIDTH HEIGHT], with VIEW below %ld\n",
                view_count);
        return 2;
    }
    draw(&views[view], (int)width, (int)height);
    return 0;
}
