/* bench-decode THREADS SECONDS FILE...: libjpeg-turbo alone, to full-size RGB in a reused buffer.
 */
#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>

#include "base/clock.h"
#include "bench/common.h"

static struct bytes *files;
static int file_count;
static double deadline;
static _Atomic unsigned decoded;

static void decode_files(int index)
{
    struct jpeg_decompress_struct info;
    struct jpeg_error_mgr errors;
    uint8_t *pixels = NULL;
    size_t capacity = 0;
    info.err = jpeg_std_error(&errors);
    jpeg_create_decompress(&info);

    for (; clock_ms() < deadline; index++, decoded++) {
        const struct bytes file = files[index % file_count];
        jpeg_mem_src(&info, file.data, file.size);
        jpeg_read_header(&info, TRUE);
        jpeg_start_decompress(&info);

        const size_t pitch = (size_t)info.output_width * info.output_components;
        if (capacity < pitch * info.output_height) {
            free(pixels);
            pixels = allocate(capacity = pitch * info.output_height);
        }
        while (info.output_scanline < info.output_height) {
            JSAMPROW rows[16];
            const size_t count = MIN(COUNT_OF(rows), info.output_height - info.output_scanline);
            for (size_t i = 0; i < count; i++)
                rows[i] = pixels + (info.output_scanline + i) * pitch;
            jpeg_read_scanlines(&info, rows, count);
        }
        jpeg_finish_decompress(&info);
    }
    jpeg_destroy_decompress(&info);
    free(pixels);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        die("usage: bench-decode THREADS SECONDS FILE...");
    file_count = argc - 3;
    files = allocate(file_count * sizeof *files);
    for (int i = 0; i < file_count; i++)
        files[i] = read_file(argv[3 + i]);

    deadline = clock_ms() + strtod(argv[2], NULL) * 1e3;
    const double ms = run_threads((int)strtol(argv[1], NULL, 10), decode_files);
    printf("{\"rate\": %.1f}\n", decoded / ms * 1e3);
    return EXIT_SUCCESS;
}
