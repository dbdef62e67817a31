/* Our two deflate compressors. zlib must read back exactly what they were given. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define ZLIB_CONST
#include <zlib.h>

#include "codec/png/quick/blocks.h"
#include "codec/png/quick/drawing.h"

enum { CASES = 400, UNUSABLE_BYTES = 8 };

/* Exactly `size` bytes, so that the sanitizer sees one too many. */
static uint8_t *allocate(size_t size)
{
    uint8_t *memory = size ? malloc(size) : NULL;
    if (!memory)
        abort();
    return memory;
}

static bool inflates_to(struct bytes stream, struct bytes expected)
{
    uint8_t *made = allocate(expected.size);
    z_stream z = {.next_in = stream.data,
                  .avail_in = stream.size,
                  .next_out = made,
                  .avail_out = expected.size};
    const bool ok = inflateInit2(&z, -MAX_WBITS) == Z_OK && inflate(&z, Z_FINISH) == Z_STREAM_END &&
                    !z.avail_in && !z.avail_out && memcmp(made, expected.data, expected.size) == 0;
    inflateEnd(&z);
    free(made);
    return ok;
}

/* From 1 to 2^bits, with small numbers about as likely as large ones. */
static size_t any_magnitude(unsigned *seed, int bits)
{
    const int range = 1 << rand_r(seed) % (bits + 1);
    return 1 + rand_r(seed) % range;
}

/* Noise, mixed with copies of all lengths and from all distances, even ones that are too far. */
static void draw(uint8_t *bytes, size_t size, unsigned *seed)
{
    const size_t levels = any_magnitude(seed, 8), noise_per_copy = any_magnitude(seed, 8);
    for (size_t at = 0; at < size;) {
        const size_t distance = any_magnitude(seed, 16);
        if (distance > at || rand_r(seed) % noise_per_copy)
            bytes[at++] = rand_r(seed) % levels;
        else
            for (size_t left = any_magnitude(seed, 9); left && at < size; left--, at++)
                bytes[at] = bytes[at - distance];
    }
}

static size_t without_matches(struct bytes in, size_t pitch, uint8_t *to, size_t capacity)
{
    (void)pitch;
    return deflate_literals(in, to, capacity);
}

/* It also demands a failure, and no overrun, from a buffer that is too small. */
static bool round_trips(size_t (*method)(struct bytes, size_t, uint8_t *, size_t), unsigned seed)
{
    const size_t size = any_magnitude(&seed, 18), pitch = any_magnitude(&seed, 15);
    const size_t capacity = 2 * size + KIB;
    uint8_t *bytes = allocate(size), *stream = allocate(capacity);
    draw(bytes, size, &seed);
    const struct bytes in = {bytes, size};
    const size_t written = method(in, pitch, stream, capacity);
    bool ok = inflates_to((struct bytes){stream, written}, in);

    const size_t too_few = 1 + rand_r(&seed) % (written + UNUSABLE_BYTES);
    ok &= method(in, pitch, stream + capacity - too_few, too_few) == 0;
    free(stream);
    free(bytes);
    return ok;
}

/* Each byte is half as common as the one before, so Huffman's own codes would be too long. */
static bool limits_code_lengths(void)
{
    enum { COUNT = 1 << 18 };
    static uint8_t bytes[COUNT], stream[COUNT];
    static struct token tokens[COUNT];
    for (int i = 0; i < COUNT; i++) {
        bytes[i] = __builtin_ctz(i + 1);
        tokens[i] = literal_token(bytes[i]);
    }
    struct bit_writer writer = {.next = stream, .limit = stream + COUNT - UNUSABLE_BYTES};
    deflate_write_block(&writer, tokens, COUNT, true);
    const struct bytes in = {bytes, COUNT};
    return inflates_to((struct bytes){stream, writer.next - stream}, in) &&
           inflates_to((struct bytes){stream, deflate_literals(in, stream, COUNT)}, in);
}

int main(void)
{
    unsigned failed = !limits_code_lengths();
    if (failed)
        puts("a block with very rare symbols is wrong");
    for (unsigned seed = 0; seed < CASES; seed++)
        if (!round_trips(deflate_drawing, seed) || !round_trips(without_matches, seed)) {
            printf("seed %u failed\n", seed);
            failed++;
        }
    printf("deflate: %u passed, %u failed\n", 1 + CASES - failed, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
