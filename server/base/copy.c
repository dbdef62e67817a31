#include "base/copy.h"

#include <string.h>

#include "common/util.h"

#if defined(__x86_64__)
#include <emmintrin.h>

enum { CACHE_LINE = 64 };

void copy_begin(uint8_t *to, const uint8_t *from, size_t size)
{
    const size_t head = MIN(-(uintptr_t)to % CACHE_LINE, size);
    const size_t tail = head + (size - head) / CACHE_LINE * CACHE_LINE;
    memcpy(to, from, head);
    for (size_t i = head; i < tail; i += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
    memcpy(to + tail, from + tail, size - tail);
}

void copy_finish(void)
{
    _mm_sfence();
}
#else
void copy_begin(uint8_t *to, const uint8_t *from, size_t size)
{
    memcpy(to, from, size);
}

void copy_finish(void) {}
#endif

void copy_for_device(uint8_t *to, const uint8_t *from, size_t size)
{
    copy_begin(to, from, size);
    copy_finish();
}
