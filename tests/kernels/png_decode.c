/*
 * The GPU's PNG decoder against libpng: on a GPU, or linked with emulator.cpp.
 *
 *   check-png-decode ROUNDS LONGEST [FILE]...
 *
 * A round makes up two files with sides of up to LONGEST, and a damaged copy of each.
 */
#include <stdio.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "codec/png/chunks.h"
#include "kernels/device.h"
#include "kernels/png_decoding.h"

static unsigned seed, passed, failed;

static uint32_t below(uint32_t sides)
{
    return rand_r(&seed) % sides;
}

/* From 1 to 2^bits, with small numbers about as likely as large ones. */
static uint32_t any_magnitude(int bits)
{
    return 1 + below(1 << below(bits + 1));
}

static uint8_t *allocate(size_t size)
{
    uint8_t *memory = calloc(size, 1);
    if (!memory)
        abort();
    return memory;
}

/* Noise of some strength, mixed with copies of all lengths and from all distances. */
static void draw(uint8_t *bytes, size_t size)
{
    const uint32_t levels = any_magnitude(8), noise_per_copy = any_magnitude(12);
    for (size_t at = 0; at < size;) {
        const size_t distance = any_magnitude(15);
        if (distance > at || below(noise_per_copy))
            bytes[at++] = below(1 + below(levels));
        else
            for (size_t left = any_magnitude(12); left && at < size; left--, at++)
                bytes[at] = bytes[at - distance];
    }
}

/* Any level and strategy, which may change midway. It may flush after each row. */
static size_t compress_rows(struct bytes rows, size_t pitch, uint8_t *to, size_t capacity,
                            int level)
{
    static const int strategies[] = {Z_DEFAULT_STRATEGY, Z_FILTERED, Z_HUFFMAN_ONLY, Z_RLE,
                                     Z_FIXED};
    const int flush = pitch > 300 && !below(4) ? Z_SYNC_FLUSH + below(2) : Z_NO_FLUSH;
    z_stream z = {.next_in = rows.data, .next_out = to, .avail_out = capacity};
    if (deflateInit2(&z, level, Z_DEFLATED, MAX_WBITS, 7 + below(3), strategies[below(5)]) != Z_OK)
        abort();
    for (size_t at = 0; at < rows.size; at += pitch) {
        if (level && !below(100))
            deflateParams(&z, (int)below(10), strategies[below(5)]);
        z.avail_in = MIN(pitch, rows.size - at);
        deflate(&z, flush);
    }
    if (deflate(&z, Z_FINISH) != Z_STREAM_END)
        abort();
    deflateEnd(&z);
    return z.total_out;
}

static uint8_t *put_chunk(uint8_t *to, const char *type, const uint8_t *body, size_t size)
{
    write_be32(to, size);
    memcpy(to + 4, type, CHUNK_TYPE_SIZE);
    memcpy(to + CHUNK_HEADER_SIZE, body, size);
    write_be32(to + CHUNK_HEADER_SIZE + size, crc32(0, to + 4, CHUNK_TYPE_SIZE + size));
    return to + CHUNK_OVERHEAD + size;
}

static const struct kind {
    uint8_t type, channels, bits;
} kinds[] = {{0, 1, 1}, {0, 1, 2},  {0, 1, 4},  {0, 1, 8}, {0, 1, 16},
             {2, 3, 8}, {2, 3, 16}, {3, 1, 1},  {3, 1, 2}, {3, 1, 4},
             {3, 1, 8}, {4, 2, 8},  {4, 2, 16}, {6, 4, 8}, {6, 4, 16}};

/* The palette may be too short for the indices. The transparent colour is the first pixel's. */
static uint8_t *put_colors(uint8_t *to, const struct kind *kind, const uint8_t *first_pixel)
{
    uint8_t bytes[3 * 256] = {0};
    const uint32_t colors = 1 + below(1 << MIN(kind->bits, 8));
    if (kind->type == 3) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = below(256);
        to = put_chunk(to, "PLTE", bytes, 3 * (size_t)colors);
        return below(2) ? put_chunk(to, "tRNS", bytes, 1 + below(colors)) : to;
    }
    for (size_t c = 0; c < kind->channels; c++)
        if (kind->bits == 16)
            memcpy(bytes + 2 * c, first_pixel + 2 * c, 2);
        else
            bytes[2 * c + 1] = first_pixel[c] >> (8 - kind->bits);
    return kind->type < 4 && below(2) ? put_chunk(to, "tRNS", bytes, 2 * (size_t)kind->channels)
                                      : to;
}

/* With `plants_starts`, the rows are a deflate stream, stored, whose headers are false starts. */
static struct bytes make_png(int longest, bool plants_starts)
{
    const struct kind *kind = &kinds[below(COUNT_OF(kinds))];
    const uint32_t width = 1 + below(longest), height = 1 + below(longest);
    const size_t pitch = 1 + DIV_UP((size_t)width * kind->channels * kind->bits, 8);
    const size_t size = pitch * height, capacity = 2 * size + KIB;
    uint8_t *rows = allocate(size), *stream = allocate(capacity);
    draw(rows, size);
    if (plants_starts) {
        const size_t packed = compress_rows((struct bytes){rows, size}, 5000, stream, capacity, 6);
        for (size_t i = 0; i < size; i++)
            rows[i] = stream[i % packed];
    }
    for (size_t y = 0; y < height; y++)
        rows[y * pitch] = y ? below(ROW_PAETH + 1) : below(2) * ROW_PAETH;
    const size_t stream_size = compress_rows((struct bytes){rows, size}, pitch, stream, capacity,
                                             plants_starts ? 0 : (int)below(10));

    uint8_t header[13] = {[8] = kind->bits, kind->type}, *file = allocate(26 * capacity + 2 * KIB);
    write_be32(header, width);
    write_be32(header + 4, height);
    uint8_t *end = mempcpy(file, "\x89PNG\r\n\x1a\n", PNG_SIGNATURE_SIZE);
    end = put_colors(put_chunk(end, "IHDR", header, sizeof header), kind, rows + 1);
    const uint32_t longest_chunk = 2 + any_magnitude(17);
    for (size_t at = 0, length; at < stream_size; at += length) {
        length = below(longest_chunk);
        length = MIN(length, stream_size - at);
        end = put_chunk(end, "IDAT", stream + at, length);
    }
    end = put_chunk(end, "IEND", header, 0);
    free(rows);
    free(stream);
    return (struct bytes){file, end - file};
}

static struct bytes damaged_copy(struct bytes file)
{
    uint8_t *copy = memcpy(allocate(file.size), file.data, file.size);
    const size_t at = below(file.size), run = any_magnitude(12);
    if (below(2))
        copy[at] ^= 1 << below(8);
    else
        memset(copy + at, below(2) ? 0 : (int)below(256), MIN(run, file.size - at));
    return (struct bytes){copy, file.size};
}

static void record(bool ok, const char *name, const struct png_trial *trial)
{
    if (!ok)
        printf("%s: taken %d, fallback %u, right %d\n", name, trial->was_taken, trial->fallback,
               trial->is_right);
    *(ok ? &passed : &failed) += 1;
}

static void check_round(unsigned round, int longest)
{
    char name[32];
    snprintf(name, sizeof name, "round %u", seed = round);
    const bool plants_starts = !below(8);
    const struct bytes first = make_png(longest, plants_starts);
    const struct bytes second = make_png(1 + longest / 4, plants_starts);
    struct png_trial trials[] = {{.file = first},
                                 {.file = damaged_copy(first)},
                                 {.file = second},
                                 {.file = damaged_copy(second)}};
    png_run_trials(trials, COUNT_OF(trials), (uint64_t)longest * longest);
    for (unsigned i = 0; i < COUNT_OF(trials); i++) {
        const struct png_trial *t = &trials[i];
        /* False starts are decoded too, so hundreds of them use up the room for sequences. */
        const bool may_fall_back = plants_starts && t->fallback == PNG_FALLBACK_BLOCK_COUNT;
        const bool was_decoded = t->was_taken && (!t->fallback || may_fall_back);
        record(i % 2 ? !t->was_taken || t->is_right : was_decoded && t->is_right, name, t);
        free((void *)t->file.data);
    }
}

/* A file that libpng reads must not fall back, unless it is of a kind that the kernels never see.
 */
static void check_file(const char *path)
{
    struct png_trial trial = {.file = read_file(path)};
    png_run_trials(&trial, 1, UINT32_MAX);
    record(!trial.was_taken || (trial.is_right && !trial.fallback), path, &trial);
    free((void *)trial.file.data);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return EXIT_FAILURE;
    if (!device_is_there("PNG decoder"))
        return EXIT_SUCCESS;
    const unsigned rounds = strtoul(argv[1], NULL, 10);
    for (unsigned round = 0; round < rounds; round++)
        check_round(round, (int)strtol(argv[2], NULL, 10));
    for (int i = 3; i < argc; i++)
        check_file(argv[i]);
    printf("PNG decoder: %u passed, %u failed\n", passed, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
