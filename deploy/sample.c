/* Writes the sample picture of `make run` to standard output: a 1080p JPEG of the Mandelbrot set.
 */
#include <complex.h>
#include <math.h>
#include <stdio.h>

#include <jpeglib.h>

enum { WIDTH = 1920, HEIGHT = 1080, MOST_STEPS = 120 };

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

int main(void)
{
    struct jpeg_compress_struct info;
    struct jpeg_error_mgr errors;
    info.err = jpeg_std_error(&errors);
    jpeg_create_compress(&info);
    jpeg_stdio_dest(&info, stdout);
    info.image_width = WIDTH;
    info.image_height = HEIGHT;
    info.input_components = 3;
    info.in_color_space = JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, 90, TRUE);

    jpeg_start_compress(&info, TRUE);
    for (int y = 0; y < HEIGHT; y++) {
        JSAMPLE row[WIDTH][3], *start = row[0];
        for (int x = 0; x < WIDTH; x++)
            shade((x - 0.68 * WIDTH + (y - 0.5 * HEIGHT) * I) * 2.2 / HEIGHT, row[x]);
        jpeg_write_scanlines(&info, &start, 1);
    }
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    return 0;
}
