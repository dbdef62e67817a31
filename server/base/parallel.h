/* Shares the parts of one long operation among cores that would be idle. */
#ifndef PINPIX_BASE_PARALLEL_H
#define PINPIX_BASE_PARALLEL_H

#include "common/status.h"

/*
 * Calls run() for each index below `count`, on the calling thread and up to `threads` - 1 new ones.
 * Those have a low priority, so that they give way to other requests, and the caller's
 * guard on the heap. After a failure no more parts begin, and the error is that of the lowest
 * index.
 */
bool parallel_for(size_t count, unsigned threads,
                  bool (*run)(void *context, size_t index, struct error *err), void *context,
                  struct error *err);

#endif
