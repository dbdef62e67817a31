/* What the fuzz targets share. A target aborts when a promise is broken. */
#ifndef PINPIX_TESTS_FUZZ_H
#define PINPIX_TESTS_FUZZ_H

#include "codec/codec.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

_Noreturn void broken(const char *promise, const char *file, int line);
#define REQUIRE(promise) ((promise) ? (void)0 : broken(#promise, __FILE__, __LINE__))

/* Exactly `size` bytes, so that the sanitizer sees one too many. */
void *filled(size_t size, int value);

/* The next byte, or 0 at the end. */
unsigned take_byte(struct bytes *rest);

/* A copy of the next line, without its line feed. The caller frees it. */
char *take_line(struct bytes *rest);

/* A refusal must blame the input, in words that are safe in JSON and logs. */
void check_refusal(const struct error *err);

/* One of the decodes that a plan may ask of this source. */
struct decode pick_decode(const struct source *source, unsigned choice);

/* Varies with the input, and takes no bytes away from it. */
unsigned checksum(struct bytes bytes);

bool same_pixels(const struct view *a, const struct view *b);

/* Calls compare() on a PNG as it is, and with its checksums repaired. Returns 0. */
int try_png(const uint8_t *data, size_t size, void (*compare)(struct bytes file));

#endif
