/* What the two files of check-jpeg share. */
#ifndef PINPIX_TESTS_KERNELS_JPEG_H
#define PINPIX_TESTS_KERNELS_JPEG_H

#include "backend/cuda/jpeg/kernels.h"
#include "backend/cuda/jpeg/setup.h"
#include "codec/jpeg/baseline.h"
#include "codec/jpeg/decode.h"
#include "codec/jpeg/encode.h"
#include "kernels/device.h"

extern struct check_counts {
    unsigned passed, failed, left_to_libjpeg;
} checks;

/* Run the per-thread code serially, in host memory, instead of launching the kernels. */
extern bool serial;

uint32_t random_below(uint32_t sides);
void *allocate(size_t size);
void record_check(bool ok, const char *format, ...) PRINTF_LIKE(2);

/*
 * Decodes one or two files to every layout at every scale in one batch, or if `only` is not
 * negative to that one variant. A progressive file must come last. The kernels must give libjpeg's
 * pixels. They may fall back if the files are not intact, or are slow to synchronise.
 */
void check_decodes(const char *name, const struct bytes *files, unsigned file_count, bool is_intact,
                   int only);

/* Decodes a picture that is mostly or wholly flat, which must not fall back. */
void check_page(int longest);

/* Encodes a few made-up pictures in one batch, which must give libjpeg's bytes. */
void check_encodes(int longest, int quality);

/* A made-up picture as a JPEG of random subsampling, tables and restarts. Allocated. */
struct bytes make_jpeg(int longest, bool progressive);

#endif
