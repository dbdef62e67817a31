/* An op in the plainest C. Every back end must give these bytes. */
#ifndef PINPIX_TESTS_REFERENCE_H
#define PINPIX_TESTS_REFERENCE_H

#include "image/op.h"

/* `source` is byte `source_begin` of the decode. `between` is the plan's. */
void reference_run(const struct op *op, const uint8_t *tables, const uint8_t *source,
                   size_t source_begin, uint8_t *between, uint8_t *output);

#endif
