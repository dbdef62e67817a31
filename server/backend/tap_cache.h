#ifndef PINPIX_BACKEND_TAP_CACHE_H
#define PINPIX_BACKEND_TAP_CACHE_H

#include "image/taps.h"

/*
 * axes_write(), with a cache of the latest axes, since taps take longer to compute than the GPU
 * takes to apply them. A camera asks for the same sizes in every frame. A detector's boxes seldom
 * repeat, but the lengths of their sides do, and the taps depend only on those. Thread-safe.
 */
void tap_cache_write(const struct axis_list *axes, uint8_t *tables);

/* The same, for tables that a GPU will read next. */
void tap_cache_write_for_device(const struct axis_list *axes, uint8_t *tables);

#endif
