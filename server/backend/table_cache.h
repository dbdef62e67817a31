/*
 * A cache of the latest taps and lens meshes, which take longer to compute than the GPU takes to
 * apply them. A camera asks for the same lens and sizes in every frame. A detector's boxes seldom
 * repeat, but the lengths of their sides do, and the taps depend only on those. Thread-safe.
 */
#ifndef PINPIX_BACKEND_TABLE_CACHE_H
#define PINPIX_BACKEND_TABLE_CACHE_H

#include "image/plan.h"

extern const struct table_writer cached_tables;

/* The same, for tables that a GPU will read next. */
extern const struct table_writer cached_tables_for_device;

#endif
